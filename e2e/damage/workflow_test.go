package damage

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/workflow"
)

const calls = `name: calls
partition: {max_scale_factor: 2}
collect: {from: in/*.csv, fields: {n: int}}
steps:
  - dedup: {fields: [id]}
  - aggregate: {by: [call], close: {when: status == "Stop"}, values: {n: sum(n)}}
forward: {to: out}
`

const feeder = `name: feeder
partition: {max_scale_factor: 1}
collect: {from: feed/*.csv}
forward: {inter_workflow: {topic: rows, partitions: 1}}
`

const reader = `name: reader
partition: {max_scale_factor: 1}
collect: {inter_workflow: {topic: rows, partitions: 1}, fields: {n: int}}
steps:
  - aggregate: {by: [kind], values: {n: sum(n)}}
forward: {to: totals}
`

const header = "id,call,status,n\n"

func TestWorkflows(t *testing.T) {
	story{
		begin: beginWorkflows, finish: finishWorkflows, embedded: true,
		problems: func(s site) []string { return s.examine("calls.yaml") },
	}.tell(t, ".log", ".sst", "MANIFEST", "marker.manifest", "inventory", "segments/")
}

func (s site) run(file string) error {
	w, err := workflow.Load(s.path(file))
	s.must(err)
	_, err = w.Run(s.Context(), workflow.Options{}, workflow.Batches{})
	return err
}

// beginWorkflows leaves dedup keys, two open sessions, a reject, a chain's waiting rows and a post.
func beginWorkflows(s site) {
	s.write("calls.yaml", calls)
	s.write("feeder.yaml", feeder)
	s.write("reader.yaml", reader)
	s.write("in/1.csv", header+"1,a,Start,1\n2,b,Start,20\n3,a,Interim,many\n4,c,Stop,300\n")
	s.must(s.run("calls.yaml"))

	rows := "kind,n,note\n"
	for n := 1; n <= 100; n++ { // enough text for a segment
		rows += fmt.Sprintf("fed,%d,%s\n", n, strings.Repeat("x", 1000))
	}
	s.write("feed/1.csv", rows)
	s.must(s.run("feeder.yaml"))

	p, err := plan.Load(s.path("calls.yaml"))
	s.must(err)
	o := backend.WithDefaults(backend.Options{}, s.dir)
	s.must(backend.With(s.Context(), o, "", false, func(h *backend.Backend) error {
		config := collector.Config{
			Plan:   p,
			Topics: plan.TopicsOf(h.TopicPrefix(), p.Name),
			Log:    h.Log,
			Disk:   vfs.Default,
			Logger: o.Logger,
			Now:    time.Now,
		}
		post, err := collector.NewPost(s.Context(), config, "", ".csv", []byte(header+"5,b,Interim,4000\n"))
		s.must(err)
		inbox := upload.Inbox{
			Log:      h.Log,
			Posts:    config.Topics.Posted(),
			Receipts: config.Topics.Receipts(),
			Remember: time.Hour,
			Now:      time.Now,
		}
		defer inbox.Close()
		_, err = inbox.Add(s.Context(), post)
		return err
	}))
}

func finishWorkflows(s site) error {
	if err := s.run("calls.yaml"); err != nil { // takes the post
		return err
	}
	s.write("in/2.csv", header+"4,c,Stop,300\n1,a,Start,1\n6,a,Stop,50000\n7,b,Stop,600000\n")
	for _, file := range []string{"calls.yaml", "reader.yaml"} {
		if err := s.run(file); err != nil {
			return err
		}
	}
	w, err := workflow.Load(s.path("calls.yaml"))
	s.must(err)
	rejects := 0
	err = w.Rejects(s.Context(), workflow.Options{}, workflow.Filter{}, func(workflow.Reject) error {
		rejects++
		return nil
	})
	return cmp.Or(err, errors.Join(
		expect("calls", s.rows("out"), "[a,50001 b,604020 c,300]"),
		expect("the chain's total", s.rows("totals"), "[fed,5050]"),
		expect("rejects", rejects, 1),
	))
}

func (s site) rows(folder string) (rows []string) {
	for name, text := range s.contents(".") {
		if path.Dir(name) == folder {
			rows = append(rows, strings.Fields(text)[1:]...)
		}
	}
	slices.Sort(rows)
	return rows
}
