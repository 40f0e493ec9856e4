// Package doctor looks for what would stop workflows and queues from running here,
// or put their results at risk, and says how to fix it.
//
// It collects nothing, publishes nothing, and creates no topic or folder, so it can
// run beside the real thing.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// Level is how bad a finding is.
type Level string

// The levels. A problem stops a run, or puts exactly-once at risk.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the outcome of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// Somebody is waiting for the answer, so brokers get less time than in a run.
const patience = 5 * time.Second

type examiner struct {
	backend.Options
	report  func(Finding)
	cluster *kafka.Log // nil when embedded, or out of reach
	damaged bool       // the embedded log is, so nothing may open it
}

// Examine checks workflow files and queue files, and reports each finding as it comes.
func Examine(ctx context.Context, o backend.Options, files []string, report func(Finding)) error {
	e := &examiner{Options: backend.WithDefaults(o, filepath.Dir(files[0])), report: report}
	e.Logger, e.Kafka.Timeout = zap.NewNop(), cmp.Or(e.Kafka.Timeout, patience)
	e.check("data folder "+e.Data, "can be written", advise(sink.Probe(ctx, nil, e.Data), "give this user the folder, or pass another --data"))
	if !backend.OnKafka(e.Options) {
		e.embeddedData(ctx, files)
		e.files(ctx, files)
		return ctx.Err()
	}
	e.spools()
	err := backend.With(ctx, e.Options, "", false, func(h *backend.Backend) error {
		e.cluster = h.Cluster
		alive, ailments, err := e.cluster.ExamineBrokers(ctx)
		e.noteAilments("brokers", fmt.Sprintf("%d running", alive), ailments, err)
		e.files(ctx, files)
		return nil
	})
	if errors.Is(err, errs.ErrMistake) {
		return err
	}
	if err != nil && e.cluster == nil {
		e.check("brokers", "", err)
		e.files(ctx, files)
	}
	return ctx.Err()
}

func (e *examiner) files(ctx context.Context, files []string) {
	var queueFiles []string
	for _, file := range files {
		if profiles.IsQueueFile(file) {
			queueFiles = append(queueFiles, file)
		} else {
			e.workflow(ctx, file)
		}
	}
	if queueFiles != nil {
		e.queues(ctx, queueFiles)
	}
}

// check reports a problem if there is an error, and else that all is well.
func (e *examiner) check(subject, well string, err error) (ok bool) {
	e.noteAilments(subject, well, kafka.Ailments{}, err)
	return err == nil
}

func (e *examiner) noteAilments(subject, well string, a kafka.Ailments, err error) {
	if err != nil {
		a.Problems = append(a.Problems, err.Error())
	}
	if len(a.Problems) == 0 && well != "" {
		e.report(Finding{OK, subject, well})
	}
	for _, text := range a.Problems {
		e.report(Finding{Problem, subject, text})
	}
	for _, text := range a.Warnings {
		e.report(Finding{Warning, subject, text})
	}
}

func advise(err error, advice string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; %s", err, advice)
}
