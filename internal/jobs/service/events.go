package service

import (
	"slices"

	"example.com/weir/internal/jobs/machine"
)

// publish sends committed events to those who trace.
func (q *queue) publish(events []machine.Event, tracing bool) {
	if tracing {
		for some := range slices.Chunk(events, 40) { // few enough for a notice, at their largest
			q.conn.notices.Post((&machine.Answer{Events: some}).Marshal())
		}
	}
}
