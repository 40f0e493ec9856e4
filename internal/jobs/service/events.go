package service

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/jobs/machine"
)

// publish sends committed events to the queue's logs, and to those who trace.
func (q *queue) publish(events []machine.Event, tracing bool) {
	conn := q.conn
	for kind, path := range q.Logs {
		if err := conn.jobLogs.write(path, kind, events); err != nil {
			conn.logger.Warn("cannot write a queue's log", zap.String("queue", q.Name), zap.Error(err))
		}
	}
	if tracing {
		for some := range slices.Chunk(events, 40) { // few enough for a notice, at their largest
			conn.notices.Post((&machine.Answer{Events: some}).Marshal())
		}
	}
}

// jobLogs appends to log files. Each write opens the file, so that it can be rotated at any time.
type jobLogs struct {
	failing sync.Map // by path
}

// write appends the events that a kind of log takes to its file. Of a run of errors it returns only the first.
func (s *jobLogs) write(path, kind string, events []machine.Event) error {
	var lines []byte
	for _, e := range events {
		if logs(kind, &e) {
			line, _ := json.Marshal(e) // of plain fields
			lines = append(append(lines, line...), '\n')
		}
	}
	if lines == nil {
		return nil
	}
	err := appendToFile(path, lines)
	if was, _ := s.failing.Swap(path, err != nil); was == true {
		return nil
	}
	return err
}

// logs reports whether a kind of log takes an event.
func logs(kind string, e *machine.Event) bool {
	switch kind {
	case "success":
		return e.Event == string(machine.Succeeded)
	case "failure":
		return e.Error != ""
	}
	return kind == "debug"
}

func appendToFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, fsutil.PrivateMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
