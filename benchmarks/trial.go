package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"example.com/weir/internal/testkit/rig"
)

// A peer that loses a marker would wait for ever.
const longestTrial = time.Hour

// system is a way to turn an input into output files.
type system struct {
	name, version string
	slow, onKafka bool
	// transient is set if it deletes its state as it ends, so that the state must be measured meanwhile.
	transient bool
	// commands returns what to run, one after another.
	commands func(t *trial) ([]invocation, error)
}

type invocation struct{ env, args []string }

// trial is one run of a system, from no state. Its commands run in dir, keep their state in
// state/ and write to out/.
type trial struct {
	*input
	dir         string
	brokers, id string // the id is new to the brokers
}

// figures are what a trial cost. CPU and storedBytes include the broker's.
type figures struct {
	rig.Usage
	brokerCPU   time.Duration
	storedBytes int64
	// A child's peak memory never reads less than this process's, which is floorBytes.
	floorBytes int64
}

func (f figures) peak() string {
	if f.PeakBytes <= f.floorBytes {
		return "≤ " + megabytes(f.PeakBytes)
	}
	return megabytes(f.PeakBytes)
}

func (f figures) String() string {
	return fmt.Sprintf("%.2f s, %.2f s of CPU, %s at peak, %s stored",
		f.Wall.Seconds(), f.CPU.Seconds(), f.peak(), megabytes(f.storedBytes))
}

func medianFigures(runs []figures) (m figures) {
	m.Wall = median(runs, func(f figures) time.Duration { return f.Wall })
	m.CPU = median(runs, func(f figures) time.Duration { return f.CPU })
	m.PeakBytes = median(runs, func(f figures) int64 { return f.PeakBytes })
	m.brokerCPU = median(runs, func(f figures) time.Duration { return f.brokerCPU })
	m.storedBytes = median(runs, func(f figures) int64 { return f.storedBytes })
	m.floorBytes = median(runs, func(f figures) int64 { return f.floorBytes })
	return m
}

func megabytes(bytes int64) string {
	if bytes > 0 && bytes < 10e6 {
		return fmt.Sprintf("%.2f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%d MB", bytes/1e6)
}

// try runs a system on an input, and checks its output. Only a system on Kafka needs the broker.
func (b *bench) try(ctx context.Context, s *system, in *input, kafka *broker) (f figures, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestTrial)
	defer cancel()
	t := &trial{input: in, dir: b.path("trial"), id: fmt.Sprint("trial-", time.Now().UnixMilli())}
	if s.onKafka {
		t.brokers = kafka.brokers
	}
	if err := t.prepare(); err != nil {
		return f, err
	}
	invocations, err := s.commands(t)
	if err = errors.Join(err, clearSlate()); err != nil {
		return f, err
	}
	run := func() (figures, error) { return t.run(ctx, invocations, s.transient) }
	if s.onKafka {
		f, err = kafka.charge(ctx, run)
	} else {
		f, err = run()
	}
	if err != nil {
		return f, fmt.Errorf("%s: %w", s.name, err)
	}
	if err := in.check(t.path("out")); err != nil {
		return f, fmt.Errorf("the output of %s is wrong: %w", s.name, err)
	}
	return f, nil
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

// prepare leaves the folder with the input's tables, and with empty folders for state and output.
func (t *trial) prepare() error {
	err := errors.Join(os.RemoveAll(t.dir), os.MkdirAll(t.path("out"), 0o777), os.Mkdir(t.path("state"), 0o777))
	for _, branch := range t.branches {
		err = errors.Join(err, os.Mkdir(filepath.Join(t.path("out"), branch), 0o777))
	}
	for _, table := range t.tables {
		text, readErr := os.ReadFile(table)
		err = errors.Join(err, readErr, os.WriteFile(t.path(filepath.Base(table)), text, 0o666))
	}
	return err
}

// run times each command from its start to its exit.
func (t *trial) run(ctx context.Context, invocations []invocation, transient bool) (f figures, err error) {
	for _, i := range invocations {
		p := rig.Start(ctx, t.dir, i.env, i.args[0], i.args[1:]...)
		for transient && p.Running() {
			f.storedBytes = max(f.storedBytes, folderBytes(t.path("state")))
			time.Sleep(100 * time.Millisecond)
		}
		if err := p.Succeed(); err != nil {
			return f, err
		}
		u := p.Usage()
		f.Wall += u.Wall
		f.CPU += u.CPU
		f.PeakBytes = max(f.PeakBytes, u.PeakBytes)
	}
	f.storedBytes = max(f.storedBytes, folderBytes(t.path("state")))
	status, err := ownStatus()
	f.floorBytes = int64(status.VmHWM)
	return f, err
}

// clearSlate keeps a child from paying for earlier writes, and from inheriting this process's peak memory.
func clearSlate() error {
	syscall.Sync()
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	return nil
}

// folderBytes passes over files that go while it looks.
func folderBytes(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func ownStatus() (procfs.ProcStatus, error) {
	self, err := procfs.Self()
	if err != nil {
		return procfs.ProcStatus{}, fmt.Errorf("this benchmark needs Linux: %w", err)
	}
	return self.NewStatus()
}
