package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

func TestACommitWhoseReplyIsLostCountsOnce(t *testing.T) {
	n, proxy := newNode(t).proxied()
	n.Must(n.send("one", "two"))
	n.With(0, func(o txlog.Owner) {
		n.Reads(o, "one")
		strike(proxy, "doubted", servertest.LoseReply)
		n.isLost("the commit", n.Commit(o, contents{"a": "1"}, "doubted"))
		n.isLost("a check", o.Check(t.Context()))
	})
	n.With(0, func(o txlog.Owner) {
		n.Holds(o, contents{"a": "1"})
		n.Must(n.Commit(o, nil, "last"))
		n.Reads(o, "two", "doubted", "last")
	})
}

// The server has all of the commit but the message that would end its transaction.
func TestAnOwnerThatFreezesInMidCommitHoldsNoLock(t *testing.T) {
	n := newNode(t)
	frozen, proxy := n.proxied()
	frozen.With(0, func(old txlog.Owner) {
		strike(proxy, "frozen", servertest.Freeze)
		committed := make(chan error)
		go func() { committed <- n.Commit(old, contents{"a": "1"}, "frozen") }()
		testkit.Eventually(t, "the entries", n.entries, 2)
		n.With(0, func(o txlog.Owner) {
			n.Holds(o, contents{"a": "1"})
			n.Must(n.Commit(o, nil, "after"))
			n.Reads(o, "frozen", "after")
		})
		n.isLost("the commit that met silence", <-committed)
	})
	frozen.With(0, func(o txlog.Owner) { n.Holds(o, contents{"a": "1"}) })
}

func TestASendInDoubtCannotLandAfterTheNext(t *testing.T) {
	n, proxy := newNode(t).proxied()
	n.Must(n.send("first"))
	proxy.CutIf(func(int64) bool { return true })
	n.isLost("a send that is cut off", n.send("late"))
	late := commit{stamp: newStamp(), appends: appends{}, sender: n.log.sender.id, serial: n.log.sender.serial}
	late.appends.add(slot{n.Stream, 0}, []byte("late"))
	proxy.CutIf(nil)
	testkit.Until(t, func() error { return n.send("next") })

	n.isLost("its arrival", n.log.commit(t.Context(), late))
	n.Must(n.send("last"))
	n.With(0, func(o txlog.Owner) { n.Reads(o, "first", "next", "last") })
}

func TestMessagesAndNoticesGetPastASilentListener(t *testing.T) {
	n := newNode(t)
	deaf, proxy := n.proxied()
	var heard testkit.Notes
	notices, err := deaf.log.OpenNotices(t.Context(), "news", func(notice []byte) { heard.Add(string(notice)) })
	n.Must(err)
	defer notices.Close()
	deaf.With(0, func(o txlog.Owner) {
		n.Must(n.send("before"))
		n.Reads(o, "before")
		testkit.Eventually(t, "whether it hangs", strike(proxy, "-- ping", servertest.Hang).Load, true)
		n.Must(n.send("after"))
		n.Reads(o, "after")
	})
	testkit.Until(t, func() error {
		notices.Post([]byte("again"))
		return testkit.Expect(heard.String() != "", "no notice is heard")
	})
}

func TestAnIdleOwnerHearsThatItIsReplaced(t *testing.T) {
	n := newNode(t)
	n.With(0, func(old txlog.Owner) {
		woken := newSignal()
		n.Must(old.Watch(t.Context(), n.Stream, woken.raise))
		n.other().With(0, func(txlog.Owner) {})
		var err error
		for err == nil {
			select {
			case <-woken:
				_, err = old.Next(t.Context(), n.Stream, 0)
			case <-time.After(time.Minute):
				t.Fatal("it is not woken")
			}
		}
		n.isLost("reading", err)
	})
}

func TestARestoreEndsTheOwnersAndCachesThatAreAheadOfIt(t *testing.T) {
	n := newNode(t)
	var restore func()
	var lostToken int64
	n.With(0, func(o txlog.Owner) {
		n.Must(n.Commit(o, contents{"a": "1"}))
		restore = n.backUp()
		n.Must(n.Commit(o, contents{"undone": "1"}))
		restore()
		n.isLost("a commit after the restore", n.Commit(o, contents{"b": "2"}))
	})
	stopped := n.other()
	stopped.With(0, func(o txlog.Owner) {
		lostToken = o.Token()
		n.Must(n.Commit(o, contents{"undone": "2"}))
	})
	stopped.close()
	restore()
	// The table now comes to the same position as those caches, by another way.
	n.other().With(0, func(o txlog.Owner) {
		testkit.Equal(t, "whether the token is new", o.Token() > lostToken, true)
		n.Must(n.Commit(o, contents{"c": "3"}))
	})
	for _, ahead := range []*node{n, n.at(n.url, stopped.dir)} {
		ahead.With(0, func(o txlog.Owner) { n.Holds(o, contents{"a": "1", "c": "3"}) })
	}
}

