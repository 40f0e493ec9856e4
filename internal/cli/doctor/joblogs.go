package doctor

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/profiles"
)

// jobLogs checks where the queues' logs go. One to a queue is in the log, and needs no check.
func (e *examiner) jobLogs(ctx context.Context, config *profiles.Queues) {
	for _, name := range slices.Sorted(maps.Keys(config.Queues)) {
		for _, kind := range profiles.LogKinds {
			if log := config.Queues[name].Logs[kind]; log != nil {
				e.jobLog(ctx, kind+" log of "+name+" to "+log.Place(), joblog.Name(name, kind), log)
			}
		}
	}
}

func (e *examiner) jobLog(ctx context.Context, subject, name string, log *profiles.JobLog) {
	switch {
	case log.File != "":
		err := unix.Access(log.File, unix.R_OK|unix.W_OK)
		if errors.Is(err, fs.ErrNotExist) {
			err = sink.Probe(ctx, nil, filepath.Dir(log.File))
		}
		e.check(subject, "can be written", advise(err, "let this user make, read and write the file"))
	case log.IsKafka():
		e.foreignTopic(ctx, subject, log.Remote, sink.ProgressPrefix(name))
	case log.IsTable():
		exists, err := sink.ProbeTable(ctx, joblog.Output(log), false)
		well := "fits the lines"
		if !exists {
			well = "is not there yet, and can be made"
		}
		e.check(subject, well, err)
	case log.IsFiles():
		e.folder(ctx, subject, log.Remote, profiles.Resolve(log.Dir, log.To))
	}
}
