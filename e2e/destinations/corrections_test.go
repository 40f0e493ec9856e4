package destinations

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

// backOutFirstFile publishes a total of 0.50 + 1.50, and corrects that to 1.50.
func (h *harness) backOutFirstFile(forward string) {
	h.workflow(2, "steps: [{map: {all: '\"all\"'}}, {aggregate: {by: [all], values: {amount: sum(amount)}}}]",
		"forward: {"+forward+"}")
	h.addRows(1)
	h.addRows(1)
	h.weir(0, "run")
	h.weir(0, "back-out 000000001.csv", "the correction is batch 2")
	h.weir(0, "back-out 000000001.csv", "nothing changes")
}

func TestSignedRowsReachEveryKindOfFolder(t *testing.T) {
	t.Parallel()
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			h, to := newHarness(t), open(t)
			h.backOutFirstFile(to.yaml() + ", name: '{field:all}/{partition}-{seq}'")
			signed := slices.DeleteFunc(to.names(), func(name string) bool { return !strings.HasPrefix(name, "out/_corrections/") })
			testkit.Equal(t, "files of signed rows", len(signed), 1)
			testkit.Equal(t, "its text", to.server.Read(signed[0]), "all,amount,sign\nall,2.00,-1\nall,1.50,1\n")
			testkit.Equal(t, "what is staged", fmt.Sprint(to.leftovers()), "[]")
		})
	}
}

func TestSignedRowsReachATopicUnderTheirKeys(t *testing.T) {
	t.Parallel()
	onEachCluster(t, func(h *harness, to *topic) {
		h.backOutFirstFile(to.yaml() + ", key: all, columns: [amount]")
		got := ""
		testkit.Eventually(h, "the messages", func() string {
			for _, m := range to.messages() {
				got += fmt.Sprintf("%s %s\n", m.Key, m.Value)
			}
			return got
		}, `all {"amount":2.00}
all {"amount":2.00,"sign":-1}
all {"amount":1.50,"sign":1}
`)
	})
}
