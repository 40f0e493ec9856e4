package postgres

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/rebalance"
)

// worker is a member of a group of 6 partitions.
type worker struct {
	*rebalance.Member
	stop  func()
	ended chan error
}

func (n *node) join(instance string, timeout time.Duration, work func(partition int) rebalance.Work) *worker {
	n.Must(n.log.Create(n.Context(), 6, wideTable))
	w := &worker{ended: make(chan error, 1), Member: rebalance.NewMember(rebalance.Config{
		Coordinator: n.log, Group: "group", Instance: instance, Table: wideTable.Name, Partitions: 6,
		SessionTimeout: timeout, Logger: zap.NewNop(), Partition: work,
	})}
	ctx, cancel := context.WithCancel(n.Context())
	var running sync.WaitGroup
	running.Go(func() { w.ended <- w.Run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	n.Cleanup(w.stop)
	return w
}

var wideTable = txlog.Topic{Name: "wide", Table: true}

func idle(int) rebalance.Work {
	return rebalance.WorkFunc(func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
}

// awaitShares waits until the workers own the partitions evenly, and each partition has one owner.
func awaitShares(t *testing.T, workers ...*worker) {
	t.Helper()
	testkit.Until(t, func() error {
		owners := map[int]bool{}
		for i, w := range workers {
			owned, _ := w.Partitions()
			if len(owned) != 6/len(workers) {
				return fmt.Errorf("worker %d owns %v", i, owned)
			}
			for _, p := range owned {
				owners[p] = true
			}
		}
		return testkit.Expect(len(owners) == 6, "only %v are owned", owners)
	})
}

func TestAPartitionStopsBeforeAnotherMemberStartsIt(t *testing.T) {
	n := newNode(t)
	var running sync.Map
	exclusive := func(partition int) rebalance.Work {
		return rebalance.WorkFunc(func(ctx context.Context) error {
			if _, twice := running.LoadOrStore(partition, nil); twice {
				t.Errorf("partition %d runs twice", partition)
			}
			defer running.Delete(partition)
			<-ctx.Done()
			time.Sleep(50 * time.Millisecond) // for its last commit
			return ctx.Err()
		})
	}
	a := n.join("a", time.Minute, exclusive)
	awaitShares(t, a)
	b := n.other().join("b", time.Minute, exclusive)
	c := n.other().join("c", time.Minute, exclusive)
	awaitShares(t, a, b, c)
	a.stop()
	awaitShares(t, b, c)
}

func TestAMemberThatIsCutOffLosesItsShareAndComesBack(t *testing.T) {
	n := newNode(t)
	far, proxy := n.proxied()
	a, b := n.join("a", 2*time.Second, idle), far.join("b", 2*time.Second, idle)
	awaitShares(t, a, b)
	proxy.CutIf(func(int64) bool { return true })
	awaitShares(t, a)
	members, err := n.log.Members(t.Context(), "group")
	n.Must(err)
	testkit.Equal(t, "the members", len(members), 1)
	proxy.CutIf(nil)
	awaitShares(t, a, b)

	n.do("DELETE FROM weir_groups; DELETE FROM weir_sessions") // as a restore may
	awaitShares(t, a, b, n.other().join("c", 2*time.Second, idle))
}

func TestTheLaterOfTwoWithOneNameTakesItsPlaceAtOnce(t *testing.T) {
	n := newNode(t)
	first := n.join("a", time.Hour, idle)
	awaitShares(t, first)
	awaitShares(t, n.other().join("a", time.Hour, idle))
	testkit.Equal(t, "the end of the first", <-first.ended, errCopied)
}
