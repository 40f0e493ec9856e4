package upgrade

import (
	"testing"

	"example.com/weir/internal/cli/backup"
	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

func TestHistoryBeginsAtTheUpgrade(t *testing.T) {
	s := newStory(t, workflow.Kafka{}, secondHour)
	_, err := backup.Restore(t.Context(), "testdata/formats-1/data.zip", s.Path(".weir"))
	s.Must(err)
	w := s.load("calls")
	s.Write("in/3.csv", thirdFile)
	s.run("calls", workflow.Batches{})

	_, err = w.BackOut(t.Context(), s.options, workflow.BackOut{Files: []string{"1.csv"}})
	s.Assert(err != nil, "a file of the release was backed out")
	testkit.MustContain(t, err.Error(), "in/1.csv was collected in batch 1, and history begins with batch 3")

	// The session has two records of the release, which nothing can name.
	var added []string
	_, err = w.Explain(t.Context(), s.options, func(e workflow.Explanation) error {
		for _, r := range e.Records {
			added = append(added, r.File+r.Note+" "+r.Added[len(r.Added)-1].Text)
		}
		return nil
	}, "session=s1")
	s.Must(err)
	s.equal("behind the session", added, "[records from before history begins 0.30 in/3.csv 0.05]")

	// The sessions and the dedup keys of the release are then as they were.
	difference, err := w.BackOut(t.Context(), s.options, workflow.BackOut{Files: []string{"3.csv"}})
	s.Must(err)
	s.equal("open", []workflow.Amount{difference.Totals[0].OpenBefore, difference.Totals[0].OpenAfter}, "[8.35 8.3]")
	s.equal("taken back", s.Rows("out/sessions/_corrections"), "[s1,Start,2026-03-01T10:20:00Z,3,3,9,0.35,-1]")
	s.Write("in/4.csv", thirdFile+"i,s3,Stop,2026-03-01T11:05:00Z,1,0,\n")
	s.equal("duplicates", s.run("calls", workflow.Batches{}).Duplicates, 2)
}

func TestStoredHistoryCanBeRunAgain(t *testing.T) {
	s := newStory(t, workflow.Kafka{}, secondHour)
	_, err := backup.Restore(t.Context(), "testdata/formats-2/data.zip", s.Path(".weir"))
	s.Must(err)
	s.Write("in/2.csv", secondFile)
	difference, err := s.load("calls").BackOut(t.Context(), s.options, workflow.BackOut{Files: []string{"2.csv"}})
	s.Must(err)
	s.equal("open", []workflow.Amount{difference.Totals[0].OpenBefore, difference.Totals[0].OpenAfter}, "[8.3 3.3]")
}
