package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// rows returns the lines of the files in a folder, sorted, without CSV headers.
func (s *site) rows(folder string) (rows []string) {
	s.Helper()
	paths, err := filepath.Glob(s.path(folder + "/[^.]*"))
	s.must(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		s.must(err)
		lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
		if filepath.Ext(path) == ".csv" {
			lines = lines[1:]
		}
		rows = append(rows, lines...)
	}
	slices.Sort(rows)
	return rows
}

func (s *site) checkRows(folder string, want ...string) {
	s.Helper()
	equal(s, folder, strings.Join(s.rows(folder), "\n"), strings.Join(want, "\n"))
}

const radiusWorkflow = `name: radius
partition: {max_scale_factor: 4}
collect:
  from: in
  settle: 0s
  fields:
    status: {from: Acct-Status-Type}
    session: {from: Acct-Session-Id}
    ts: {type: timestamp, from: Event-Timestamp, layout: unix}
    seconds: {type: int, from: Acct-Session-Time}
    in_octets: {type: int, from: Acct-Input-Octets}
    in_giga: {type: int, from: Acct-Input-Gigawords}
    out_octets: {type: int, from: Acct-Output-Octets}
    out_giga: {type: int, from: Acct-Output-Gigawords}
steps:
  - dedup: {fields: [status, ts, seconds]}
  - map:
      up: in_octets + in_giga * 4294967296
      down: out_octets + out_giga * 4294967296
  - aggregate:
      by: [session]
      time_field: ts
      %s
      close: {when: status == "Stop", grace: %s}
      values: {seconds: %[3]s(seconds), up: %[3]s(up), down: %[3]s(down)}
forward: {to: out}
`

const radiusRecords, radiusRepeats = 395, 100

var radiusSessions = []string{
	"19D5CB93E3909CFB,2148,5682070141,185398696", "7CC4627F0DAC536E,1773,147699750,5682218308",
}

// radiusFiles returns the public accounting records, shuffled, with repeats, as ten files.
func radiusFiles(s *site) (files []string) {
	text, err := os.ReadFile(filepath.Join(testkit.PublicData(s, "radius-wba"), "accounting.csv"))
	s.must(err)
	lines := slices.Collect(strings.Lines(string(text)))
	random := rand.New(rand.NewPCG(1, 0))
	header, records := lines[0], lines[1:]
	for range radiusRepeats {
		records = append(records, records[random.IntN(len(records))])
	}
	random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
	for chunk := range slices.Chunk(records, 50) {
		files = append(files, header+strings.Join(chunk, ""))
	}
	return files
}

func (s *site) writeFiles(first int, files []string) {
	for i, text := range files {
		s.write(fmt.Sprintf("in/%02d.csv", first+i), text)
	}
}

// addUpWindows turns rows of 10-minute windows into one row for each session.
func addUpWindows(s *site) (rows []string) {
	sums := map[string][3]int64{}
	for _, row := range s.rows("out") {
		cells := strings.Split(row, ",")
		start, err := time.Parse(time.RFC3339, cells[1])
		s.must(err)
		equal(s, "the window", cells[2], start.Truncate(10*time.Minute).Add(10*time.Minute).Format(time.RFC3339))
		sum := sums[cells[0]]
		for i, cell := range cells[3:] {
			n, err := strconv.ParseInt(cell, 10, 64)
			s.must(err)
			sum[i] += n
		}
		sums[cells[0]] = sum
	}
	for session, sum := range sums {
		rows = append(rows, fmt.Sprintf("%s,%d,%d,%d", session, sum[0], sum[1], sum[2]))
	}
	return slices.Sorted(slices.Values(rows))
}

func TestRadiusSessionsInOneBatch(t *testing.T) {
	onBoth(t, func(s *site) {
		s.writeFiles(0, radiusFiles(s))
		s.write(workflowFile, fmt.Sprintf(radiusWorkflow, "", "0s", "last"))
		equal(s, "summary", s.run(), workflow.Summary{
			Files:      10,
			Read:       radiusRecords + radiusRepeats,
			Duplicates: radiusRepeats,
			Accepted:   radiusRecords,
			Written:    2,
		})
		s.checkRows("out", radiusSessions...)
	})
}

