package remote

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

// rerunDoubled has the ids in the output doubled by a correction.
func (h *harness) rerunDoubled(want string) {
	h.Helper()
	text := strings.Replace(h.Read("workflow.yaml"), "forward:", "steps: [{map: {id: 2 * id}}]\nforward:", 1)
	h.Write("workflow.yaml", text)
	h.weir(0, "rerun", "workflow.yaml")
	rows, _ := h.weir(0, "export", "workflow.yaml")
	testkit.Equal(h, "the rows", rows, want)
}

func TestACorrectionFindsInputThatWasMovedOnAServer(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		f.collect("in", "after: {move: '"+f.store.URL("done")+"'}")
		for id := range 2 { // the second is moved under another name
			f.store.Write("in/a.csv", ids(id+1, id+1))
			f.run(0)
		}
		f.rerunDoubled("id\n2\n4\n")
	})
}

func TestACorrectionNeedsNoMessageThatATopicHasLost(t *testing.T) {
	onBothLogs(t, func(in *inbound) {
		in.send(in.producer, 0, messages(1, 2)...)
		in.send(in.producer, 1, messages(3, 3)...)
		in.run(0)
		ends, err := in.source.Admin.ListEndOffsets(in.Context(), in.topic)
		in.Must(err)
		_, err = in.source.Admin.DeleteRecords(in.Context(), ends.Offsets())
		in.Must(err)
		in.rerunDoubled("id\n2\n4\n6\n")
	})
}
