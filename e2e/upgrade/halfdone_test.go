package upgrade

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

var recordWith = flag.String("record-with", "", "add a half-done fixture that the weir at this path leaves")

// halfDoneKeys are the dedup fields of the two workflows. The first has one stage, and the second two.
var halfDoneKeys = map[string]string{"one-stage": "session, id", "two-stages": "id"}

// The fixtures were made from this workflow and from calls, so both must stay as they are.
// A batch stores the absolute paths of its drafts, so these are paths that hold wherever it is unpacked.
const halfDoneWorkflow = `name: %s
partition: {max_scale_factor: 2}
collect: {from: in, settle: 0s, fields: {id: int, ts: timestamp}}
steps:
  - dedup: {fields: [%s]}
  - route: {copy: true, to: /proc/self/cwd/out/%[1]s/accepted, columns: [id]}
  - aggregate:
      by: [session]
      time_field: ts
      close: {when: status == "Stop"}
      values: {records: count(), ids: sum(id)}
forward: {to: /proc/self/cwd/out/%[1]s/sessions}
`

// The first batch has the ids below firstBatchEnd, and the second those up to secondBatchEnd.
const sessions, idsPerFile, firstBatchEnd, secondBatchEnd = 10, 50, 100, 2100

// calls returns a file of the records with these ids. An id decides the rest of its record.
func calls(ids ...int) string {
	var text strings.Builder
	text.WriteString("id,session,status,ts\n")
	for _, id := range ids {
		status := "Interim"
		if id >= secondBatchEnd {
			status = "Stop"
		}
		ts := time.Date(2026, 3, 1, 10, 0, id, 0, time.UTC)
		fmt.Fprintf(&text, "%d,s%d,%s,%s\n", id, id%sessions, status, ts.Format(time.RFC3339))
	}
	return text.String()
}

