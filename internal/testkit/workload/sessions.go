package workload

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Sessions describes partial records, of which only the Start names the subscriber. A session's
// records are spread over up to three batches in any order, but none is in a later batch than its Stop.
type Sessions struct {
	Seed uint64
	Rows int
}

const (
	sessionFilesPerBatch = 4
	neverStoppedPercent  = 5
	interimSeconds       = 300
)

// partial is record number index of a session.
type partial struct {
	session int32
	index   int8
	stop    bool
}

// Write writes one batch into each folder.
func (s Sessions) Write(batches []string) error {
	r := rand.New(rand.NewPCG(s.Seed, s.Seed))
	for i, partials := range s.deal(r, len(batches)) {
		r.Shuffle(len(partials), func(a, b int) { partials[a], partials[b] = partials[b], partials[a] })
		n := 0
		for some := range slices.Chunk(partials, len(partials)/sessionFilesPerBatch+1) {
			text := []byte("session_id,subscriber,status,ts,duration_s,bytes,charge\n")
			for _, p := range some {
				text = s.appendRow(text, p, r.IntN(200_000))
			}
			path := filepath.Join(batches[i], fmt.Sprintf("sessions-%03d-%d.csv", i, n))
			if err := errors.Join(os.MkdirAll(batches[i], 0o777), os.WriteFile(path, text, 0o666)); err != nil {
				return err
			}
			n++
		}
	}
	return nil
}

func (s Sessions) deal(r *rand.Rand, batches int) [][]partial {
	dealt := make([][]partial, batches)
	for session, left := int32(0), s.Rows; left > 0; session++ {
		records := min(2+r.IntN(7), left)
		first := r.IntN(batches)
		last := min(first+r.IntN(3), batches-1)
		stops := records > 1 && r.IntN(100) >= neverStoppedPercent
		for index := range records {
			p := partial{session, int8(index), stops && index == records-1}
			batch := last
			if !p.stop {
				batch = first + r.IntN(last-first+1)
			}
			dealt[batch] = append(dealt[batch], p)
		}
		left -= records
	}
	return dealt
}

func (s Sessions) appendRow(dst []byte, p partial, charge int) []byte {
	r := Usage{Seed: s.Seed}.random(int(p.session), 0)
	start := r.IntN(86400)
	number := r.IntN(200_000)
	bytesPerSecond := r.IntN(100_000)
	status := "Interim"
	subscriber := ""
	seconds := int(p.index) * interimSeconds
	if p.stop {
		status = "Stop"
	} else if p.index == 0 {
		status, subscriber = "Start", fmt.Sprintf("467%08d", number)
	}
	id := uint64(p.session) * 0x9E3779B97F4A7C15 // an odd multiplier scatters the ids and keeps them distinct
	ts := time.Date(2025, 3, 1, 0, 0, start+seconds, 0, time.UTC).Format(time.RFC3339)
	return fmt.Appendf(dst, "%016x,%s,%s,%s,%d,%d,%d.%04d\n",
		id, subscriber, status, ts, seconds, seconds*bytesPerSecond, charge/10_000, charge%10_000)
}

// SessionsReference reads the batches one record after another, and returns the sessions that they close.
func SessionsReference(batches []string) (Totals, error) {
	type session struct {
		subscriber, latest string
		figures            [4]int64
		stopped            bool
	}
	closed, open := Totals{}, map[string]session{}
	for _, dir := range batches {
		if err := eachRow(dir, "*.csv", func(row []string) error {
			figures, err := parseFigures("1", row[4], row[5], row[6])
			s := open[row[0]]
			s.figures[0]++
			s.figures[1] = max(s.figures[1], figures[1])
			s.figures[3] += figures[3]
			if row[3] >= s.latest { // times in UTC sort as text
				s.latest = strings.Clone(row[3])
				s.figures[2] = figures[2]
			}
			if row[1] != "" {
				s.subscriber = strings.Clone(row[1])
			}
			s.stopped = s.stopped || row[2] == "Stop"
			open[strings.Clone(row[0])] = s
			return err
		}); err != nil {
			return nil, err
		}
		for id, s := range open {
			if s.stopped {
				closed[[2]string{id, s.subscriber}] = s.figures
				delete(open, id)
			}
		}
	}
	return closed, nil
}

// SessionsWorkflow is the workflow file for Sessions. It reads in/ and writes out/.
const SessionsWorkflow = `name: sessions
collect:
  from: in/*.csv
  fields: {ts: timestamp, duration_s: int, bytes: int, charge: decimal}
steps:
  - aggregate:
      by: [session_id]
      time_field: ts
      close: {when: status == "Stop"}
      values:
        subscriber: first(subscriber)
        records: count()
        seconds: max(duration_s)
        bytes: last(bytes)
        charge: sum(charge)
forward:
  to: out
`
