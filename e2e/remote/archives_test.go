package remote

import (
	"fmt"
	"os"
	"testing"

	"example.com/weir/internal/testkit"
)

// archiveOf has 20 members, with ten records each from one on.
func archiveOf(name string, first int) string {
	var members []string
	for i := range 20 {
		members = append(members, fmt.Sprintf("d/%02d.csv", i), ids(first+10*i, first+10*i+9))
	}
	return testkit.Pack(name, append(members, "README", note)...)
}

func TestAnArchiveIsFetchedOnceAndRemovedWhole(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		zip, tar := archiveOf("a.zip", 1), archiveOf("b.tar", 201)
		size := int64(len(zip) + len(tar))
		f.store.Write("in/a.zip", zip)
		f.store.Write("in/b.tar", tar)
		f.store.Write("in/cut.tar", archiveOf("cut.tar", 401)[:8192])
		const from = "in/*.{zip,tar}/**/*.csv"
		f.collect(from)
		f.collects(counts{Files: 40, RejectedFiles: 1, Read: 400})
		f.Assert(f.proxy.Passed() < size*3/2, "%d bytes were fetched, of %d", f.proxy.Passed(), size)

		// A file's time vouches for it only once that is some seconds ago.
		f.Until(func() error {
			f.proxy.CutIf(nil)
			f.collects(counts{RejectedFiles: 1})
			return testkit.Expect(f.proxy.Passed() < size/4, "an idle run fetches %d bytes", f.proxy.Passed())
		})

		f.store.Write("in/c.tar", archiveOf("c.tar", 211))
		f.collect(from, fmt.Sprintf("after: {move: %q}", f.store.URL("done")))
		f.collects(counts{Files: 1, DuplicateFiles: 19, RejectedFiles: 1, Read: 10})
		f.holds("in/cut.tar", "done/a.zip", "done/b.tar", "done/c.tar")
		f.Must(f.hasIDs(410))
		found, _ := f.weir(0, "find", "workflow.yaml", "id=410")
		testkit.MustContain(f, found, "in/c.tar/d/19.csv:11")

		// A large zip of one file is told by the list at its end, and keeps its name.
		large := testkit.Pack("a.zip", "a.csv", ids(411, 4000))
		f.store.Write("large.zip", large)
		f.collect("large.zip")
		f.proxy.CutIf(nil)
		f.collects(counts{Files: 1, Read: 3590})
		f.Assert(f.proxy.Passed() < int64(len(large))*3/2, "%d bytes were fetched, of %d", f.proxy.Passed(), len(large))
		audit, _ := f.weir(0, "audit", "workflow.yaml")
		testkit.MustContain(f, audit, "/large.zip ")
	})
}

func TestAHalfReadMemberWaitsForItsArchiveOrIsGivenUp(t *testing.T) {
	t.Parallel()
	f := fromFolder(t, embedded)
	archive := testkit.Pack("a.tgz", "1.csv", ids(1, threeBlocks), "2.csv", ids(threeBlocks+1, threeBlocks+1))
	f.store.Write("in/a.tgz", archive)
	f.collect("in", "after: delete")
	f.stopMidway()

	f.store.Remove("in/a.tgz")
	_, log := f.weir(1, "run", "workflow.yaml")
	testkit.MustContain(f, log, "in/a.tgz/1.csv", "put it back")
	_, log = f.weir(0, "run", "workflow.yaml", "--give-up", f.store.URL("in/a.tgz"))
	testkit.MustContain(f, log, "gave up the rest", "left a file for the next batch")
	f.Assert(len(f.Rows("out")) < threeBlocks, "nothing was given up")

	f.store.Write("in/a.tgz", archive)
	f.weir(0, "run", "workflow.yaml")
	f.Must(f.hasIDs(threeBlocks + 1))
	f.holds()
}

// A tar that is added to has its end in place each time, so only its writer shows that more will come.
func TestAnArchiveWaitsForItsWriter(t *testing.T) {
	t.Parallel()
	f := fromFolder(t, embedded)
	f.store.Write("in/a.tar", testkit.Pack("a.tar", "1.csv", ids(1, 2)))
	writer, err := os.OpenFile(f.store.URL("in/a.tar"), os.O_WRONLY, 0)
	f.Must(err)
	f.collect("in", "after: delete")
	f.collects(counts{})
	f.Must(writer.Close())
	f.collects(counts{Files: 1, Read: 2})
	f.holds()
}
