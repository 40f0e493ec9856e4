package profiles

import (
	"encoding/json"
	"fmt"
)

// Lock says which of a queue's jobs take turns. With the zero Lock, those that share a key do.
type Lock struct {
	None     bool
	Required bool   // a job must have a key
	Argument string // whose value is the key
}

// KeyIn returns the value of the lock's Argument in a job's arguments, which are JSON.
func (l Lock) KeyIn(arguments []byte) (string, error) {
	var members map[string]json.RawMessage
	var value any
	if json.Unmarshal(arguments, &members) == nil {
		_ = json.Unmarshal(members[l.Argument], &value) // a missing one leaves nil
	}
	key, _ := value.(string)
	if _, isNumber := value.(float64); isNumber {
		key = string(members[l.Argument])
	}
	if key == "" || len(key) > MaxKeyBytes {
		return "", fmt.Errorf("the queue locks by the argument %q, so that must be a number, or text of 1 to %d bytes",
			l.Argument, MaxKeyBytes)
	}
	return key, nil
}

func (n node) lock() (l Lock) {
	if n.isText() {
		kind := n.oneOf("key", "none")
		return Lock{None: kind == "none", Required: kind == "key"}
	}
	n.read(keys{"argument": func(n node) { l.Argument = n.text() }}, "argument")
	return l
}
