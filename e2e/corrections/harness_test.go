package corrections

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// call is one thing asked of a workflow. The test's own program can make it in another process, which can be killed.
type call struct {
	Dir     string
	Brokers []string
	Prefix  string
	Clock   time.Time

	Flush   bool
	BackOut *workflow.BackOut
	Rerun   *workflow.Rerun
}

const callVariable = "CORRECTIONS_CALL"

func TestMain(m *testing.M) {
	text := os.Getenv(callVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	var c call
	err := json.Unmarshal([]byte(text), &c)
	if err == nil {
		_, err = c.make(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (c call) options() workflow.Options {
	return workflow.Options{
		Kafka:  workflow.Kafka{Brokers: c.Brokers, TopicPrefix: c.Prefix},
		Logger: zap.NewNop(), Now: func() time.Time { return c.Clock },
	}
}

func (c call) make(ctx context.Context) (*workflow.Difference, error) {
	w, err := workflow.Load(c.Dir + "/workflow.yaml")
	switch {
	case err != nil:
	case c.BackOut != nil:
		return w.BackOut(ctx, c.options(), *c.BackOut)
	case c.Rerun != nil:
		return w.Rerun(ctx, c.options(), *c.Rerun)
	case c.Flush:
		_, err = w.Flush(ctx, c.options())
	default:
		_, err = w.Run(ctx, c.options(), workflow.Batches{})
	}
	return nil, err
}

// site is a workflow in a folder, with a clock that stands still until it is moved.
type site struct {
	*testkit.Harness
	clock time.Time
}

var firstDay = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newSite(h *testkit.Harness) *site { return &site{h, firstDay} }

func (s *site) fill(c call) call {
	c.Dir, c.Brokers, c.Prefix, c.Clock = s.Dir, s.Cluster.Brokers, s.Cluster.Prefix, s.clock
	return c
}

func (s *site) options() workflow.Options { return s.fill(call{}).options() }

func (s *site) load() *workflow.Workflow {
	s.Helper()
	w, err := workflow.Load(s.Path("workflow.yaml"))
	s.Must(err)
	return w
}

func (s *site) do(c call) *workflow.Difference {
	s.Helper()
	difference, err := s.fill(c).make(s.Context())
	s.Must(err)
	return difference
}

// crash makes a call in another process, and kills that after a while unless it has ended.
func (s *site) crash(c call, after time.Duration) (killed bool) {
	text, err := json.Marshal(s.fill(c))
	s.Must(err)
	self, err := os.Executable()
	s.Must(err)
	s.Env = []string{callVariable + "=" + string(text)}
	p := s.StartAt(self)
	s.Env = nil
	select {
	case <-p.Done():
		s.Ends(p, 0)
		return false
	case <-time.After(after):
		p.Kill()
		<-p.Done()
		return true
	}
}

func (s *site) audit() *workflow.Audit {
	s.Helper()
	audit, err := s.load().Audit(s.Context(), s.options(), 0)
	s.Must(err)
	return audit
}

// row is a row by its columns. Empty values are left out, so that one from before an edit compares with one after.
type row map[string]string

func (r row) String() string { return fmt.Sprint(map[string]string(r)) }

func (s *site) parse(text string) (rows []row) {
	s.Helper()
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	s.Must(err)
	for _, line := range lines[min(1, len(lines)):] {
		r := row{}
		for i, value := range line {
			if value != "" {
				r[lines[0][i]] = value
			}
		}
		rows = append(rows, r)
	}
	return rows
}

// truth returns a folder's ordinary rows plus its signed rows, as a reader would add them up, batch by batch.
func (s *site) truth(folder string) (rows []row) {
	s.Helper()
	for _, path := range s.Glob(folder + "/*.csv") {
		rows = append(rows, s.parse(s.Read(path))...)
	}
	for _, path := range s.Glob(folder + "/_corrections/*.csv") {
		var added []row
		for _, signed := range s.parse(s.Read(path)) {
			sign, err := strconv.Atoi(signed["sign"])
			s.Must(err)
			delete(signed, "sign")
			isIt := func(r row) bool { return r.String() == signed.String() }
			at := slices.IndexFunc(rows, isIt)
			if sign == 1 {
				added = append(added, signed)
				continue
			}
			s.Assert(sign == -1 && at >= 0, "%s takes back %v, which is not there", path, signed)
			s.Assert(added == nil, "%s takes a row back after it has added one", path)
			rows = slices.Delete(rows, at, at+1)
		}
		rows = append(rows, added...)
	}
	return rows
}

func (s *site) export(output string) []row {
	s.Helper()
	var text bytes.Buffer
	_, err := s.load().Export(s.Context(), s.options(), output, &text)
	s.Must(err)
	return s.parse(text.String())
}

func lines(rows []row) (all []string) {
	for _, r := range rows {
		all = append(all, r.String())
	}
	return all
}
