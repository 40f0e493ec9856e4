// Package logtest is the suite that every txlog.Log must pass.
package logtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// Backend returns two handles on one log, as two processes would have.
type Backend func(t *testing.T) (first, second txlog.Log)

// Fixture is a table, a shared table and a stream, each with two partitions.
type Fixture struct {
	*testing.T
	Log                   txlog.Log
	Prefix                string
	Table, Shared, Stream string
}

// NewFixture creates the topics.
func NewFixture(t *testing.T, log txlog.Log) *Fixture {
	prefix := testkit.Name() + "."
	f := &Fixture{t, log, prefix, prefix + "table", prefix + "shared", prefix + "stream"}
	f.Create()
	return f
}

// Create makes the topics that are missing.
func (f *Fixture) Create() {
	topics := []txlog.Topic{{Name: f.Table, Table: true}, {Name: f.Shared, Table: true, Single: true}, {Name: f.Stream}}
	f.Must(f.Log.Create(f.Context(), 2, topics...))
}

// Delete removes the topics, even after the test's context has ended.
func (f *Fixture) Delete() {
	f.Must(f.Log.Delete(context.WithoutCancel(f.Context()), f.Table, f.Shared, f.Stream))
}

// On returns the fixture as another handle sees it.
func (f *Fixture) On(log txlog.Log) *Fixture {
	other := *f
	other.Log = log
	return &other
}

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// With calls use with an owner of the table's partition.
func (f *Fixture) With(partition int, use func(txlog.Owner)) {
	f.Helper()
	o, err := f.Log.Own(f.Context(), f.Table, partition)
	f.Must(err)
	defer o.Close()
	use(o)
}

// Commit commits pairs of keys and values, where an empty value deletes, and
// messages for the stream's partition 0.
func (f *Fixture) Commit(o txlog.Owner, writes map[string]string, messages ...string) error {
	var txn txlog.Txn
	for key, value := range writes {
		if value == "" {
			txn.Delete([]byte(key))
		} else {
			txn.Put([]byte(key), []byte(value))
		}
	}
	for _, message := range messages {
		txn.Send(f.Stream, 0, []byte(message))
	}
	return o.Commit(f.Context(), &txn)
}

// Holds fails unless a table has exactly these keys and values.
func (f *Fixture) Holds(table table.Reader, want map[string]string) {
	f.Helper()
	got := map[string]string{}
	f.Must(table.Scan(nil, func(key, value []byte) error {
		got[string(key)] = string(value)
		return nil
	}))
	if !maps.Equal(got, want) {
		f.Fatalf("the table holds %.200q, want %.200q", got, want)
	}
	for key, value := range want {
		if got, err := table.Get([]byte("+"), []byte(key)); err != nil || string(got) != "+"+value {
			f.Fatalf("Get(%q) = %.200q, %v", key, got, err)
		}
	}
}

// Next waits for the owner's next message.
func (f *Fixture) Next(o txlog.Owner) string {
	f.Helper()
	var message []byte
	f.Must(rig.Until(f.Context(), time.Minute, func() (err error) {
		message, err = o.Next(f.Context(), f.Stream, time.Second)
		f.Must(err)
		if message == nil {
			return errors.New("no message")
		}
		return nil
	}))
	return string(message)
}

// Reads fails unless these are the owner's next messages.
func (f *Fixture) Reads(o txlog.Owner, want ...string) {
	f.Helper()
	for _, message := range want {
		if got := f.Next(o); got != message {
			f.Fatalf("read %.200q, want %.200q", got, message)
		}
	}
}

// Run runs the suite. It leaves out the cases that are named as unsupported.
func Run(t *testing.T, backend Backend, unsupported ...string) {
	for name, test := range map[string]func(f, other *Fixture){
		"state outlives its owner":             stateOutlivesOwner,
		"only committed reads are consumed":    onlyCommittedReadsAreConsumed,
		"a replaced owner commits nothing":     replacedOwnerCommitsNothing,
		"large messages and values":            largeMessagesAndValues,
		"long keys keep their order":           longKeysKeepTheirOrder,
		"senders interleave but keep order":    sendersKeepOrder,
		"views see commits and fence no owner": viewsSeeCommits,
		"scans keep to their prefix":           scansKeepToPrefix,
		"ranges go both ways":                  rangesGoBothWays,
		"anyone can send":                      anyoneCanSend,
		"a watcher is woken":                   watcherIsWoken,
		"what is ready needs no wait":          readyNeedsNoWait,
		"waiting ends":                         waitingEnds,
		"deleted topics come back empty":       deletedTopicsComeBackEmpty,
	} {
		if slices.Contains(unsupported, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := backend(t)
			f := NewFixture(t, first)
			defer f.Delete()
			test(f, f.On(second))
		})
	}
}

