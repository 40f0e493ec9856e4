package destinations

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/tabletest"
	"example.com/weir/profiles"
)

const protocolRows = 5

var errStopped = errors.New("the owner has died or was replaced")

// partition stands in for the engine, so that an owner can be stopped at a chosen commit.
type partition struct {
	*harness
	place     place
	to        profiles.Forward
	batch     uint64
	token     int64
	table     tabletest.Map
	committed []byte
	got       []string
}

type checkpoint struct {
	Next      int
	Sealed    bool
	Done      bool
	State     sink.State
	Sequences map[string]int64
}

func newPartition(h *harness, p place, settings string) *partition {
	h.workflow(1, "forward: {"+p.yaml()+settings+"}")
	w, err := profiles.Load(h.Path("w.yaml"))
	h.Must(err)
	return &partition{harness: h, place: p, to: w.Forward, table: tabletest.Map{}}
}

func (p *partition) nextBatch() {
	p.batch++
	p.committed = []byte(`{"Sequences": {}}`)
	p.got = nil
}

// own runs the batch from its last commit. around is called for each commit, from 1, with what makes it.
func (p *partition) own(around func(n int, commit func()) error) error {
	var cp checkpoint
	var servers sink.Servers
	var destination sink.Sink
	defer servers.Close()
	p.Must(json.Unmarshal(p.committed, &cp))
	if cp.Done {
		return nil
	}
	p.token++
	ctx := p.Context()
	commits := 0
	table := maps.Clone(p.table)
	b := &sink.Batch{
		Workflow:   p.name,
		WorkflowID: "0123456789ab",
		Number:     p.batch,
		Partitions: 1,
		Sequences:  cp.Sequences,
		Promised:   map[string]uint64{},
		Disk:       vfs.Default,
		Servers:    &servers,
		Logger:     zap.NewNop(),
		Token:      p.token,
		Table:      table,
		Txn:        &txlog.Txn{},
	}
	if p.batch%2 == 0 { // as when embedded, so that drafts for a folder are on its disk
		b.Spares = p.Path("spares")
	}
	b.Commit = func(context.Context) error {
		if err := destination.Sync(); err != nil {
			return err
		}
		p.got = append(p.got, p.place.take()...)
		if b.Token != p.token {
			return errStopped
		}
		commits++
		return around(commits, func() {
			for _, w := range b.Txn.Writes {
				table.Put(w.Key, w.Value)
				if w.Value == nil {
					table.Delete(w.Key)
				}
			}
			*b.Txn, p.table = txlog.Txn{}, maps.Clone(table)
			p.committed, _ = json.Marshal(cp) // JSON can hold all of it
		})
	}
	output := sink.Output{Forward: p.to, Encoder: encode.New(p.to, []encode.Column{{Name: "id", Type: record.String}})}
	if p.to.IsKafka() { // settings of its own give it a connection of its own, as another process has
		output.Remote = &profiles.Remote{Path: p.to.Remote.Path, Kafka: new(*p.to.Remote.Kafka)}
	}
	destination, err := sink.Open(ctx, b, output, &cp.State)
	p.Must(err)
	defer destination.Close()
	for !cp.Sealed {
		for end := min(cp.Next+2, protocolRows); cp.Next < end; cp.Next++ {
			if err := destination.Write([]record.Value{{Type: record.String, Text: []byte(strconv.Itoa(cp.Next))}}); err != nil {
				return err
			}
		}
		cp.Sealed = cp.Next == protocolRows
		if cp.Sealed {
			err = destination.Seal()
		}
		if err == nil {
			err = b.Commit(ctx)
		}
		if err == nil {
			_, err = destination.Publish(ctx)
		}
		if err != nil {
			return err
		}
	}
	published, err := destination.Publish(ctx)
	if err != nil {
		return err
	}
	var rows int64
	for _, o := range published {
		rows += o.Rows
	}
	cp.Done = true
	if rows != protocolRows {
		p.Errorf("the account has %d rows: %v", rows, published)
	}
	p.Must(sink.Release(table, b.Txn, p.batch)) // with one partition, its end settles the batch
	if err := b.Commit(ctx); err != nil {
		return err
	}
	return destination.Sweep(ctx)
}

func undisturbed(_ int, commit func()) error {
	commit()
	return nil
}

func (p *partition) check(what string) {
	p.Helper()
	p.Until(func() error {
		p.got = append(p.got, p.place.take()...)
		return eachOnce(p.got, protocolRows)
	})
	if len(p.table) > 0 || p.Failed() {
		p.Fatalf("%s: the table holds %q", what, p.table)
	}
}

