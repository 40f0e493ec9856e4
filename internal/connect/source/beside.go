package source

import (
	"context"
	"strings"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/profiles"
)

// Beside lists a folder of the workflow's source, whether or not collect.from takes its
// files. The folder is spelled as in a file's name, with its final slash.
func Beside(ctx context.Context, w *profiles.Workflow, folder, scratch string) ([]Entry, error) {
	other := *w
	other.Collect.From = escapeGlob.Replace(folder) + "*"
	if w.Collect.Remote != nil {
		server := *w.Collect.Remote
		server.Path = escapeGlob.Replace(strings.TrimPrefix(folder, server.Root)) + "*"
		other.Collect.Remote = &server
	}
	files := NewFiles(&other, scratch)
	defer files.Close()
	return files.List(ctx)
}

// HasWriter reports whether a process is known to have the file open for writing.
func (f *Files) HasWriter(name string) bool {
	return f.copies == nil && fsutil.HasWriter(f.local.path(name))
}
