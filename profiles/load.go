package profiles

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/base/suggest"
)

const (
	defaultScaleFactor    = 12
	defaultKeep           = 30 * 24 * time.Hour
	defaultAuditKeep      = 90 * 24 * time.Hour
	defaultSettle         = 2 * time.Second
	defaultMaxRecordBytes = 16_000_000
	defaultMaxFileBytes   = 1_000_000_000

	// MaxPartitions is the highest Max Scale Factor.
	MaxPartitions = 1024
)

// The name is part of topic names, whose parts are joined with dots.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

var workflowProfiles = []string{"partition", "dedup", "aggregate", "format", "inter_workflow"}

// Load reads a workflow file. Its error holds one *Error for each mistake.
func Load(path string) (*Workflow, error) {
	r := newReader(path, workflowProfiles...)
	w, err := r.readWorkflow(path)
	if err != nil {
		return nil, err
	}
	w.Stored = r.source.store()
	return w, nil
}

func (r *reader) readWorkflow(path string) (*Workflow, error) {
	top, err := r.readYAML(path)
	if err != nil {
		return nil, err
	}
	w := top.workflow()
	if err := r.mistakes(); err != nil {
		return nil, err
	}
	w.Reading = r.reading.Sum64()
	return w, nil
}

func (n node) workflow() *Workflow {
	w := &Workflow{
		File:      n.at.File,
		Dir:       n.dir,
		Partition: Partition{MaxScaleFactor: defaultScaleFactor},
		Collect: Collect{
			Remember: Forever, Settle: defaultSettle, Format: Format{MaxRecordBytes: defaultMaxRecordBytes},
		},
		Audit:      Audit{Keep: defaultAuditKeep},
		Rejects:    Listing{Keep: Forever},
		Duplicates: Listing{Keep: defaultKeep},
	}
	n.pairs(func(key string, value node) {
		if key == "profiles" {
			value.defineProfiles(w.Dir)
		}
	})
	n.readEndingInForward(&w.Steps, &w.Forward, keys{
		"profiles":   func(node) {},
		"name":       func(n node) { w.Name = n.name() },
		"partition":  func(n node) { n.orProfile("partition").readPartition(&w.Partition) },
		"collect":    func(n node) { n.readCollect(&w.Collect) },
		"audit":      func(n node) { n.readAudit(&w.Audit) },
		"history":    func(n node) { n.readHistory(&w.History) },
		"rejects":    func(n node) { n.readListing(&w.Rejects) },
		"duplicates": func(n node) { n.readListing(&w.Duplicates) },
	}, "name", "collect")
	if EndInBranches(w.Steps) {
		w.Forward = firstWithManifests(w.Steps)
	}
	keepRepeats(w)
	n.checkHistory(w)
	if w.Audit.Manifests == "" && w.Forward.To != "" {
		w.Audit.Manifests, w.Audit.RemoteManifests = w.Forward.manifests()
	}
	return w
}

// newReader takes the kinds of profile that a file can have, besides those for connections.
func newReader(path string, kinds ...string) *reader {
	r := &reader{profiles: map[string]map[string]node{}, dir: filepath.Dir(path)}
	r.source = source{read: map[*yaml.Node]bool{}, connections: map[*yaml.Node]bool{}}
	r.source.addresses = map[*yaml.Node]string{}
	for _, kind := range slices.Concat(kinds, schemes) {
		r.profiles[kind] = map[string]node{}
	}
	return r
}

// mistakes returns all that were noted as one error, in the order of their lines, or nil.
func (r *reader) mistakes() (err error) {
	slices.SortStableFunc(r.errors, func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	for _, e := range r.errors {
		err = errors.Join(err, e)
	}
	return err
}

// defineProfiles takes in profiles that are written in place or in other files.
func (n node) defineProfiles(dir string) {
	for _, source := range n.items() {
		if source.isText() {
			file, err := n.readYAML(Resolve(dir, source.text()))
			if err != nil {
				source.failf("%v", err)
				continue
			}
			source = file
		}
		known := keys{}
		for kind, named := range n.profiles {
			known[kind] = func(group node) {
				if slices.Contains(schemes, kind) {
					group.noteConnection()
				}
				group.pairs(func(name string, profile node) {
					if first, twice := named[name]; twice {
						profile.failf("already defined at %s:%d", first.at.File, first.at.Line)
					}
					named[name] = profile
				})
			}
		}
		source.read(known)
	}
}

// orProfile returns the profile that the node names, or else the node.
func (n node) orProfile(kind string) node {
	n.shape.noteText()
	if !n.isText() || n.isEmpty() {
		return n
	}
	name := n.text()
	named := n.profiles[kind]
	if profile, ok := named[name]; ok {
		return profile
	}
	if len(named) == 0 {
		n.failf("expected settings or the name of a profile, and there is no %q under profiles.%s", name, kind)
	} else {
		n.failf("there is no %s profile %q; the nearest is %q",
			kind, name, suggest.Nearest(name, slices.Sorted(maps.Keys(named))))
	}
	return n
}

func (n node) readPartition(p *Partition) {
	n.read(keys{
		"max_scale_factor": func(n node) { p.MaxScaleFactor = n.int(1, MaxPartitions) },
		"id_fields":        func(n node) { p.IDFields = n.refs() },
	})
}

func (n node) name() string {
	n.shape.describe("Up to 64 letters, digits, - and _.")
	if !validName.MatchString(n.text()) {
		n.failf("%q is not a valid name; use up to 64 letters, digits, - and _", n.text())
	}
	return n.text()
}

func (n node) localPath() string {
	path := n.text()
	if scheme, _, isURL := strings.Cut(path, "://"); isURL {
		n.failf("%s:// is not supported; give a local path", scheme)
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		n.failf("~ is not expanded; write ${HOME}")
	}
	return path
}

// Resolve returns a path from a workflow file as seen from the working directory.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