// The sessions are 13 days apart, so that is how late a shuffled record can be.
const radiusGrace = "14d"

func TestRadiusWindowsAddUpToTheSessions(t *testing.T) {
	onBoth(t, func(s *site) {
		files := radiusFiles(s)
		s.write(workflowFile, fmt.Sprintf(radiusWorkflow, "window: 10m", radiusGrace, "delta"))
		s.writeFiles(0, files[:5])
		equal(s, "rows before the flush", s.run().Written, 0)
		s.writeFiles(5, files[5:])
		equal(s, "windows", s.run("--flush").Written, 8)
		equal(s, "sums", strings.Join(addUpWindows(s), " "), strings.Join(radiusSessions, " "))
	})
}

func TestRadiusSessionsSurviveAKilledWorker(t *testing.T) {
	s := onKafka(t)
	files := radiusFiles(s)
	s.write(workflowFile, fmt.Sprintf(radiusWorkflow, "", radiusGrace, "last"))
	// Only one worker is slow, so that the batch waits for it.
	slow := s.worker("slow", "--max-rate", "20", "--commit-interval", "5ms")
	other := s.worker("other")
	s.untilEven(4, slow, other)
	s.writeFiles(0, files[:1])
	equal(s, "open sessions", s.collect("--wait").OpenSessions, 2)

	s.writeFiles(1, files[1:])
	s.collect("--flush")
	s.must(expect(slow.Kill(), "the worker had ended"))
	s.must(expect(len(s.rows("out")) < 2, "the batch ended before the kill"))
	equal(s, "open sessions", s.collect("--wait").OpenSessions, 0)
	s.checkRows("out", radiusSessions...)
}

const timeoutWorkflow = `name: timeouts
partition: {max_scale_factor: 2}
collect: {from: in, settle: 0s, fields: {bytes: int}}
steps:
  - aggregate:
      by: [session]
      close: {when: status == "Stop", timeout: 2s}
      values: {records: count(), bytes: last(bytes), why: close_reason()}
forward: {to: out}
`

func (s *site) untilRows(want ...string) {
	s.Helper()
	s.until(func() error { return expect(slices.Equal(s.rows("out"), want), "the rows are %q", s.rows("out")) })
}

func TestWatcherTimesOutSessionsWithNoInput(t *testing.T) {
	s := embedded(t)
	s.write(workflowFile, timeoutWorkflow)
	s.write("in/1.csv", "session,status,bytes\na,Start,0\na,Interim,5\nb,Stop,7\n")
	s.start("weir", "run", workflowFile, "--watch")
	s.untilRows("a,2,5,timeout", "b,1,7,when")
}

func TestWorkerTimesOutSessionsWithNoCollector(t *testing.T) {
	s := onKafka(t)
	s.write(workflowFile, timeoutWorkflow)
	s.write("in/1.csv", "session,status,bytes\na,Start,0\na,Interim,5\nb,Stop,7\n")
	s.worker("w")
	s.collect()
	s.untilRows("a,2,5,timeout", "b,1,7,when")
}

func TestSessionOutlivesWorkersThatAreDownPastItsTimeout(t *testing.T) {
	s := onKafka(t)
	s.write(workflowFile, timeoutWorkflow)
	s.write("in/1.csv", "session,status,bytes\na,Start,0\n")
	s.collect()
	time.Sleep(2 * time.Second) // the timeout passes between the two batches' clocks
	s.write("in/2.csv", "session,status,bytes\na,Stop,900\n")
	s.collect()
	time.Sleep(2 * time.Second)
	s.worker("w")
	equal(s, "open sessions", s.collect("--wait").OpenSessions, 0)
	s.checkRows("out", "a,2,900,when")
}
