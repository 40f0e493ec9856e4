package damage

import (
	"fmt"
	"path/filepath"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// On Kafka the topics are the truth, so no damage is a reason to refuse.
func TestACacheIsRebuilt(t *testing.T) {
	cluster := testkit.Connect(t)
	t.Parallel()
	h := harness{testkit.New(t)}
	h.Write("calls.yaml", calls)
	w, err := workflow.Load(h.Path("calls.yaml"))
	h.Must(err)
	run := func(file int, rows string) {
		h.Write(fmt.Sprintf("in/%d.csv", file), header+"0,a,Start,1\n"+rows)
		o := workflow.Options{Kafka: workflow.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}}
		_, err := w.Run(t.Context(), o, workflow.Batches{})
		h.Must(err)
	}
	run(0, "")
	for i, c := range []struct{ files, how string }{{"*.sst", "corrupted"}, {"MANIFEST-*", "cut"}, {"marker.manifest.*", "deleted"}} {
		paths := h.Glob(data + "/run/pebble/" + c.files)
		if len(paths) == 0 {
			t.Fatalf("there is no %s", c.files)
		}
		for _, path := range paths {
			h.harm(data+"/run/pebble/"+filepath.Base(path), harms[c.how])
		}
		run(i+1, fmt.Sprintf("%d,a,%s,10\n", i+1, []string{"Interim", "Interim", "Stop"}[i]))
	}
	h.Must(expect("calls", h.Rows("out"), "[a,31]"))
}
