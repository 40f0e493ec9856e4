package profiles

import (
	"maps"
	"slices"
	"time"
)

const defaultFeederIdle = time.Hour

// forward reads a destination, among whose keys there may be more.
func (n node) forward(more keys) Forward {
	format := Format{Kind: "csv", Delimiter: ','}
	n.readFormatProfile(&format)
	f := Forward{Kind: format.Kind, Delimiter: format.Delimiter, MaxFileBytes: defaultMaxFileBytes}
	maps.Copy(more, keys{
		"format":         func(node) {},
		"to":             func(n node) { f.To = n.localPath() },
		"inter_workflow": func(n node) { f.Topic = n.interWorkflow() },
		"columns":        func(n node) { f.Columns = n.refs() },
		"delimiter":      func(n node) { f.Delimiter = n.delimiter() },
		"max_file_size":  func(n node) { f.MaxFileBytes = n.size(1000, 1e15) },
	})
	if n.readPlace(more, "to", "format", "delimiter", "max_file_size"); f.Topic != nil {
		f.Kind = "jsonl"
	}
	return f
}

// readPlace reads settings that name either a path or an inter-workflow topic.
func (n node) readPlace(known keys, path string, onlyForFiles ...string) {
	if !n.has("inter_workflow") {
		n.read(known, path)
		return
	}
	for _, key := range append(onlyForFiles, path) {
		known[key] = func(n node) { n.failf("is for files, and cannot go with inter_workflow") }
	}
	n.read(known)
}

func (n node) has(key string) (found bool) {
	n.pairs(func(k string, _ node) { found = found || k == key })
	return found
}

func (n node) interWorkflow() *InterWorkflow {
	t := &InterWorkflow{Partitions: defaultScaleFactor, Idle: defaultFeederIdle}
	var required []string
	if n.isText() {
		t.Topic = n.name()
	} else {
		required = []string{"topic"}
	}
	n.orProfile("inter_workflow").read(keys{
		"topic":      func(n node) { t.Topic = n.name() },
		"partitions": func(n node) { t.Partitions = n.int(1, MaxPartitions) },
		"idle":       func(n node) { t.Idle = n.duration(time.Millisecond) },
		"feeders": func(n node) {
			for _, item := range n.items() {
				t.Feeders = append(t.Feeders, item.name())
			}
			slices.Sort(t.Feeders)
		},
	}, required...)
	return t
}
