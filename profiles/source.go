package profiles

import (
	"maps"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// A server's listing costs money or load, and each batch of a topic makes output files.
const defaultRemotePoll = 10 * time.Second

// readSource reads where input comes from, and adds the keys for that to known.
func (n node) readSource(c *Collect, known keys) {
	n.readFrom(c, known)
	if r := c.Remote; r != nil {
		c.Poll = defaultRemotePoll
		if r.S3 != nil {
			c.Settle = 0 // an object appears whole
		}
		// Many clients upload under the final name, and a server does not tell that a file is open.
		c.SettleAlways = r.SFTP != nil && !n.has("marker")
	}
	maps.Copy(known, keys{
		"after":    func(n node) { c.After = n.after(c.Remote) },
		"changed":  func(n node) { c.Changed = n.oneOf("hold", "new", "replace") },
		"replaces": func(n node) { c.Replaces = n.replaces() },
		"remember": func(n node) { c.Remember = n.duration(0) },
		"settle":   func(n node) { c.Settle = n.duration(0); c.SettleAlways = c.Settle > 0 },
		"marker":   func(n node) { c.Marker = n.marker() },
		"poll":     func(n node) { c.Poll = n.duration(0) },
	})
	n.readTableSource(c, known)
	if c.Remote == nil || c.Remote.Kafka == nil {
		return
	}
	onlyForFiles := []string{
		"after", "changed", "remember", "settle", "marker", "sequence", "max_bad_rows",
		"delimiter", "encoding", "columns", "replaces",
	}
	for _, key := range onlyForFiles {
		known[key] = func(n node) { n.failf("is for files, and cannot go with kafka://") }
	}
	if kind := c.Kind; kind != "" && kind != "jsonl" && kind != "json" {
		known["format"] = func(n node) {
			n.failf("each message of a topic is one JSON object, so it cannot be read as %s", kind)
		}
	}
	c.Kind = "jsonl"
}

// readFrom reads collect.from, which may be a list, and the connection settings beside it.
func (n node) readFrom(c *Collect, known keys) {
	n.placeKeys(known, "from")
	known["from"] = func(n node) {
		for _, item := range n.items() {
			item.text()
		}
		if c.From == nil {
			n.failf("needs a value")
		}
	}
	for i, at := range n.itemsOf("from") {
		text, remote := n.placeAt(at, known)
		glob := text
		if i == 0 {
			c.Remote = remote
		}
		if remote != nil {
			glob = remote.Path
		}
		switch first := c.Remote; {
		case !doublestar.ValidatePattern(glob):
			at.failf("%q is not a valid glob; write a \\ before a [ or { that is part of a name", glob)
		case (first == nil) != (remote == nil) || (first != nil && first.Root != remote.Root):
			at.failf("a list takes paths on this machine, in one bucket or on one server; " +
				"to join other sources, have a workflow for each forward to one inter_workflow topic")
		case i > 0 && first.IsDatabase():
			at.failf("takes one database; to read several of its tables, write a query with UNION ALL")
		case i > 0 && first != nil && first.Kafka != nil:
			at.failf("takes one topic; to join several, have a workflow for each forward to one inter_workflow topic")
		}
		c.From = append(c.From, text)
	}
}

// itemsOf returns the items under a key of a mapping, as they are written.
func (n node) itemsOf(key string) (items []node) {
	n.pairs(func(k string, value node) {
		if k == key {
			value.shape = nil // a probe's address must be seen as it is
			items = value.items()
		}
	})
	return items
}

func (n node) after(from *Remote) (a After) {
	if n.isText() {
		return After{Delete: n.oneOf("keep", "delete", "{move: DIR}") == "delete"}
	}
	n.read(keys{"move": func(n node) {
		if from == nil {
			a.MoveTo = n.localPath()
			return
		}
		a.MoveTo = n.text()
		if !strings.HasPrefix(a.MoveTo, from.Root) {
			n.failf("files are moved within their bucket or server; write an address that starts as collect.from does")
		}
	}}, "move")
	return a
}

// Marker is the name of the file that says that another beside it is whole. It may
// hold {name}, for the other's name, or {stem}, for that name without its extension.
type Marker string

var (
	validMarker = regexp.MustCompile(`^[^{}/*?]*(\{name\}|\{stem\})?[^{}/*?]*$`)
	extensions  = regexp.MustCompile(`(?i)\.[^.]*(\.gz|\.zst|\.bz2|\.zip)?$`)
)

func (n node) marker() Marker {
	text := n.text()
	if strings.HasPrefix(text, ".") && !strings.Contains(text, "{") {
		text = "{name}" + text
	}
	if !validMarker.MatchString(text) || text == "{name}" || text == "{stem}" {
		n.failf(`write an ending such as .done, a pattern such as "{stem}.ok", ` +
			`or one name for the whole folder such as _SUCCESS`)
	}
	return Marker(text)
}

// Of returns the path of a file's marker.
func (m Marker) Of(file string) string {
	dir, name := path.Split(file)
	if strings.Contains(string(m), "{stem}") {
		return dir + strings.Replace(string(m), "{stem}", extensions.ReplaceAllString(name, ""), 1)
	}
	return dir + strings.Replace(string(m), "{name}", name, 1)
}

// Is reports whether a name has a marker's form.
func (m Marker) Is(name string) bool {
	before, rest, varies := strings.Cut(string(m), "{")
	_, after, _ := strings.Cut(rest, "}")
	rest, hasStart := strings.CutPrefix(name, before)
	return name == string(m) || (varies && hasStart && strings.HasSuffix(rest, after))
}
