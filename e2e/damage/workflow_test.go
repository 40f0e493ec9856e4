package damage

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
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
	testkit.Long(t)
	story{
		begin: beginWorkflows, finish: finishWorkflows, embedded: true,
		problems: func(h harness) []string { return h.examine("calls.yaml") },
	}.tell(t, ".log", ".sst", "MANIFEST", "marker.manifest", "inventory", "segments/")
}

func (h harness) run(file string) error {
	w, err := workflow.Load(h.Path(file))
	h.Must(err)
	_, err = w.Run(h.Context(), workflow.Options{}, workflow.Batches{})
	return err
}

// beginWorkflows leaves dedup keys, two open sessions, a reject, a chain's waiting rows and a post.
func beginWorkflows(h harness) {
	h.Write("calls.yaml", calls)
	h.Write("feeder.yaml", feeder)
	h.Write("reader.yaml", reader)
	h.Write("in/1.csv", header+"1,a,Start,1\n2,b,Start,20\n3,a,Interim,many\n4,c,Stop,300\n")
	h.Must(h.run("calls.yaml"))

	rows := "kind,n,note\n"
	for n := 1; n <= 100; n++ { // enough text for a segment
		rows += fmt.Sprintf("fed,%d,%s\n", n, strings.Repeat("x", 1000))
	}
	h.Write("feed/1.csv", rows)
	h.Must(h.run("feeder.yaml"))

	p, err := plan.Load(h.Path("calls.yaml"))
	h.Must(err)
	o := backend.WithDefaults(backend.Options{}, h.Dir)
	h.Must(backend.With(h.Context(), o, "", false, func(b *backend.Backend) error {
		config := collector.Config{
			Plan:   p,
			Topics: plan.TopicsOf(b.TopicPrefix(), p.Name),
			Log:    b.Log,
			Disk:   vfs.Default,
			Logger: o.Logger,
			Now:    time.Now,
		}
		post, err := collector.NewPost(h.Context(), config, "", ".csv", []byte(header+"5,b,Interim,4000\n"))
		h.Must(err)
		inbox := upload.Inbox{
			Log:      b.Log,
			Posts:    config.Topics.Posted(),
			Receipts: config.Topics.Receipts(),
			Remember: time.Hour,
			Now:      time.Now,
		}
		defer inbox.Close()
		_, err = inbox.Add(h.Context(), post)
		return err
	}))
}

func finishWorkflows(h harness) error {
	if err := h.run("calls.yaml"); err != nil { // takes the post
		return err
	}
	h.Write("in/2.csv", header+"4,c,Stop,300\n1,a,Start,1\n6,a,Stop,50000\n7,b,Stop,600000\n")
	for _, file := range []string{"calls.yaml", "reader.yaml"} {
		if err := h.run(file); err != nil {
			return err
		}
	}
	w, err := workflow.Load(h.Path("calls.yaml"))
	h.Must(err)
	rejects := 0
	err = w.Rejects(h.Context(), workflow.Options{}, workflow.Filter{}, func(workflow.Reject) error {
		rejects++
		return nil
	})
	return cmp.Or(err, errors.Join(
		expect("calls", h.Rows("out"), "[a,50001 b,604020 c,300]"),
		expect("the chain's total", h.Rows("totals"), "[fed,5050]"),
		expect("rejects", rejects, 1),
	))
}
