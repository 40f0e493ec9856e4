package profiles

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 1 << 20

// A variable is expanded inside its value after parsing, so what it holds can
// never be taken for YAML. Until then private characters stand for its braces,
// which YAML would not allow in {move: ${DIR}}.
var (
	variable       = regexp.MustCompile(`\$\{(\w+)\}`)
	maskedVariable = regexp.MustCompile("\uE000(\\w+)\uE001")
	syntaxError    = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
)

// readYAML returns the top of a file that holds one document.
func (r *reader) readYAML(path string) (node, error) {
	whole := Position{File: path}
	if r.source.isStored() {
		top, err := r.source.nextStored()
		return node{reader: r, yaml: top, at: whole}, err
	}
	text, err := readText(path)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	if err != nil {
		return node{}, whole.Errorf("%v", err)
	}
	if len(text) > maxFileBytes {
		return node{}, whole.Errorf("a workflow file can be at most 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(variable.ReplaceAll(text, []byte("\uE000${1}\uE001"))))
	var document, second yaml.Node
	if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
		return node{}, whole.Errorf("the file is empty")
	}
	for err == nil {
		if err = decoder.Decode(&second); err == nil && second.Content[0].ShortTag() != "!!null" {
			return node{}, Position{path, second.Line}.Errorf(
				"a second YAML document starts here; use one file for each workflow")
		}
	}
	if !errors.Is(err, io.EOF) {
		return node{}, explainSyntax(whole, text, err)
	}
	noteSecrets(&document)
	r.source.documents = append(r.source.documents, document.Content[0])
	return node{reader: r, yaml: document.Content[0], at: Position{path, document.Content[0].Line}}, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	return text, errors.Join(err, file.Close())
}

// syntaxHints are the usual causes of a syntax error, by what their line holds.
var syntaxHints = []struct {
	cause *regexp.Regexp
	hint  string
}{
	{regexp.MustCompile(`^ *\t`), "YAML is indented with spaces, not tabs"},
	{regexp.MustCompile(`\x{A0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`: +[*%@,]`), "put quotes around a value that starts with *, %, @ or a comma"},
}

func explainSyntax(at Position, text []byte, err error) error {
	message := err.Error()
	if m := syntaxError.FindStringSubmatch(message); m != nil {
		at.Line, _ = strconv.Atoi(m[1]) // no line is 0
		message = m[2]
	}
	if strings.Contains(message, "UTF-8") {
		return at.Errorf("not valid YAML: %s; save the file as UTF-8", message)
	}
	// The parser may name the line before the cause or the one after, and never names line 1.
	lines := bytes.Split(text, []byte("\n"))
	for _, line := range []int{at.Line, at.Line + 1, at.Line - 1} {
		for _, h := range syntaxHints {
			if line >= 1 && line <= len(lines) && h.cause.Match(lines[line-1]) {
				return Position{at.File, line}.Errorf("not valid YAML: %s; %s", message, h.hint)
			}
		}
	}
	return at.Errorf("not valid YAML: %s", message)
}

// expand fills in the variables of a value.
func (n node) expand(value string) string {
	if n.untrusted {
		return value
	}
	if strings.Contains(value, "${") {
		n.failf("a variable is written ${NAME}, with only letters, digits and _ in the braces")
	}
	return maskedVariable.ReplaceAllStringFunc(value, func(masked string) string {
		name := strings.Trim(masked, "\uE000\uE001")
		value, set := os.LookupEnv(name)
		if !set {
			n.failf("the environment variable %s is not set", name)
		}
		return value
	})
}
