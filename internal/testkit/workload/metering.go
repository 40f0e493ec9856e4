package workload

import (
	"bufio"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// Metering describes input for examples/metering: events from January to March 2026, in files that
// overlap by less than the example's grace. The same description always gives the same bytes.
type Metering struct {
	Events, Files, Customers int
}

var meteringStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	meteringSeconds = 90 * 86400
	mostSecondsLate = 12 * 3600
)

// MeteringBranches are the example's folders in out/.
var MeteringBranches = []string{"tokens", "requests", "users", "storage", "alerts"}

//go:embed metering.sql
var meteringSQL string

// MeteringSQL returns a script for DuckDB, which reads in/ and customers.csv. Each row of its results is one of
// the Rows that the example must write, if it takes that many files in each batch and then closes March.
func MeteringSQL(filesPerBatch int) string {
	return fmt.Sprintf("SET VARIABLE files_per_batch = %d;\n%s", filesPerBatch, meteringSQL)
}

// WriteCustomers writes a customers.csv in which every third customer changes plan.
func (m Metering) WriteCustomers(dir string) error {
	text := []byte("customer,since,plan\n")
	plans := [...]string{"starter", "growth"}
	for i := range m.Customers {
		text = fmt.Appendf(text, "c%05d,2025-06-01,%s\n", i, plans[i%2])
		if i%3 == 0 {
			since := meteringStart.AddDate(0, 0, i%90).Format(time.DateOnly)
			text = fmt.Appendf(text, "c%05d,%s,%s\n", i, since, plans[1-i%2])
		}
	}
	return os.WriteFile(filepath.Join(dir, "customers.csv"), text, 0o666)
}

// WriteFile writes file number n, from 0, in one step. Its duplicates repeat any earlier event.
func (m Metering) WriteFile(dir string, n int) error {
	path := filepath.Join(dir, fmt.Sprintf("events-%05d.jsonl", n))
	return writeInOneStep(path, func(w *bufio.Writer) error {
		random := rand.New(rand.NewPCG(uint64(n), 1))
		for i := n * m.Events / m.Files; i < (n+1)*m.Events/m.Files; i++ {
			m.writeEvent(w, i)
			if random.IntN(100) < duplicatePercent {
				m.writeEvent(w, random.IntN(i+1))
			}
		}
		return nil
	})
}

// writeEvent writes the event with a number, which is its id. Low customers have many events, and high ones few.
func (m Metering) writeEvent(w *bufio.Writer, i int) {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	seconds := max(0, i*meteringSeconds/m.Events-random.IntN(mostSecondsLate))
	at := meteringStart.Add(time.Duration(seconds) * time.Second).Format(time.RFC3339)
	customer := random.IntN(1 + random.IntN(1+random.IntN(m.Customers)))
	fmt.Fprintf(w, `{"id":"%d","source":"eu","time":"%s","subject":"c%05d",`, i, at, customer)
	if random.IntN(20) == 0 {
		tenths := max(0, random.IntN(5000)-500)
		fmt.Fprintf(w, `"type":"storage","data":{"gb":%d.%d}}`+"\n", tenths/10, tenths%10)
		return
	}
	fmt.Fprintf(w, `"type":"completion","data":{"user":"u%d","model":"%s","tokens":%d}}`+"\n",
		random.IntN(1+customer%25), [...]string{"large", "small"}[random.IntN(2)], random.IntN(40_000))
}
