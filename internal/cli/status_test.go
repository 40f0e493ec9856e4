package cli

import (
	"testing"

	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/storage/txlog"
)

func TestShowStatus(t *testing.T) {
	got := string(showStatus(&monitor.Status{
		Workflow:       "usage",
		Partitions:     8,
		Backlog:        2_500_000,
		DesiredWorkers: 3,
		Rescaling:      true,
		Hot:            &monitor.HotPartition{Partition: 7, Records: 900_000, Times: 3.94},
		Nodes: []monitor.NodeStatus{
			{Name: "a", Role: "collector", Active: true, Heard: true, API: "http://a:9"},
			{
				Name:       "b",
				Role:       "worker",
				Type:       "big\x1b[2J",
				Active:     true,
				Heard:      true,
				Partitions: []int{0, 1, 2, 5, 7},
				Lag:        1_500_000,
			},
			{Name: "c", Role: "worker", Active: true, Partitions: []int{3, 4, 6}},
			{Name: "d", Role: "worker", Heard: true, Standby: []int{0, 1}, Restores: map[int]txlog.Restore{
				0: {Percent: 80, SecondsLeft: 2}, 1: {Percent: 40, SecondsLeft: 9},
			}},
		},
	}))
	const want = `workflow usage, in 8 partitions
backlog  2,500,000 records; desired workers: 3

NODE  ROLE       TYPE        PARTITIONS  WARM  LAG        STATE                        API
a     collector  -           -           -     0          active                       http://a:9
b     worker     big\x1b[2J  0-2,5,7     -     1,500,000  active                       -
c     worker     -           3-4,6       -     0          active, no gossip            -
d     worker     -           -           0-1   0          restoring 0-1: 40%, 9s left  -

Partition 7 is hot: it has 900,000 records, 3.9 times the average of the others.
Many records share a key there, in a step that must see each one, so more workers will not help it.
` + "`weir check`" + ` shows the keys.

A rescale has begun, so no new batch can begin here.
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
