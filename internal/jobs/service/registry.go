package service

import (
	"context"
	"fmt"
	"os/user"
	"sync"

	"example.com/weir/internal/jobs/handler"
)

// Code is a handler or a loader, under a name.
type Code struct {
	Name    string
	Handler handler.Func
	// Loader turns a job's stored arguments into its handler's.
	Loader func(ctx context.Context, reference []byte) ([]byte, error)
}

type codeKey struct {
	name   string
	loader bool
}

// registry holds Code by its codeKey.
type registry struct{ all sync.Map }

// registered is what every Service starts with.
var registered registry

// Register adds code, unless its name is taken.
func (r *registry) Register(c Code) error {
	if _, taken := r.all.LoadOrStore(codeKey{c.Name, c.Loader != nil}, c); taken || c.Name == "" {
		return fmt.Errorf("the name %q is empty, or is that of another handler or loader", c.Name)
	}
	return nil
}

// find returns the handler or the loader of a name, or the zero Code.
func (r *registry) find(name string, loader bool) Code {
	found, _ := r.all.Load(codeKey{name, loader})
	c, _ := found.(Code)
	return c
}

// Register adds code to every later Service, and panics if its name is taken.
func Register(c Code) {
	if err := registered.Register(c); err != nil {
		panic(err)
	}
}

// LocalUser is who does what is done without a token.
func LocalUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "local"
}