func TestAMessageFromBeforeARestoreConsumesNoLaterOne(t *testing.T) {
	for name, next := range map[string]func(*node, txlog.Owner) error{
		"a commit": func(n *node, o txlog.Owner) error { return n.Commit(o, nil) },
		"a read": func(n *node, o txlog.Owner) error {
			_, err := o.Next(n.Context(), n.Stream, time.Minute)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.With(0, func(o txlog.Owner) {
				restore := n.backUp()
				n.Must(n.send("undone"))
				n.Reads(o, "undone")
				restore()
				n.Must(n.send("one", "two"))
				n.isLost(name, next(n, o))
			})
			n.With(0, func(o txlog.Owner) { n.Reads(o, "one", "two") })
		})
	}
}

func TestAnEntryThatSomeoneDeletedIsReported(t *testing.T) {
	for position := 1; position <= 3; position++ {
		t.Run(fmt.Sprint(position), func(t *testing.T) {
			n := newNode(t)
			n.With(0, func(o txlog.Owner) {
				for i := range 3 {
					n.Must(n.Commit(o, contents{fmt.Sprint(i): "1"}))
				}
			})
			n.do(fmt.Sprint("DELETE FROM weir_entries WHERE position = ", position))
			_, err := n.other().log.Own(t.Context(), n.Table, 0)
			testkit.MustContain(t, fmt.Sprint(err), fmt.Sprint("entry ", position, " is missing"))
		})
	}
}

// With these defaults the server would keep commits only in its memory for 10 s.
func TestCommitsOutliveAKilledServerThatDoesNotSyncByDefault(t *testing.T) {
	testkit.Postgres(t) // it is not used, but where it runs, so can this
	t.Parallel()
	servers, err := servertest.StartDatabaseServers(testkit.FreePorts(t))
	t.Cleanup(func() { testkit.Must(t, servers.Script("stop")) })
	testkit.Must(t, err)
	admin := newNodeAt(t, servers.URLs["postgres"])
	admin.do("ALTER SYSTEM SET wal_writer_delay = '10s'")
	admin.do("ALTER USER weir SET synchronous_commit = off; SELECT pg_reload_conf()")
	admin.close()

	n := admin.at(admin.url, t.TempDir())
	view, err := n.log.View(t.Context(), n.Table, 0)
	n.Must(err)
	defer view.Close()
	want := contents{}
	n.With(0, func(o txlog.Owner) {
		for i := range 20 {
			want[fmt.Sprint(i)] = "1"
			n.Must(n.Commit(o, want))
		}
		n.Must(n.send("sent"))
		n.Must(servers.Script("kill", "postgres"))
		n.isLost("a commit with no server", n.Commit(o, contents{"lost": "1"}))
	})
	refreshed := make(chan error)
	go func() { refreshed <- view.Refresh(context.WithoutCancel(t.Context())) }()
	n.Must(servers.Script("restart", "postgres"))
	n.Must(<-refreshed)
	n.Holds(view, want)
	n.With(0, func(o txlog.Owner) {
		n.Holds(o, want)
		n.Reads(o, "sent")
	})
}

// A name that is too long to notify of stands for a full notification queue, which any user of the server can cause.
func TestACommitCountsOnceThoughItCannotNotify(t *testing.T) {
	n := newNode(t)
	n.Stream = strings.Repeat("s", 8000)
	n.Must(n.log.Create(t.Context(), 1, txlog.Topic{Name: n.Stream}))
	sends := []send{{appends{}, make(chan error, 1)}, {appends{}, make(chan error, 1)}}
	for _, one := range sends {
		one.appends.add(slot{n.Stream, 0}, []byte("message"))
	}
	n.log.sendTogether(sends)
	testkit.Equal(t, "the messages", n.entries(), 2)
	n.Must(errors.Join(<-sends[0].done, <-sends[1].done))
}
