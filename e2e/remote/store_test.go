package remote

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/workflow"
)

// store is a place for input files.
type store interface {
	URL(path string) string
	Write(name, text string)
	Read(name string) string
	Remove(name string)
	Names() []string
}

// localStore is a folder on this machine.
type localStore struct{ *testkit.Folder }

func (l localStore) URL(path string) string { return l.Dir + "/" + path }

// feed is a harness whose workflow passes the records of a store through to the folder out.
type feed struct {
	*harness
	store store
	proxy *servertest.Proxy // that Weir reaches the server through; nil for a folder
	yaml  string
}

func fromS3(t *testing.T, log func(*testing.T) *harness) *feed {
	bucket := servertest.S3(t)
	proxy := servertest.NewProxy(t, bucket.Settings.Endpoint.Host)
	return &feed{log(t), bucket, proxy, strings.Replace(bucket.YAML(), bucket.Settings.Endpoint.Host, proxy.Address, 1)}
}

func fromSFTP(t *testing.T, log func(*testing.T) *harness) *feed {
	folder := servertest.SFTP(t)
	proxy := servertest.NewProxy(t, folder.Settings.Address)
	folder.Settings.Address = proxy.Address
	return &feed{log(t), folder, proxy, folder.YAML()}
}

func fromFolder(t *testing.T, log func(*testing.T) *harness) *feed {
	return &feed{harness: log(t), store: localStore{testkit.NewFolder(t)}}
}

type feeds map[string]func(*testing.T, func(*testing.T) *harness) *feed

var (
	fromServers  = feeds{"s3": fromS3, "sftp": fromSFTP}
	fromAnywhere = feeds{"s3": fromS3, "sftp": fromSFTP, "folder": fromFolder}
)

// each runs a test on every kind of store, embedded.
func (kinds feeds) each(t *testing.T, test func(*feed)) {
	t.Parallel()
	kinds.on(t, embedded, test)
}

// eachOnBoth runs it over Kafka too.
func (kinds feeds) eachOnBoth(t *testing.T, test func(*feed)) {
	t.Parallel()
	for name, log := range logs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kinds.on(t, log, test)
		})
	}
}

func (kinds feeds) on(t *testing.T, log func(*testing.T) *harness, test func(*feed)) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(kind(t, log))
		})
	}
}

// collect writes the workflow, with further keys for collect. Unless they say so, no file waits to settle.
func (f *feed) collect(path string, keys ...string) {
	if !strings.Contains(fmt.Sprint(keys), "settle:") {
		keys = append(keys, "settle: 0s")
	}
	f.collectFrom(f.store.URL(path), append(keys, f.yaml)...)
}

func (h *harness) collectFrom(from string, keys ...string) {
	h.Write("workflow.yaml", fmt.Sprintf("name: w\npartition: {max_scale_factor: 2}\n"+
		"forward: {to: out, columns: [id]}\n"+
		"collect:\n  from: %q\n  fields: {id: int}\n  %s\n", from, strings.Join(keys, "\n  ")))
}

// note makes a record about 330 bytes, so that few fill a block.
var note = strings.Repeat("some text.", 32)

// ids returns a file of the records from first to last.
func ids(first, last int) string { return "id,note\n" + moreIDs(first, last) }

func moreIDs(first, last int) string {
	var text strings.Builder
	for id := first; id <= last; id++ {
		fmt.Fprintf(&text, "%d,%s\n", id, note)
	}
	return text.String()
}

// hasIDs returns an error unless the output is each of the records from 1 to last, once.
func (h *harness) hasIDs(last int) error { return testkit.EachOnce(h.Rows("out"), 1, last) }

// collects checks the files and records of a run, and the exit status that follows from them.
func (h *harness) collects(want workflow.Summary, flags ...string) {
	h.Helper()
	status := 0
	if want.Rejected+want.RejectedFiles > 0 {
		status = 3
	}
	want.Accepted, want.Written = want.Read-want.Rejected, want.Read-want.Rejected
	if got := h.run(status, flags...); fmt.Sprint(got) != fmt.Sprint(want) {
		h.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func (f *feed) holds(names ...string) {
	f.Helper()
	if got := slices.Sorted(slices.Values(f.store.Names())); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		f.Fatalf("the store holds %q, want %q", got, names)
	}
}