type kv = map[string]string

func stateOutlivesOwner(f, other *Fixture) {
	f.With(0, func(o txlog.Owner) {
		f.Must(f.Commit(o, kv{"a": "1", "b": "2", "\xff": "3"}))
		f.Must(f.Commit(o, kv{"a": "", "b": "two"}))
		f.Holds(o, kv{"b": "two", "\xff": "3"})
	})
	other.With(0, func(o txlog.Owner) {
		f.Holds(o, kv{"b": "two", "\xff": "3"})
		f.Must(f.Commit(o, kv{"\xff": "", "c": "4"}))
	})
	f.With(0, func(o txlog.Owner) { f.Holds(o, kv{"b": "two", "c": "4"}) })
	f.With(1, func(o txlog.Owner) { f.Holds(o, kv{}) })
}

func readyNeedsNoWait(f, _ *Fixture) {
	f.With(1, func(o txlog.Owner) { f.Must(f.Commit(o, nil, "one", "two")) })
	f.With(0, func(o txlog.Owner) {
		f.Reads(o, "one")
		if !o.Ready(f.Stream) {
			f.Fatal("the second message of a commit is not ready")
		}
		if message, err := o.Next(f.Context(), f.Stream, 0); string(message) != "two" || o.Ready(f.Stream) {
			f.Fatalf("read %q, %v; ready for more: %t", message, err, o.Ready(f.Stream))
		}
	})
}

func onlyCommittedReadsAreConsumed(f, other *Fixture) {
	f.With(1, func(o txlog.Owner) { f.Must(f.Commit(o, nil, "one", "two", "three")) })
	f.With(0, func(o txlog.Owner) {
		f.Reads(o, "one")
		f.Must(f.Commit(o, nil))
		f.Reads(o, "two")
		f.Must(o.Check(f.Context()))
	})
	other.With(0, func(o txlog.Owner) {
		f.Reads(o, "two", "three")
		f.Must(f.Commit(o, nil, "four"))
	})
	f.With(0, func(o txlog.Owner) { f.Reads(o, "four") })
}

func replacedOwnerCommitsNothing(f, other *Fixture) {
	f.With(0, func(old txlog.Owner) {
		f.Must(f.Commit(old, kv{"a": "old"}, "before"))
		f.Reads(old, "before")
		other.With(0, func(o txlog.Owner) {
			if o.Token() <= old.Token() {
				f.Errorf("token %d follows %d", o.Token(), old.Token())
			}
			if err := f.Commit(old, kv{"a": "stale"}, "stale"); !errors.Is(err, txlog.ErrReplaced) {
				f.Errorf("a replaced owner's commit gave %v", err)
			}
			if err := old.Check(f.Context()); !errors.Is(err, txlog.ErrLost) {
				f.Errorf("a replaced owner's check gave %v", err)
			}
			f.Must(f.Commit(o, nil, "after"))
			f.Reads(o, "before", "after")
		})
	})
	f.With(0, func(o txlog.Owner) { f.Holds(o, kv{"a": "old"}) })
}

func large(name string, size int) string {
	var b strings.Builder
	for b.Len() < size {
		fmt.Fprint(&b, name, b.Len(), " ")
	}
	return b.String()[:size]
}

func largeMessagesAndValues(f, other *Fixture) {
	// 768 KiB is where Kafka's pieces end.
	for _, size := range []int{5 << 20, 2 * 768 << 10, 768 << 10, 3 << 20, 10, 0} {
		want := kv{"k": large("v", size), "k\x00": "neighbour"}
		messages := []string{large("m", size+1), "next"}
		f.With(0, func(o txlog.Owner) { f.Must(f.Commit(o, want, messages...)) })
		if size == 0 {
			delete(want, "k")
		}
		other.With(0, func(o txlog.Owner) {
			f.Holds(o, want)
			f.Reads(o, messages...)
			f.Must(f.Commit(o, nil))
		})
	}
}

