package corrections

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// Each row is asked for by its first column, and by its last, which no record has and so cannot pick any.
func TestTheRecordsAddUpToTheRowInEveryExample(t *testing.T) {
	t.Parallel()
	workflows, _ := filepath.Glob(filepath.Join(rig.Root(), "examples/*/*.yaml"))
	for _, path := range workflows {
		if filepath.Base(path) == "queues.yaml" {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			s := &site{testkit.Embedded(t), time.Now()}
			s.CopyFrom(filepath.Dir(path))
			s.RemoveAll(".weir")
			s.RemoveAll("out")
			s.Write("workflow.yaml", s.Read(filepath.Base(path)))
			s.do(call{})
			s.do(call{Flush: true})

			rows := 0
			for _, m := range s.audit().Batches {
				for _, o := range m.Outputs {
					if !strings.Contains(o.Name, "rejects") {
						rows += s.explainAllOf(o.Name)
					}
				}
			}
			s.Assert(rows > 0, "it has no rows")
		})
	}
}

func (s *site) explainAllOf(file string) int {
	text := s.Read(file)
	header, _, _ := strings.Cut(text, "\n")
	columns, rows := strings.Split(header, ","), s.parse(text)
	for _, column := range []string{columns[0], columns[len(columns)-1]} {
		having := map[string]int{}
		for _, r := range rows {
			having[r[column]]++
		}
		for value, count := range having {
			explained := s.checkExplanations(column + "=" + value)
			s.Assert(explained >= count, "%s has %d rows with %s=%s, and %d are explained", file, count, column, value, explained)
		}
	}
	return len(rows)
}