// The reader takes every file before each commit, so no successor finds what was published.
func TestAnOwnerIsStoppedAtEachCommit(t *testing.T) {
	for name, open := range map[string]func(*harness) (place, string){
		"folder":  func(h *harness) (place, string) { return inFolder(h.T), ", max_file_rows: 3" },
		"parquet": func(h *harness) (place, string) { return inFolder(h.T), ", max_file_rows: 3, format: parquet" },
		"s3":      func(h *harness) (place, string) { return onS3(h.T), ", max_file_rows: 3, compression: gzip" },
		"sftp":    func(h *harness) (place, string) { return onSFTP(h.T), `, max_file_rows: 3, name: "{batch}/{seq}"` },
		"kafka":   func(h *harness) (place, string) { return onOtherCluster(h.T, h.name), "" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			to, settings := open(h)
			p := newPartition(h, to, settings)
			for fault, strike := range map[string]struct {
				do   func(commit func())
				sees error
			}{
				"dies before": {func(func()) {}, errStopped},
				"dies after":  {func(commit func()) { commit() }, errStopped},
				"sleeps through the batch after": {do: func(commit func()) {
					commit()
					testkit.Must(t, p.own(undisturbed))
					p.got = append(p.got, p.place.take()...)
				}},
				"wakes when its successor has died after": {do: func(commit func()) {
					commit()
					_ = p.own(func(int, func()) error { return errStopped }) // it may have had nothing to do
				}},
			} {
				for at, struck := 1, true; struck; at++ {
					p.nextBatch()
					struck = false
					err := p.own(func(n int, commit func()) error {
						if n != at {
							return undisturbed(n, commit)
						}
						struck = true
						strike.do(commit)
						return strike.sees
					})
					if !struck {
						h.Assert(at > 1, "the batch has no commit to strike at")
						testkit.Must(t, err)
					}
					testkit.Must(t, p.own(undisturbed))
					p.check(fmt.Sprint("an owner ", fault, " commit ", at))
					// One who wakes after the end can stage again. Only a lifecycle rule clears that from S3.
					if left := to.leftovers(); len(left) > 0 && !struck && name != "s3" {
						t.Fatalf("%s commit %d leaves %q", fault, at, left)
					}
				}
			}
		})
	}
}

// promise returns a partition whose owner died once it had promised the batch's one file.
func promise(t *testing.T, to *files) *partition {
	p := newPartition(newHarness(t), to, `, name: "rows-{seq}"`)
	p.nextBatch()
	err := p.own(func(_ int, commit func()) error {
		commit()
		if strings.Contains(string(p.committed), `"intent"`) {
			return errStopped
		}
		return nil
	})
	if !errors.Is(err, errStopped) || len(to.names()) > 0 {
		t.Fatalf("got %v, with %v to be seen", err, to.names())
	}
	return p
}

func TestClearedUploadsAreNotTakenForPublished(t *testing.T) {
	for answer, rows := range map[string]int{"resend": protocolRows, "received": 0} {
		to := onS3(t)
		p := promise(t, to)
		for _, upload := range to.leftovers() {
			key, id, _ := strings.Cut(upload, " ")
			testkit.Must(t, to.bucket.AbortMultipartUpload(t.Context(), to.bucket.Bucket, key, id))
		}
		message := fmt.Sprint(p.own(undisturbed))
		testkit.MustContain(t, message, "cannot tell whether out/rows-000001.csv was published")
		to.server.Write(regexp.MustCompile(`\S+\.`+answer).FindString(message), "")
		testkit.Must(t, p.own(undisturbed))
		testkit.Must(t, eachOnce(append(p.got, to.take()...), rows))
		if len(to.leftovers()) > 0 {
			t.Errorf("%q are left", to.leftovers())
		}
	}
}

func TestAnEmptiedHiddenFolderIsNotTakenForPublished(t *testing.T) {
	to := onSFTP(t)
	p := promise(t, to)
	for _, name := range to.leftovers() {
		to.server.Remove(name)
	}
	testkit.MustContain(t, fmt.Sprint(p.own(undisturbed)), "cannot tell whether rows-000001.csv was published")
}

func TestNothingIsOverwritten(t *testing.T) {
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			const taken = "out/rows-000001.csv"
			to := open(t)
			p := promise(t, to)
			to.server.Write(taken, "mine")
			testkit.MustContain(t, fmt.Sprint(p.own(undisturbed)), "rows-000001.csv is there already", "move it away")
			testkit.MustContain(t, to.server.Read(taken), "mine")
			to.server.Remove(taken)
			testkit.Must(t, p.own(undisturbed))
			p.check("after the move")
		})
	}
}

func TestRowsAreNotSkippedAfterARestore(t *testing.T) {
	h := newHarness(t)
	p := newPartition(h, onOtherCluster(t, h.name), "")
	p.batch = 1
	p.nextBatch()
	testkit.Must(t, p.own(undisturbed))
	p.batch = 0
	p.nextBatch()
	testkit.MustContain(t, fmt.Sprint(p.own(undisturbed)), "rows of batch 2", "delete the topic weir-progress."+h.name)
}
