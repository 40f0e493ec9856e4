package secret

import "sync"

// variables has names as its keys. It is global because the environment is:
// a secret in one file must be kept from the commands that another file starts.
var variables sync.Map

// NoteVariable records that an environment variable holds a secret.
func NoteVariable(name string) { variables.Store(name, nil) }

// IsVariable reports whether an environment variable is known to hold a secret.
func IsVariable(name string) bool {
	_, noted := variables.Load(name)
	return noted
}
