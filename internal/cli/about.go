package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"example.com/weir/profiles"
)

type versionFlag struct {
	Version kong.VersionFlag `help:"Print the version." env:"-"`
}

// version is the tag or the commit that Go has stamped on the program.
func version(program string) string {
	stamp := "(unknown)"
	if build, found := debug.ReadBuildInfo(); found {
		stamp = build.Main.Version
	}
	return fmt.Sprintf("%s %s (%s, %s/%s)", program, stamp, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

type schemaCommand struct {
	Queues bool `help:"That of the queue file instead."`
}

func (c *schemaCommand) Run(out io.Writer) error {
	schema := profiles.WorkflowSchema
	if c.Queues {
		schema = profiles.QueueSchema
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", " ")
	return encoder.Encode(schema())
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

// The shell asks the program itself, with the line so far in COMP_LINE. Where that offers nothing, it offers files.
func (c *completionCommand) Run(out io.Writer) (err error) {
	text := ""
	line := "complete -o default -C %[1]s %[1]s\n"
	switch c.Shell {
	case "zsh":
		text = "autoload -U +X bashcompinit && bashcompinit\n"
	case "fish":
		line = "complete -c %[1]s -a '(env COMP_LINE=(commandline -cp) %[1]s)'\n"
	}
	for _, program := range []string{"weir", "collector", "worker"} {
		text += fmt.Sprintf(line, program)
	}
	_, err = io.WriteString(out, text)
	return err
}
