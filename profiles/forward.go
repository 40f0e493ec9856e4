package profiles

import (
	"maps"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const defaultFeederIdle = time.Hour

// Forward says where results go.
type Forward struct {
	To      string
	Remote  *Remote        // what To names, unless that is local
	Topic   *InterWorkflow // in place of To
	Jobs    *Jobs          // if To names a queue
	Columns []Ref          // empty means all
	Key     *Ref           // of a Kafka message or a job

	// Corrections says how a table takes them: "signed", "overwrite", or else in place.
	Corrections string

	Kind        string
	Delimiter   byte
	Spreadsheet bool
	Compression string // gzip, zstd, none, or empty for the format's default
	Precision   Precision

	// PerBatch gathers the rows of all partitions, and writes them in order.
	PerBatch     bool
	Name         *Template // nil for the default
	MaxFileBytes int64
	MaxFileRows  int64         // 0 for no limit
	MaxFileAge   time.Duration // 0 for no limit
}

// Precision is what the columns of Parquet output hold.
type Precision struct {
	Places uint8 // of a decimal
	Nanos  bool  // timestamps are in nanoseconds, and not microseconds
}

// A reader that multiplies two decimals of 38 digits adds their places, which leaves 14 digits before the point.
const defaultPlaces = 12

// IsKafka reports whether each row becomes a Kafka message.
func (f *Forward) IsKafka() bool { return f.Remote != nil && f.Remote.Kafka != nil }

// IsTable reports whether the rows go to a table of a database.
func (f *Forward) IsTable() bool { return f.Remote.IsDatabase() }

// IsFiles reports whether the rows go to files, here or on a server.
func (f *Forward) IsFiles() bool {
	return f.Topic == nil && f.Jobs == nil && !f.IsKafka() && !f.IsTable()
}

// IsOwnKafka reports whether that is on the cluster that the engine runs on.
func (f *Forward) IsOwnKafka() bool { return f.IsKafka() && f.Remote.Kafka.Brokers == nil }

// Place names the destination to people.
func (f *Forward) Place() string {
	if f.Topic != nil {
		return "the topic " + f.Topic.Topic
	}
	return f.To
}

// Extension is what the files' names end in, after a dot.
func (f *Forward) Extension() string {
	if f.Kind == "parquet" {
		return f.Kind
	}
	return f.Kind + map[string]string{"gzip": ".gz", "zstd": ".zst"}[f.Compression]
}

// Fields returns the key and a job's time, or else the fields in the files' names, in order.
func (f *Forward) Fields() (fields []Ref) {
	if f.Key != nil {
		fields = append(fields, *f.Key)
	}
	if f.Jobs != nil && f.Jobs.RunAt != nil {
		fields = append(fields, *f.Jobs.RunAt)
	}
	for i := 0; f.Name != nil && i < len(f.Name.Parts); i++ {
		if part := f.Name.Parts[i]; part.Kind == "field" {
			fields = append(fields, Ref{part.Text, f.Name.At})
		}
	}
	return fields
}

// manifests returns the place for manifests that goes with the destination, if there is one.
func (f *Forward) manifests() (folder string, remote *Remote) {
	switch {
	case f.IsTable():
		return "", f.Remote
	case !f.IsFiles():
		return "", nil
	case f.Remote == nil:
		return filepath.Join(f.To, ".manifests"), nil
	}
	remote = new(*f.Remote)
	remote.Path = path.Join(remote.Path, ".manifests")
	return "", remote
}

var outputFormats = []string{"csv", "jsonl", "ndjson", "parquet"}

var fileKeys = []string{
	"delimiter", "spreadsheet", "compression", "decimal_places", "timestamp_unit", "name", "max_file_size",
	"max_file_rows", "max_file_age", "files",
}

// forward reads a destination, among whose keys there may be more.
func (n node) forward(known keys) Forward {
	if name, found := n.queueName(); found {
		return n.forwardToQueue(name, known)
	}
	return n.forwardAs("csv", known)
}

// forwardAs reads a destination that is no queue, given the format of files that name none.
// It takes all keys but those without.
func (n node) forwardAs(format string, known keys, without ...string) Forward {
	f := Forward{
		Kind: format, Delimiter: ',', MaxFileBytes: defaultMaxFileBytes, Precision: Precision{Places: defaultPlaces},
	}
	if !n.has("inter_workflow") {
		f.To, f.Remote = n.place(known, "to")
	}
	if f.IsKafka() || n.has("inter_workflow") {
		f.Kind = "jsonl"
	}
	given := map[string]node{}
	n.pairs(func(key string, value node) { given[key] = value })
	if format, found := given["format"]; found {
		format.readOutputFormat(&f)
	}
	maps.Copy(known, keys{
		"format":         func(n node) { n.shape.noteFormats(outputFormats) },
		"name":           func(n node) { n.shape.noteText() }, // read below, once the extension is known
		"inter_workflow": func(n node) { f.Topic = n.interWorkflow() },
		"columns":        func(n node) { f.Columns = n.refs() },
		"key":            func(n node) { f.Key = new(n.ref()) },
		"delimiter":      func(n node) { f.Delimiter = n.delimiter() },
		"spreadsheet":    func(n node) { f.Spreadsheet = n.bool() },
		"compression":    func(n node) { f.Compression = n.oneOf("gzip", "zstd", "none") },
		"decimal_places": func(n node) { f.Precision.Places = uint8(n.int(0, 19)) },
		"timestamp_unit": func(n node) { f.Precision.Nanos = n.oneOf("us", "ns") == "ns" },
		"files":          func(n node) { f.PerBatch = n.oneOf("partition", "batch") == "batch" },
		"max_file_size":  func(n node) { f.MaxFileBytes = n.size(1000, 1e15) },
		"max_file_rows":  func(n node) { f.MaxFileRows = int64(n.int(1, math.MaxInt)) },
		"max_file_age":   func(n node) { f.MaxFileAge = n.duration(time.Millisecond) },
	})
	if f.IsKafka() {
		for _, key := range fileKeys {
			known[key] = func(n node) { n.failf("is for files, and cannot go with kafka://") }
		}
	} else {
		known["key"] = func(n node) { n.failf("is for an address that starts with kafka://") }
	}
	n.readTableOutput(&f, known)
	for _, key := range without {
		delete(known, key)
	}
	forFiles := slices.Concat(fileKeys, schemes, []string{"format"})
	forFiles = slices.DeleteFunc(forFiles, func(key string) bool { return slices.Contains(without, key) })
	n.readPlace(known, "to", forFiles...)
	if name, found := given["name"]; found {
		f.Name = name.template(f.Extension())
	}
	if f.PerBatch && f.MaxFileAge > 0 {
		given["max_file_age"].failf("cannot go with `files: batch`, which writes a batch's rows once it has them all")
	}
	if f.Spreadsheet && f.Kind != "csv" {
		given["spreadsheet"].failf("is for CSV")
	}
	for _, key := range []string{"decimal_places", "timestamp_unit"} {
		if value, found := given[key]; found && f.Kind != "parquet" {
			value.failf("is for Parquet")
		}
	}
	r := f.Remote
	if r != nil && r.S3 != nil && r.Path != "" && path.Clean("/"+r.Path) != "/"+strings.TrimSuffix(r.Path, "/") {
		given["to"].failf("no part of the prefix can be empty, . or ..")
	}
	return f
}

// readOutputFormat reads the name of a format, or of a profile that has one.
func (n node) readOutputFormat(f *Forward) {
	kinds := outputFormats
	if f.IsKafka() {
		kinds = []string{"json", "jsonl"}
	}
	profile, found := n.profiles["format"][n.text()]
	if !found {
		f.Kind = n.oneOf(kinds...)
		if strings.Contains(f.Kind, "json") {
			f.Kind = "jsonl"
		}
		return
	}
	format := Format{Kind: f.Kind, Delimiter: f.Delimiter}
	profile.read(formatKeys(&format))
	f.Kind, f.Delimiter = format.Kind, format.Delimiter
	if !slices.Contains(kinds, f.Kind) {
		n.failf("the profile is for %s, and this takes one of %s", f.Kind, strings.Join(kinds, ", "))
	}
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
