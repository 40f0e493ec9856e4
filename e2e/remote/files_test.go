package remote

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/workflow"
)

type counts = workflow.Summary

func TestEachFileIsCollectedOnce(t *testing.T) {
	fromAnywhere.eachOnBoth(t, func(f *feed) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(ids(5, 6)))
		f.Must(errors.Join(err, w.Close()))
		f.store.Write("in/a.csv", ids(1, 2))
		f.store.Write("in/2026/12/a b+c%20é&#?.csv", ids(3, 4))
		f.store.Write("in/2026/c.csv.gz", packed.String())
		f.store.Write("in/cut.csv.gz", packed.String()[:packed.Len()-4])
		for _, name := range []string{"in/.a.csv", "in/a.csv.PART", "in/~$a.csv", "in/.sync/a.csv", "in/up.tmp/a.csv", "in/a.txt", "inner/a.csv"} {
			f.store.Write(name, ids(900, 901))
		}
		f.collect("in/**/*.csv*")
		f.collects(counts{Files: 3, RejectedFiles: 1, Read: 6})

		f.store.Remove("in/cut.csv.gz")
		f.store.Write("in/copy.csv", ids(5, 6))
		f.store.Write("in/a.csv", ids(1, 2)+moreIDs(7, 9))
		f.store.Write("in/2026/12/a b+c%20é&#?.csv", ids(10, 11))
		f.collects(counts{Files: 1, DuplicateFiles: 1, RejectedFiles: 1, Read: 3})
		f.Must(f.hasIDs(9))

		f.collect("in/**/*.csv*", "changed: new")
		f.collects(counts{Files: 1, Read: 2})
		f.collects(counts{})
		f.Must(f.hasIDs(11))
	})
}

func TestWhatAnAddressNames(t *testing.T) {
	fromAnywhere.each(t, func(f *feed) {
		f.store.Write("one.csv", ids(1, 1))
		f.store.Write("one.csv.old", ids(900, 900))
		f.store.Write("in/a.csv", ids(2, 2))
		f.store.Write("in/sub/b.csv", ids(3, 3))
		f.store.Write("in/sum/c.csv", ids(4, 4))
		f.store.Write("index.csv", ids(5, 5))
		for i, path := range []string{"one.csv", "in", "in/sub/", "in/su[l-z]/{c,d}.csv", "in*.csv"} {
			f.collect(path)
			f.collects(counts{Files: 1, Read: 1})
			f.Must(f.hasIDs(i + 1))
		}
	})
}

func TestAfterMovesAndDeletesOnlyWhatIsCollected(t *testing.T) {
	fromAnywhere.each(t, func(f *feed) {
		f.store.Write("in/sub/a.csv", ids(1, 2))
		f.store.Write("in/bad.csv", "other\n1\n")
		f.collect("in/**", fmt.Sprintf("after: {move: %q}", f.store.URL("in/done")))
		f.collects(counts{Files: 1, RejectedFiles: 1, Read: 2})
		f.store.Write("in/sub/a.csv", ids(3, 5))
		f.collects(counts{Files: 1, RejectedFiles: 1, Read: 3})
		f.holds("in/bad.csv", "in/done/sub/a.csv", "in/done/sub/a-2.csv")
		testkit.MustContain(f, f.store.Read("in/done/sub/a.csv")+f.store.Read("in/done/sub/a-2.csv"), ids(1, 2)+ids(3, 5))

		f.store.Write("in/b.csv", ids(6, 6))
		f.store.Write("in/copy.csv", ids(1, 2))
		f.collect("in", "after: delete")
		f.collects(counts{Files: 1, DuplicateFiles: 1, RejectedFiles: 1, Read: 1})
		f.holds("in/bad.csv", "in/done/sub/a.csv", "in/done/sub/a-2.csv")
		f.Must(f.hasIDs(6))
	})
}

func TestAFileWaitsForItsMarker(t *testing.T) {
	fromAnywhere.each(t, func(f *feed) {
		f.store.Write("in/a.1.csv", ids(1, 1))
		f.store.Write("in/b.csv", ids(2, 2)[:9])
		f.store.Write("in/a.1.ok", "")
		f.collect("in", `marker: "{stem}.ok"`, "after: delete")
		_, log := f.weir(0, "run", "workflow.yaml")
		testkit.MustContain(f, log, "in/b.ok is missing")
		f.holds("in/b.csv")

		f.store.Write("in/b.ok", "")
		time.Sleep(1100 * time.Millisecond) // servers keep whole seconds
		f.store.Write("in/b.csv", ids(2, 3))
		_, log = f.weir(0, "run", "workflow.yaml")
		testkit.MustContain(f, log, "in/b.ok is older than")
		f.store.Write("in/b.ok", "")
		f.collects(counts{Files: 1, Read: 2})
		f.holds()

		f.store.Write("in/c.csv", ids(4, 4))
		f.store.Write("in/bad.csv", "other\n1\n")
		f.store.Write("in/_SUCCESS", "")
		f.collect("in", "marker: _SUCCESS", fmt.Sprintf("after: {move: %q}", f.store.URL("done")))
		f.collects(counts{Files: 1, RejectedFiles: 1, Read: 1})
		f.holds("done/c.csv", "in/bad.csv", "in/_SUCCESS")
		f.Must(f.hasIDs(4))
	})
}

