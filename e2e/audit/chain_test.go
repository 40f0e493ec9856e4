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
forward: {to: out, columns: [window_start, calls, units]}
profiles: shared.yaml
`

// With no dedup in the reader, a row that crossed the topic twice would show.
func writeChain(s *site) {
	s.write("shared.yaml", "inter_workflow: {calls: {partitions: 2, feeders: [north, south]}}")
	s.write("north.yaml", fmt.Sprintf(feederWorkflow, "north", 3))
	s.write("south.yaml", fmt.Sprintf(feederWorkflow, "south", 1))
	s.write("bill.yaml", readerWorkflow)
}

// addDay adds calls of 1, 2, 3... units.
func addDay(s *site, feeder string, day, calls int) {
	var text strings.Builder
	text.WriteString("ts,units\n")
	for i := range calls {
		fmt.Fprintf(&text, "2024-03-%02d 12:00:00,%d\n", day, i+1)
	}
	s.write(fmt.Sprint(feeder, "/", day, ".csv"), text.String())
}

// dayRow is the row for a day on which both feeders had that many calls.
func dayRow(day, calls int) string {
	return fmt.Sprintf("2024-03-%02dT00:00:00Z,%d,%d", day, 2*calls, calls*(calls+1))
}

func TestAChainSurvivesKills(t *testing.T) {
	onBoth(t, func(s *site) {
		const calls, often = 20_000, " --memory 1MB --commit-interval 5ms"
		writeChain(s)
		for day := 1; day <= 3; day++ {
			addDay(s, "north", day, calls)
		}
		kills := s.killUntilDone("run north.yaml"+often) + s.killUntilDone("run bill.yaml"+often)
		s.wantRows("out")

		addDay(s, "south", 1, calls)
		addDay(s, "south", 2, calls)
		s.weir(0, "run south.yaml")
		kills += s.killUntilDone("run bill.yaml" + often)
		s.wantRows("out", dayRow(1, calls))

		addDay(s, "south", 3, calls)
		s.weir(0, "run south.yaml")
		s.weir(0, "run bill.yaml --flush")
		s.wantRows("out", dayRow(1, calls), dayRow(2, calls), dayRow(3, calls))
		s.Logf("%d kills", kills)
	})
}

func TestFeedersAndTheirReaderRunAtOnce(t *testing.T) {
	const calls, days = 5000, 4
	s := embedded(t).withKafka()
	writeChain(s)
	addDay(s, "north", 1, calls)
	addDay(s, "south", 1, calls)
	const work, read = "worker north.yaml south.yaml bill.yaml", "collector bill.yaml --watch --data reader"
	worker := s.start(work)
	reader := s.start(read)
	s.start("collector north.yaml --watch --data n")
	s.start("collector south.yaml --watch --data s")
	var want []string
	for day := 2; day <= days; day++ {
		addDay(s, "north", day, calls)
		addDay(s, "south", day, calls)
		switch day {
		case 3:
			worker.Kill()
			s.start(work)
		case 4:
			reader.Kill()
			s.start(read)
		}
		want = append(want, dayRow(day-1, calls))
		s.awaitRows("out", want...)
	}
	s.weir(0, "flush bill.yaml")
	s.wantRows("out", append(want, dayRow(days, calls))...)
}

func TestAChainMovesToKafkaWithNoRowLeftBehind(t *testing.T) {
	testkit.Brokers(t)
	s := embedded(t)
	k := s.withKafka()
	writeChain(s)
	addDay(s, "south", 1, 10)
	s.weir(0, "run south.yaml")
	s.weir(0, "run bill.yaml")
	addDay(s, "north", 1, 10)
	s.weir(0, "run north.yaml")

	refused := k.start("rescale bill.yaml 2 --from-embedded")
	k.ends(refused, 2)
	equal(s, "it names the feeder", strings.Contains(refused.Stderr.String(), "rows from north are waiting"), true)
	k.weir(0, "rescale north.yaml 2 --from-embedded")
	k.weir(0, "rescale south.yaml 1 --from-embedded")
	s.weir(0, "run bill.yaml")
	k.weir(0, "rescale bill.yaml 2 --from-embedded")

	for _, feeder := range []string{"north", "south"} {
		addDay(s, feeder, 2, 10)
		k.weir(0, "run "+feeder+".yaml")
	}
	k.weir(0, "run bill.yaml --flush")
	s.wantRows("out", dayRow(1, 10), dayRow(2, 10))
}