func span(from, to int) (ids []int) {
	for id := from; id < to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// secondBatch returns its files by name. Each also repeats a record of the first batch, and one of its first file.
func secondBatch() map[string]string {
	files := map[string]string{}
	for first := firstBatchEnd; first < secondBatchEnd; first += idsPerFile {
		ids := append(span(first, first+idsPerFile), len(files), firstBatchEnd+len(files))
		files[fmt.Sprintf("in/2-%04d.csv", first)] = calls(ids...)
	}
	return files
}

func TestAHalfDoneBatchIsFinished(t *testing.T) {
	eachFixture(t, "half-done-*", func(t *testing.T, dir string) {
		t.Run("embedded", func(t *testing.T) {
			h := testkit.New(t)
			unzip(h, filepath.Join(dir, "embedded.zip"))
			finishHalfDone(h, workflow.Kafka{})
		})
		t.Run("kafka", func(t *testing.T) {
			cluster := connect(t)
			h := testkit.New(t)
			unzip(h, filepath.Join(dir, "kafka.zip"))
			cluster.load(h, filepath.Join(dir, "topics.json.gz"))
			finishHalfDone(h, cluster.settings())
		})
	})
}

// finishHalfDone finishes each workflow's second batch. A third then repeats ids from both, and stops every session.
func finishHalfDone(h *testkit.Harness, kafka workflow.Kafka) {
	if runtime.GOOS != "linux" {
		h.Skip("only Linux has /proc/self/cwd")
	}
	h.Chdir(h.Dir)
	ctx := h.Context()
	const allIDs = secondBatchEnd + sessions
	repeats := []int{0, firstBatchEnd - 1, firstBatchEnd, secondBatchEnd - 1}
	for name := range halfDoneKeys {
		h.RemoveAll("in/3.csv")
		w, err := workflow.Load(h.Path(name + ".yaml"))
		h.Must(err)
		o := workflow.Options{Kafka: kafka}
		audit, err := w.Audit(ctx, o, 0)
		h.Must(err)
		h.Assert(len(audit.Batches) == 2 && !audit.Batches[1].Finished, "%s is not in its second batch", name)
		o.Now = func() time.Time { return audit.Batches[1].Clock.Add(time.Hour) }

		second, err := w.Run(ctx, o, workflow.Batches{})
		h.Must(err)
		testkit.Equal(h, name+": accepted in the second batch", second.Accepted, secondBatchEnd-firstBatchEnd)
		testkit.Equal(h, name+": duplicates in it", second.Duplicates, int64(2*len(secondBatch())))
		testkit.Equal(h, name+": open sessions", second.OpenSessions, sessions)

		h.Write("in/3.csv", calls(append(span(secondBatchEnd, allIDs), repeats...)...))
		third, err := w.Run(ctx, o, workflow.Batches{})
		h.Must(err)
		testkit.Equal(h, name+": duplicates in the third", third.Duplicates, int64(len(repeats)))
		h.Must(testkit.EachOnce(h.Rows("out/"+name+"/accepted"), 0, allIDs-1))

		var want []string
		for session := range sessions {
			const records = allIDs / sessions
			sum := records*session + sessions*records*(records-1)/2
			want = append(want, fmt.Sprintf("s%d,%d,%d", session, records, sum))
		}
		h.WantRows("out/"+name+"/sessions", want...)
	}
}

func TestRecordHalfDone(t *testing.T) {
	if *recordWith == "" || *record == "" {
		t.Skip("needs -record and -record-with")
	}
	dir := filepath.Join("testdata", *record)
	cluster := connect(t)
	testkit.Must(t, os.Mkdir(dir, 0o777))

	h := testkit.New(t)
	leaveHalfDone(h)
	zipUp(h, filepath.Join(dir, "embedded.zip"))

	h = testkit.New(t)
	h.Env = []string{"WEIR_BROKERS=" + strings.Join(cluster.Brokers, ","), "WEIR_TOPIC_PREFIX=" + cluster.Prefix}
	leaveHalfDone(h)
	h.RemoveAll(".weir") // only a cache, whose offsets would be those of other topics
	zipUp(h, filepath.Join(dir, "kafka.zip"))
	cluster.dump(h, filepath.Join(dir, "topics.json.gz"))
}

// leaveHalfDone runs the first batch, and kills each workflow when it has committed a good part of the second.
func leaveHalfDone(h *testkit.Harness) {
	h.Write("in/1.csv", calls(span(0, firstBatchEnd)...))
	for name, keys := range halfDoneKeys {
		h.Write(name+".yaml", fmt.Sprintf(halfDoneWorkflow, name, keys))
		h.Ends(h.StartAt(*recordWith, "run", name+".yaml"), 0)
	}
	for name, text := range secondBatch() {
		h.Write(name, text)
	}
	for name := range halfDoneKeys {
		run := h.StartAt(*recordWith, "run", name+".yaml", "--watch", "--listen", "127.0.0.1:0", "--log-level", "debug",
			"--max-rate", "200", "--memory", "1MB", "--commit-interval", "500ms")
		h.AwaitLog(run, "began a batch")
		status := func() workflow.Status {
			return testkit.Decode[workflow.Status](h, h.Ends(h.StartAt(*recordWith, "status", name+".yaml", "--json"), 0))
		}
		isMidway := func(s workflow.Status) bool { return slices.Min(s.Lag) > 200 && slices.Max(s.Lag) < 800 }
		h.Until(func() error {
			s := status()
			return testkit.Expect(isMidway(s) && slices.Min(s.Load) > 800, "the status is %+v", s)
		})
		h.Kill(run)
	}
}

func zipUp(h *testkit.Harness, path string) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	h.Must(errors.Join(w.AddFS(os.DirFS(h.Dir)), w.Close()))
	h.Must(os.WriteFile(path, packed.Bytes(), 0o666))
}

func unzip(h *testkit.Harness, path string) {
	archive, err := zip.OpenReader(path)
	h.Must(err)
	h.Must(errors.Join(os.CopyFS(h.Dir, archive), archive.Close()))
}
