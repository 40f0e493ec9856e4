package simulation

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/weir/internal/txlog"
)

type fault int

const (
	none      fault = iota
	crash           // the call and all later ones do nothing
	pause           // the actor stalls before the call, and another takes its role
	stop            // SIGTERM
	refuse          // the call does nothing and fails
	loseReply       // the call takes effect and fails
	powerCut        // all crash, and the disk loses what was not synced
	faultKinds
)

var errDead = errors.New("crashed")

// actor is a process. It runs only between being given a fault and its next call.
type actor struct {
	role    int
	stop    context.CancelFunc
	resume  chan fault
	call    string // that it is about to make; empty once it has ended
	err     error
	wakeAt  int
	dead    bool
	harmed  bool // so an error from it is expected
	retired bool // another has its role
}

type scheduler struct {
	random *rand.Rand
	log    *model
	disk   *vfs.MemFS
	actors []*actor
	yield  chan struct{}
	now    int
	trace  hash.Hash64
	faults map[string]int // by call and kind
}

func newScheduler(seed uint64) *scheduler {
	return &scheduler{
		random: rand.New(rand.NewPCG(seed, 0)), log: newModel(), disk: vfs.NewCrashableMem(),
		yield: make(chan struct{}), trace: fnv.New64a(), faults: map[string]int{},
	}
}

func (s *scheduler) spawn(role int, run func(context.Context, txlog.Log, vfs.FS) error) {
	ctx, cancel := context.WithCancel(context.Background())
	a := &actor{role: role, stop: cancel, resume: make(chan fault)}
	s.actors = append(s.actors, a)
	step := func(call string, failure error, do func() error) error {
		if a.dead {
			return errDead
		}
		a.call = call
		s.yield <- struct{}{}
		switch f := <-a.resume; {
		case a.dead:
			return errDead
		case f == loseReply:
			_ = do()
			return failure
		case f == refuse:
			return failure
		}
		return do()
	}
	log := handle{s.log, func(call string, do func() error) error { return step(call, txlog.ErrLost, do) }}
	disk := errorfs.Wrap(s.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		return step(fmt.Sprint("disk ", op.Kind), syscall.ENOSPC, func() error { return nil })
	}))
	go func() {
		a.err, a.call = run(ctx, log, disk), ""
		s.yield <- struct{}{}
	}()
	<-s.yield
}

// step moves one actor, and returns it if it has ended.
func (s *scheduler) step(faultRate float64) *actor {
	s.now++
	a := s.actors[s.random.IntN(len(s.actors))]
	if a.wakeAt > s.now && faultRate > 0 {
		return nil
	}
	f := none
	if a.call == "next" { // most of these only wait
		faultRate /= 10
	}
	if !a.dead && s.random.Float64() < faultRate {
		f = 1 + fault(s.random.IntN(int(faultKinds-1)))
		a.harmed = true
		s.faults[fmt.Sprint(a.call, "/", f)]++
	}
	fmt.Fprint(s.trace, a.role, a.call, f)
	switch f {
	case pause:
		a.wakeAt, a.retired = s.now+s.random.IntN(600), true
		return nil
	case crash:
		a.dead = true
	case stop:
		a.stop()
	case powerCut:
		s.disk = s.disk.CrashClone(vfs.CrashCloneCfg{})
		for _, other := range s.actors {
			other.dead, other.harmed = true, true
		}
	}
	if a.call != "" {
		a.resume <- f
		<-s.yield
	}
	if a.call != "" {
		return nil
	}
	a.stop()
	s.actors = slices.DeleteFunc(s.actors, func(other *actor) bool { return other == a })
	return a
}

func (s *scheduler) has(role int) bool {
	return slices.ContainsFunc(s.actors, func(a *actor) bool { return a.role == role && !a.retired })
}

func (s *scheduler) shutDown() {
	for _, a := range s.actors {
		a.dead = true
	}
	for len(s.actors) > 0 {
		s.step(0)
	}
}
