package simulation

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// These stalls last just long enough to do harm, which random ones seldom do.

// runUntil moves the actors without faults until one with the role is about to make the call.
func (w *world) runUntil(role int, call string) (*actor, error) {
	for range 10_000 {
		w.spawnWorkers()
		if i := slices.IndexFunc(w.actors, func(a *actor) bool { return a.role == role && a.call == call }); i >= 0 {
			return w.actors[i], nil
		}
		w.step(0)
	}
	return nil, fmt.Errorf("role %d never came to %s", role, call)
}

// stall freezes an actor during meanwhile, and then lets it alone make some calls.
func (w *world) stall(role int, call string, meanwhile func() error) error {
	a, err := w.runUntil(role, call)
	if err != nil {
		return err
	}
	a.retired = true
	w.actors = slices.DeleteFunc(w.actors, func(other *actor) bool { return other == a })
	err = meanwhile()
	others := w.actors
	w.actors = []*actor{a}
	for i := 0; i < 100 && len(w.actors) > 0; i++ {
		w.step(0)
	}
	w.actors = append(w.actors, others...)
	return err
}

func (w *world) collectAll() error {
	return w.drive(0, func() *actor { return w.spawnCollector(true) })
}

// rescaleAway rescales until the count differs, and so the generation too.
func (w *world) rescaleAway() (err error) {
	_, before := w.deployed(w.topics)
	for now := before; now == before && err == nil; _, now = w.deployed(w.topics) {
		err = w.rescale(0, false)
	}
	return err
}

func TestRescaleThatStalledCannotTakeOver(t *testing.T) {
	_, err := simulate(t, 2, func(w *world) error {
		if err := errors.Join(w.writeBatch(), w.collectAll()); err != nil {
			return err
		}
		for range 10 { // one that draws the present count creates nothing
			w.spawnRescale(w.topics)
			if _, err := w.runUntil(collectorRole, "create"); err == nil {
				break
			}
		}
		return errors.Join(w.stall(collectorRole, "create", w.rescaleAway), w.writeBatch(), w.collectAll(), w.finish())
	})
	if err != nil {
		t.Error(err)
	}
}

func TestWorkerThatStalledSweepsNothingOfALaterGeneration(t *testing.T) {
	_, err := simulate(t, 2, func(w *world) error {
		w.log.topics[w.topics.State()][0].token = 1000
		if err := w.writeBatch(); err != nil {
			return err
		}
		w.spawnCollector(true)
		err := w.stall(workerRole(w.topics, 0), "list", func() error {
			if err := errors.Join(w.rescaleAway(), w.writeBatch()); err != nil {
				return err
			}
			w.spawnCollector(false)
			_, topics := w.deployed(w.topics)
			_, err := w.runUntil(workerRole(topics, 0), "rename")
			return err
		})
		return errors.Join(err, w.collectAll(), w.finish())
	})
	if err != nil {
		t.Error(err)
	}
}

// cutPowerAsAFileAppears does so once a reader has taken the first few.
func (w *world) cutPowerAsAFileAppears() error {
	if err := w.writeBatch(); err != nil {
		return err
	}
	w.spawnCollector(false)
	for files, steps := 1+w.random.IntN(2), 0; len(w.received) < files && steps < 2000; steps++ {
		w.spawnWorkers()
		w.step(0)
		if err := w.takeOutput(); err != nil {
			return err
		}
	}
	w.cutPower()
	return errors.Join(w.collectAll(), w.finish())
}

func TestAFileIsPublishedTwiceUnlessItsIntentIsSynced(t *testing.T) {
	for _, noSync := range []bool{false, true} {
		wrong := 0
		for seed := range uint64(24) {
			_, err := simulate(t, seed, func(w *world) error {
				w.log.defers, w.log.noSync, w.hasReaders = true, noSync, false
				return w.cutPowerAsAFileAppears()
			})
			if errors.Is(err, errWrongOutput) {
				wrong++
			} else if err != nil && !noSync {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
		if (wrong > 0) != noSync {
			t.Errorf("with noSync %t, %d runs had wrong output", noSync, wrong)
		}
	}
}