func sendersKeepOrder(f, other *Fixture) {
	const each = 6
	message := func(sender, i int) string { return large(fmt.Sprint(sender, "-", i, "-"), 100+i%2*(2<<20)) }
	var sending sync.WaitGroup
	for sender, side := range []*Fixture{f, other} {
		o, err := side.Log.Own(f.Context(), f.Table, sender)
		f.Must(err)
		sending.Go(func() {
			defer o.Close()
			for i := 0; i < each; i += 2 {
				if err := f.Commit(o, nil, message(sender, i), message(sender, i+1)); err != nil {
					f.Error(err)
				}
			}
		})
	}
	sending.Wait()
	var seen [2]int
	for range 2 * each {
		f.With(0, func(o txlog.Owner) { // a new owner for each, so every position is resumed from
			got := f.Next(o)
			sender := int(got[0] - '0')
			if got != message(sender, seen[sender]) {
				f.Fatalf("message %d of sender %d is %.40q", seen[sender], sender, got)
			}
			seen[sender]++
			f.Must(f.Commit(o, nil))
		})
	}
}

func viewsSeeCommits(f, other *Fixture) {
	f.With(1, func(o txlog.Owner) {
		f.Must(f.Commit(o, kv{"a": "1"}))
		view, err := other.Log.View(f.Context(), f.Table, 1)
		f.Must(err)
		defer view.Close()

		var txn txlog.Txn
		txn.Put([]byte("a"), []byte("2"))
		txn.Insert(f.Shared, []byte("r"), []byte(large("r", 2<<20)))
		f.Must(o.Commit(f.Context(), &txn))
		f.Holds(view, kv{"a": "1"})
		f.Must(view.Refresh(f.Context()))
		f.Holds(view, kv{"a": "2"})
	})
	shared, err := other.Log.View(f.Context(), f.Shared, 0)
	f.Must(err)
	defer shared.Close()
	f.Holds(shared, kv{"r": large("r", 2<<20)})
}

func scansKeepToPrefix(f, _ *Fixture) {
	f.With(0, func(o txlog.Owner) {
		f.Must(f.Commit(o, kv{"a": "1", "b\xff": "1", "b\xff\xff": "1", "b\xff1": "1", "b\xff2": "1", "c": "1"}))
		var keys []string
		f.Must(o.Scan([]byte("b\xff"), func(key, _ []byte) error {
			keys = append(keys, string(key))
			if bytes.HasSuffix(key, []byte("2")) {
				return table.ErrStop
			}
			return nil
		}))
		if want := []string{"b\xff", "b\xff1", "b\xff2"}; !slices.Equal(keys, want) {
			f.Errorf("scanned %q, want %q", keys, want)
		}
	})
}

func waitingEnds(f, _ *Fixture) {
	f.With(0, func(o txlog.Owner) {
		if message, err := o.Next(f.Context(), f.Stream, time.Millisecond); message != nil || err != nil {
			f.Errorf("an empty stream gave %q, %v", message, err)
		}
		stopped, stop := context.WithCancel(f.Context())
		stop()
		if _, err := o.Next(stopped, f.Stream, time.Hour); !errors.Is(err, context.Canceled) {
			f.Errorf("a stopped wait gave %v", err)
		}
		var txn txlog.Txn
		txn.Put([]byte("last"), []byte("words"))
		f.Must(o.Commit(stopped, &txn))
	})
	f.With(0, func(o txlog.Owner) { f.Holds(o, kv{"last": "words"}) })
}

func deletedTopicsComeBackEmpty(f, other *Fixture) {
	f.With(0, func(o txlog.Owner) { f.Must(f.Commit(o, kv{"a": "1"}, "old")) })
	other.Must(other.Log.Delete(f.Context(), f.Table, f.Stream))
	topics, err := f.Log.Topics(f.Context(), f.Prefix)
	if err != nil || !maps.Equal(topics, map[string]int{f.Shared: 1}) {
		f.Errorf("topics are %v, %v", topics, err)
	}
	if _, err := f.Log.Own(f.Context(), f.Table, 0); !errors.Is(err, txlog.ErrNoTopic) {
		f.Errorf("owning a deleted table gave %v", err)
	}
	other.Create()
	f.With(0, func(o txlog.Owner) {
		f.Holds(o, kv{})
		f.Must(f.Commit(o, nil, "new"))
		f.Reads(o, "new")
	})
}
