package doctor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/weir/internal/cli/verify"
	"example.com/weir/internal/jobs/payload"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/profiles"
)

// embeddedLog is the checks of a log in the data folder. It has no rights or settings that could be wrong.
type embeddedLog struct {
	examiner *examiner
	damaged  bool // so nothing may open it
}

// embeddedData reads the whole log, and the large messages of its jobs.
func (e *examiner) embeddedData(ctx context.Context, files []string) embeddedLog {
	err := verify.Folder(ctx, e.Data, e.repository(files))
	e.noteContents(e.Data, err)
	return embeddedLog{examiner: e, damaged: errors.Is(err, pebbledb.ErrDamaged)}
}

func (l embeddedLog) readable() bool                               { return !l.damaged }
func (embeddedLog) topics(context.Context, string, expectedTopics) {}
func (embeddedLog) stateElsewhere() string                         { return "" }

func (l embeddedLog) userTopic(_ context.Context, subject, topic string, _ bool) {
	l.examiner.check(subject, "",
		errors.New("the address names no brokers; write kafka://HOST:PORT/"+topic+", or pass --brokers"))
}

// repository returns nil unless there are valid queue files. Their mistakes are reported with the queues.
func (e *examiner) repository(files []string) *payload.Repository {
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !profiles.IsQueueFile(file) })
	if len(files) == 0 {
		return nil
	}
	config, err := profiles.LoadQueues(files...)
	if err != nil {
		return nil
	}
	large, err := payload.New(config.Large, backend.DefaultLargeDir(e.Options, config.Dir))
	if err != nil {
		return nil
	}
	return large
}

// spools reads the parts of a node's data folder that are no cache, if its log is shared.
func (e *examiner) spools() {
	entries, _ := os.ReadDir(e.Data) // the folder has a finding of its own
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "-spool") {
			continue
		}
		dir := filepath.Join(e.Data, entry.Name())
		waiting, err := service.InspectSpool(dir)
		e.noteContents(dir, err)
		if waiting {
			e.report(Finding{
				Warning, "spool " + dir,
				"has jobs that are nowhere else; start the node that took them on this data folder",
			})
		}
	}
}

func (e *examiner) noteContents(dir string, err error) {
	switch subject := "contents of " + dir; {
	case errors.Is(err, pebbledb.ErrEmpty):
	case errors.Is(err, pebbledb.ErrInUse):
		e.report(Finding{Warning, subject, "were not checked, as another process has the folder"})
	default:
		e.check(subject, "are whole", err)
	}
}