// The writer stops in the middle of a line each time, and dates the file long ago.
func TestAFileThatIsBeingWrittenIsLeftToSettle(t *testing.T) {
	feeds{"folder": fromFolder, "sftp": fromSFTP}.each(t, func(f *feed) {
		f.store.Write("in/a.csv", ids(1, 1))
		f.collect("in", "settle: 1500ms", "poll: 0s", "after: delete")
		in := f.store.(interface{ Path(string) string }).Path("in")
		writeSlowly := func(name, text string) {
			file, err := os.Create(filepath.Join(in, name))
			f.Must(err)
			for ; text != ""; text = text[min(79, len(text)):] {
				_, err = file.WriteString(text[:min(79, len(text))])
				f.Must(errors.Join(err, os.Chtimes(file.Name(), time.Unix(1e9, 0), time.Unix(1e9, 0))))
				time.Sleep(100 * time.Millisecond)
			}
			f.Must(file.Close())
		}
		once := f.Start("weir", "run", "workflow.yaml")
		writeSlowly("b.csv", ids(2, 7))
		f.Ends(once, 0)

		watcher := f.Start("weir", "run", "workflow.yaml", "--watch")
		writeSlowly("c.csv", ids(8, 13))
		f.Until(func() error { return f.hasIDs(13) })
		f.Stop(watcher)
		if log := once.Stderr.String() + watcher.Stderr.String(); strings.Contains(log, "rejected") {
			f.Error(log)
		}
	})
}

func TestS3ListingOfSeveralPages(t *testing.T) {
	t.Parallel()
	const files = 1100 // a page has 1,000
	f := fromS3(t, embedded)
	for id := 1; id <= files; id++ {
		f.store.Write(fmt.Sprintf("in/%d.csv", id), ids(id, id))
	}
	f.collect("in")
	f.collects(counts{Files: files, Read: files})
	testkit.Must(t, f.hasIDs(files))
}

func TestAnUnchangedFileIsNotFetchedAgain(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		text := ids(1, 3_000)
		f.store.Write("in/a.csv", text)
		time.Sleep(2100 * time.Millisecond) // until a time stamp vouches for it
		f.collect("in")
		for _, want := range []counts{{Files: 1, Read: 3_000}, {}} {
			f.proxy.CutIf(nil)
			f.collects(want)
			if fetches := f.proxy.Passed() / int64(len(text)); fetches != want.Files {
				f.Errorf("fetched %d times, want %d", fetches, want.Files)
			}
		}
	})
}

// The role's credentials come from a stand-in on loopback, which the environment names.
func TestInstanceCredentialsAreLookedUpOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	f := fromS3(t, embedded)
	var asked atomic.Int64
	role := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2999-01-01T00:00:00Z"}`, servertest.S3AccessKey, servertest.S3SecretKey)
	}))
	defer role.Close()
	f.Env = []string{
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + role.URL, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
		"AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN=", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=",
	}
	f.store.Write("a.csv", ids(1, 1))
	f.yaml = strings.Replace(f.yaml, servertest.S3SecretKey, wrongSecret, 1)
	f.collect("")
	plan, _ := f.weir(0, "check", "workflow.yaml")
	_, log := f.weir(1, "run", "workflow.yaml")
	refused(t, "a wrong key", errors.New(plan+log), "check s3.secret_key")
	if asked.Load() != 0 {
		t.Error("the role was asked")
	}
	endpoint, _, _ := strings.Cut(f.yaml, "access_key")
	f.yaml = endpoint + "credentials: instance}"
	f.collect("")
	f.collects(counts{Files: 1, Read: 1})
}

func TestOutputIsNotTakenForInput(t *testing.T) {
	fromAnywhere.each(t, func(f *feed) {
		f.store.Write("in/a.csv", ids(1, 2))
		f.Write("workflow.yaml", fmt.Sprintf("name: w\npartition: {max_scale_factor: 1}\ncollect:\n  from: %q\n"+
			"  fields: {id: int}\n  %s\n"+
			"forward:\n  to: %q\n  columns: [id]\n  %[2]s\n", f.store.URL("in/**"), f.yaml, f.store.URL("in/out/")))
		f.collects(counts{Files: 1, Read: 2})
		f.collects(counts{})
	})
}

func TestFromCanBeAList(t *testing.T) {
	fromAnywhere.each(t, func(f *feed) {
		f.store.Write("east/a.csv", ids(1, 2))
		f.store.Write("north/a.csv", ids(900, 900))
		f.store.Write("west/a.csv", ids(3, 4))
		f.collect("east")
		f.Write("workflow.yaml", strings.Replace(f.Read("workflow.yaml"), fmt.Sprintf("%q", f.store.URL("east")),
			fmt.Sprintf("[%q, %q, %q]", f.store.URL("east"), f.store.URL("west/*.csv"), f.store.URL("*st/a.*")), 1))
		f.collects(counts{Files: 2, Read: 4})
		f.Must(f.hasIDs(4))
	})
}
