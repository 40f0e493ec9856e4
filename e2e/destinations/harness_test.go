package destinations

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	defer servertest.StopServers()
	m.Run()
}

// harness runs the programs on w.yaml, whose input is rows with ids from 0.
type harness struct {
	*testkit.Harness
	name string // of the workflow
	rows int    // in the input so far
}

func newHarness(t *testing.T) *harness {
	return &harness{Harness: testkit.New(t), name: testkit.Name()}
}

func (h *harness) onKafka() *harness {
	h.Harness = h.WithKafka()
	return h
}

// workflow writes one that reads in/, with further lines.
func (h *harness) workflow(partitions int, lines ...string) {
	h.Write("w.yaml", fmt.Sprintf("name: %s\npartition: {max_scale_factor: %d}\n"+
		"collect: {from: in, settle: 0s, fields: {amount: decimal}}\n%s\n",
		h.name, partitions, strings.Join(lines, "\n")))
}

// addRows adds a file of rows whose ids count on.
func (h *harness) addRows(n int) {
	text := []byte("id,region,amount\n")
	for end := h.rows + n; h.rows < end; h.rows++ {
		text = fmt.Appendf(text, "%d,r%d,%d.50\n", h.rows, h.rows%2, h.rows)
	}
	h.Write(fmt.Sprintf("in/%09d.csv", h.rows), string(text))
}

// weir runs a command on the workflow, which must end with that status and print or log the phrases.
func (h *harness) weir(status int, command string, phrases ...string) {
	h.Helper()
	p := h.Start("weir", slices.Insert(strings.Fields(command), 1, "w.yaml")...)
	printed := h.Ends(p, status)
	testkit.MustContain(h, printed+p.Stderr.String(), phrases...)
}

// eachOnce returns an error unless the ids are those of the first n rows.
func eachOnce(ids []string, n int) error { return testkit.EachOnce(ids, 0, n-1) }
