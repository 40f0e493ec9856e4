package remote

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

func TestARestoredStateIsRefusedByWhatAServerHas(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		f.Write("workflow.yaml", "name: w\npartition: {max_scale_factor: 1}\ncollect: {from: in}\n"+
			"forward: {to: '"+f.store.URL("out")+"', "+f.yaml+"}\n")
		for batch := 1; batch <= 5; batch++ {
			f.Write(fmt.Sprint("in/", batch, ".csv"), fmt.Sprint("n\n", batch, "\n"))
			testkit.Equal(f, "records read", f.run(0).Read, 1)
			if batch == 3 {
				f.Must(os.CopyFS(f.Path("earlier"), os.DirFS(f.Path(".weir"))))
			}
		}
		// Only the last batch is left to show it, and then not even the state's own last one.
		for _, withdrawn := range []string{"-b000004", "-b000003"} {
			for _, name := range f.store.Names() {
				if strings.Contains(name, withdrawn) {
					f.store.Remove(name)
				}
			}
			_, stderr := f.weir(1, "run", "workflow.yaml", "--data", "earlier")
			testkit.MustContain(f, stderr, "older than its output", "-b000005.manifest")
		}
		f.run(0)
	})
}
