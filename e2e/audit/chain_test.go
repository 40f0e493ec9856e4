package audit

import (
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const feederWorkflow = `
name: %s
partition: {max_scale_factor: %d}
collect: {from: %[1]s, settle: 0s}
forward: {inter_workflow: calls}
profiles: shared.yaml
`

const readerWorkflow = `
name: bill
partition: {max_scale_factor: 2}
collect: {inter_workflow: calls, fields: {ts: timestamp, units: int}}
steps:
  - aggregate: {time_field: ts, window: 1d, values: {calls: count(), units: sum(units)}}
  - tripwire:
forward: {to: out, columns: [window_start, calls, units]}
profiles: shared.yaml
`

// With no dedup in the reader, a row that crossed the topic twice would show.
func writeChain(h *harness) {
	h.Deliver("shared.yaml", "inter_workflow: {calls: {partitions: 2, feeders: [north, south]}}")
	h.Deliver("north.yaml", fmt.Sprintf(feederWorkflow, "north", 3))
	h.Deliver("south.yaml", fmt.Sprintf(feederWorkflow, "south", 1))
	h.Deliver("bill.yaml", readerWorkflow)
}

// addDay adds calls of 1, 2, 3... units.
func addDay(h *harness, feeder string, day, calls int) {
	var text strings.Builder
	text.WriteString("ts,units\n")
	for i := range calls {
		fmt.Fprintf(&text, "2024-03-%02d 12:00:00,%d\n", day, i+1)
	}
	h.Deliver(fmt.Sprint(feeder, "/", day, ".csv"), text.String())
}

// dayRow is the row for a day on which both feeders had that many calls.
func dayRow(day, calls int) string {
	return fmt.Sprintf("2024-03-%02dT00:00:00Z,%d,%d", day, 2*calls, calls*(calls+1))
}

func TestAChainSurvivesKills(t *testing.T) {
	onBoth(t, func(h *harness) {
		const calls = 20_000
		writeChain(h)
		for day := 1; day <= 3; day++ {
			addDay(h, "north", day, calls)
		}
		for _, file := range []string{"north.yaml", "bill.yaml"} {
			h.killMidway(file)
			h.killUntilDone("run " + file + commitOften)
		}
		h.WantRows("out")

		addDay(h, "south", 1, calls)
		addDay(h, "south", 2, calls)
		h.weir(0, "run south.yaml")
		h.killAtTripwire("run bill.yaml"+commitOften, "bill.yaml")
		h.killUntilDone("run bill.yaml" + commitOften)
		h.WantRows("out", dayRow(1, calls))

		addDay(h, "south", 3, calls)
		h.weir(0, "run south.yaml")
		h.weir(0, "run bill.yaml --flush")
		h.WantRows("out", dayRow(1, calls), dayRow(2, calls), dayRow(3, calls))
	})
}

func TestFeedersAndTheirReaderRunAtOnce(t *testing.T) {
	const calls, days = 5000, 4
	h := onKafka(t)
	writeChain(h)
	addDay(h, "north", 1, calls)
	addDay(h, "south", 1, calls)
	const work, read = "worker north.yaml south.yaml bill.yaml", "collector bill.yaml --watch --data reader"
	worker := h.start(work)
	reader := h.start(read)
	h.start("collector north.yaml --watch --data n")
	h.start("collector south.yaml --watch --data s")
	var want []string
	for day := 2; day <= days; day++ {
		addDay(h, "north", day, calls)
		addDay(h, "south", day, calls)
		switch day {
		case 3:
			h.Kill(worker)
			h.start(work)
		case 4:
			h.Kill(reader)
			h.start(read)
		}
		want = append(want, dayRow(day-1, calls))
		h.AwaitRows("out", want...)
	}
	h.weir(0, "flush bill.yaml")
	h.WantRows("out", append(want, dayRow(days, calls))...)
}

func TestAChainMovesToKafkaWithNoRowLeftBehind(t *testing.T) {
	testkit.Brokers(t)
	h := embedded(t)
	k := h.withKafka()
	writeChain(h)
	addDay(h, "south", 1, 10)
	h.weir(0, "run south.yaml")
	h.weir(0, "run bill.yaml")
	addDay(h, "north", 1, 10)
	h.weir(0, "run north.yaml")

	k.Ends(k.start("rescale bill.yaml 2 --from-embedded"), 2, "rows from north are waiting")
	k.weir(0, "rescale north.yaml 2 --from-embedded")
	k.weir(0, "rescale south.yaml 1 --from-embedded")
	h.weir(0, "run bill.yaml")
	k.weir(0, "rescale bill.yaml 2 --from-embedded")

	for _, feeder := range []string{"north", "south"} {
		addDay(h, feeder, 2, 10)
		k.weir(0, "run "+feeder+".yaml")
	}
	k.weir(0, "run bill.yaml --flush")
	h.WantRows("out", dayRow(1, 10), dayRow(2, 10))
}
