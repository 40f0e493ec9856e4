// Package secret keeps passwords and keys out of logs and messages.
package secret

// Hidden stands in the place of what must not be seen.
const Hidden = "[hidden]"

// Text is text that no log, message or dump of a struct shows.
type Text string

// String hides the secret.
func (Text) String() string { return Hidden }

// GoString hides the secret.
func (t Text) GoString() string { return t.String() }

// MarshalText hides the secret.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }
