package profiles

import "github.com/bmatcuk/doublestar/v4"

// readSource reads where input comes from, and adds the keys for that to known.
func (n node) readSource(c *Collect, known keys) {
	c.From, c.Remote = n.place(known, "from")
	known["from"] = func(n node) {
		glob := c.From
		if c.Remote != nil {
			glob = c.Remote.Path
		}
		if !doublestar.ValidatePattern(glob) {
			n.failf("%q is not a valid glob; write a \\ before a [ or { that is part of a name", glob)
		}
	}
}
