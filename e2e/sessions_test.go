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
func radiusFiles(h *harness) (files []string) {
	text, err := os.ReadFile(filepath.Join(testkit.PublicData(h, "radius-wba"), "accounting.csv"))
	h.Must(err)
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

func (h *harness) writeFiles(first int, files []string) {
	for i, text := range files {
		h.Write(fmt.Sprintf("in/%02d.csv", first+i), text)
	}
}

// addUpWindows turns rows of 10-minute windows into one row for each session.
func addUpWindows(h *harness) (rows []string) {
	sums := map[string][3]int64{}
	for _, row := range h.Rows("out") {
		cells := strings.Split(row, ",")
		start, err := time.Parse(time.RFC3339, cells[1])
		h.Must(err)
		testkit.Equal(h, "the window", cells[2], start.Truncate(10*time.Minute).Add(10*time.Minute).Format(time.RFC3339))
		sum := sums[cells[0]]
		for i, cell := range cells[3:] {
			n, err := strconv.ParseInt(cell, 10, 64)
			h.Must(err)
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
	onBoth(t, func(h *harness) {
		h.writeFiles(0, radiusFiles(h))
		h.Write(workflowFile, fmt.Sprintf(radiusWorkflow, "", "0s", "last"))
		testkit.Equal(h, "summary", h.run(), workflow.Summary{
			Files:      10,
			Read:       radiusRecords + radiusRepeats,
			Duplicates: radiusRepeats,
			Accepted:   radiusRecords,
			Written:    2,
		})
		h.WantRows("out", radiusSessions...)
	})
}

// The sessions are 13 days apart, so that is how late a shuffled record can be.
const radiusGrace = "14d"

func TestRadiusWindowsAddUpToTheSessions(t *testing.T) {
	onBoth(t, func(h *harness) {
		files := radiusFiles(h)
		h.Write(workflowFile, fmt.Sprintf(radiusWorkflow, "window: 10m", radiusGrace, "delta"))
		h.writeFiles(0, files[:5])
		testkit.Equal(h, "rows before the flush", h.run().Written, 0)
		h.writeFiles(5, files[5:])
		testkit.Equal(h, "windows", h.run("--flush").Written, 8)
		testkit.Equal(h, "sums", strings.Join(addUpWindows(h), " "), strings.Join(radiusSessions, " "))
	})
}

func TestRadiusSessionsSurviveAKilledWorker(t *testing.T) {
	h := onKafka(t)
	files := radiusFiles(h)
	h.Write(workflowFile, fmt.Sprintf(radiusWorkflow, "", radiusGrace, "last"))
	// Only one worker is slow, so that the batch waits for it.
	slow := h.worker("slow", "--max-rate", "20", "--commit-interval", "5ms")
	other := h.worker("other")
	h.untilEven(4, slow, other)
	h.writeFiles(0, files[:1])
	testkit.Equal(h, "open sessions", h.collect("--wait").OpenSessions, 2)

	h.writeFiles(1, files[1:])
	h.collect("--flush")
	slow.kill()
	h.Assert(len(h.Rows("out")) < 2, "the batch ended before the kill")
	testkit.Equal(h, "open sessions", h.collect("--wait").OpenSessions, 0)
	h.WantRows("out", radiusSessions...)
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

func (h *harness) untilRows(want ...string) {
	h.Helper()
	h.Until(func() error {
		return testkit.Expect(slices.Equal(h.Rows("out"), want), "the rows are %q", h.Rows("out"))
	})
}

func TestWatcherTimesOutSessionsWithNoInput(t *testing.T) {
	h := embedded(t)
	h.Write(workflowFile, timeoutWorkflow)
	h.Write("in/1.csv", "session,status,bytes\na,Start,0\na,Interim,5\nb,Stop,7\n")
	h.Start("weir", "run", workflowFile, "--watch")
	h.untilRows("a,2,5,timeout", "b,1,7,when")
}

func TestWorkerTimesOutSessionsWithNoCollector(t *testing.T) {
	h := onKafka(t)
	h.Write(workflowFile, timeoutWorkflow)
	h.Write("in/1.csv", "session,status,bytes\na,Start,0\na,Interim,5\nb,Stop,7\n")
	h.worker("w")
	h.collect()
	h.untilRows("a,2,5,timeout", "b,1,7,when")
}

func TestSessionOutlivesWorkersThatAreDownPastItsTimeout(t *testing.T) {
	h := onKafka(t)
	h.Write(workflowFile, timeoutWorkflow)
	h.Write("in/1.csv", "session,status,bytes\na,Start,0\n")
	h.collect()
	time.Sleep(2 * time.Second) // the timeout passes between the two batches' clocks
	h.Write("in/2.csv", "session,status,bytes\na,Stop,900\n")
	h.collect()
	time.Sleep(2 * time.Second)
	h.worker("w")
	testkit.Equal(h, "open sessions", h.collect("--wait").OpenSessions, 0)
	h.WantRows("out", "a,2,900,when")
}
