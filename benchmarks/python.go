package main

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"example.com/weir/internal/testkit/rig"
)

var (
	//go:embed peers/*/*.py peers/*/*.sql
	peerFiles embed.FS
	//go:embed peers/requirements.txt
	requirements string
)

// python is the interpreter of a virtual environment that has the requirements.
type python string

// installPython makes the environment in the user's cache, unless it is there.
func installPython(ctx context.Context) (python, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(requirements))
	dir := filepath.Join(cache, "weir", fmt.Sprintf("peers-%x", sum[:4]))
	program := filepath.Join(dir, "bin", "python")
	done := filepath.Join(dir, "installed")
	if _, err := os.Stat(done); err == nil {
		return python(program), nil
	}
	fmt.Fprintln(os.Stderr, "installing DuckDB, ClickHouse and Polars in", dir)
	if err := rig.Start(ctx, "", nil, "python3", "-m", "venv", "--clear", dir).Succeed(); err != nil {
		return "", fmt.Errorf("the peers need Python 3 and its venv module: %w", err)
	}
	list := filepath.Join(dir, "requirements.txt")
	if err := os.WriteFile(list, []byte(requirements), 0o666); err != nil {
		return "", err
	}
	if err := rig.Start(ctx, "", nil, program, "-m", "pip", "install", "--no-deps", "-r", list).Succeed(); err != nil {
		return "", fmt.Errorf("installing the peers: %w", err)
	}
	return python(program), os.WriteFile(done, nil, 0o666)
}

// command returns the command that runs a script in peers/.
func (p python) command(script string, args ...string) ([]string, error) {
	text, err := peerFiles.ReadFile("peers/" + script)
	return append([]string{string(p), "-I", "-c", string(text)}, args...), err
}

// pinnedVersion returns a package's version in the requirements.
func pinnedVersion(name string) string {
	return regexp.MustCompile(`(?m)^` + name + `==(\S+)`).FindStringSubmatch(requirements)[1]
}
