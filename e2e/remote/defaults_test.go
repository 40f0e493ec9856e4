package remote

import (
	"os"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
)

func TestAMisspeltPrefixIsAnErrorAndAnEmptiedOneIsNot(t *testing.T) {
	t.Parallel()
	f := fromS3(t, embedded)
	f.store.Write("usage/a.csv", ids(1, 2))
	for _, misspelt := range []string{"usgae", "usgae/*.csv"} {
		f.collect(misspelt)
		_, log := f.weir(1, "run", "workflow.yaml")
		testkit.MustContain(f, log, "no object starts with", "usgae/", "correct the path")
	}
	f.collect("usage/*.jsonl")
	f.collects(counts{})
	f.collect("usage/*.csv", "after: delete")
	f.collects(counts{Files: 1, Read: 2})
	f.holds()
	f.collects(counts{})
}

// A client that keeps a file's time can replace it with no trace in what SFTP tells.
func TestAfterKeepsAFileThatWasReplacedByOneOfTheSameSizeAndTime(t *testing.T) {
	t.Parallel()
	f := fromSFTP(t, embedded)
	upload := func(text string) {
		f.store.Write("in/a.csv", text)
		f.Must(os.Chtimes(f.store.(interface{ Path(string) string }).Path("in/a.csv"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	upload(ids(1, 2))
	f.collect("in", "changed: new")
	f.collects(counts{Files: 1, Read: 2})
	upload(ids(3, 4))
	f.collect("in", "changed: new", "after: delete")
	f.collects(counts{})
	f.holds("in/a.csv")
	f.collects(counts{Files: 1, Read: 2})
	f.holds()
	f.Must(f.hasIDs(4))
}

func TestASingleRunWaitsForAnUploadUnderItsFinalName(t *testing.T) {
	t.Parallel()
	f := fromSFTP(t, embedded)
	text := ids(1, 2)
	f.store.Write("in/a.csv", text[:len(ids(1, 1))+1])
	f.collectFrom(f.store.URL("in"), "after: delete", f.yaml)
	run := f.Start("weir", "run", "workflow.yaml")
	f.AwaitLog(run, "waiting for new files to settle")
	f.store.Write("in/a.csv", text)
	f.Ends(run, 0)
	f.holds("in/a.csv")
	f.Must(f.hasIDs(0))
	f.collect("in")
	f.collects(counts{Files: 1, Read: 2})
}
