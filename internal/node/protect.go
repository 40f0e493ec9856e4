package node

import (
	"os"
	"path/filepath"
	"strings"

	"example.com/weir/profiles"
)

// makeOutputInData makes the folders for any output that goes into the data folder. A data
// folder that holds nothing but state is closed to other users, who then could not read that output.
func (n *node) makeOutputInData() {
	data, _ := filepath.Abs(n.options.Data) // with no working directory, nothing is found inside
	for _, w := range n.workflows {
		for _, folder := range w.plan.Folders() {
			path, _ := filepath.Abs(profiles.Resolve(w.plan.Dir, folder))
			inside, found := strings.CutPrefix(path, data+"/")
			if found && !strings.Contains(folder, "://") {
				top, _, _ := strings.Cut(inside, "/")
				_ = os.MkdirAll(filepath.Join(data, top), 0o777) // publishing reports a failure
			}
		}
	}
}
