package logtest

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/weir/internal/storage/txlog"
)

func rangesGoBothWays(f, _ *Fixture) {
	f.With(0, func(o txlog.Owner) {
		f.Must(f.Commit(o, kv{"a": "1", "b": "2", "bb": "3", "c": "4"}))
		for backwards, want := range map[bool]string{false: "b2bb3", true: "bb3b2"} {
			got := ""
			f.Must(o.Range([]byte("b"), []byte("c"), backwards, func(key, value []byte) error {
				got += string(key) + string(value)
				return nil
			}))
			if got != want {
				f.Errorf("got %s, want %s", got, want)
			}
		}
		picked := ""
		f.Must(o.Pick([][]byte{[]byte("a"), []byte("ba"), []byte("c"), []byte("d")}, func(key, value []byte) error {
			picked += string(key) + string(value)
			return nil
		}))
		if picked != "a1c4" {
			f.Errorf("picked %s", picked)
		}
	})
}

func anyoneCanSend(f, other *Fixture) {
	const senders, each = 4, 5
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for n := range each {
				var txn txlog.Txn
				txn.Send(f.Stream, 0, fmt.Append(nil, sender, n))
				txn.Insert(f.Shared, []byte("sent"), []byte("yes"))
				if err := other.Log.Send(f.Context(), &txn); err != nil {
					f.Error(err)
				}
			}
		})
	}
	sending.Wait()
	f.With(0, func(o txlog.Owner) {
		var next [senders]int
		for range senders * each {
			var sender, n int
			_, err := fmt.Sscan(f.Next(o), &sender, &n)
			f.Must(err)
			if n != next[sender] {
				f.Fatalf("sender %d's message %d came in place of %d", sender, n, next[sender])
			}
			next[sender]++
		}
	})
	view, err := f.Log.View(f.Context(), f.Shared, 0)
	f.Must(err)
	defer view.Close()
	f.Holds(view, kv{"sent": "yes"})
}

func watcherIsWoken(f, other *Fixture) {
	send := func(message string) {
		f.Must(other.Log.Send(f.Context(), &txlog.Txn{
			Messages: []txlog.Message{{Stream: f.Stream, Data: []byte(message)}},
		}))
	}
	f.With(0, func(o txlog.Owner) {
		woken := make(chan struct{}, 100)
		err := o.Watch(f.Context(), f.Stream, func() { woken <- struct{}{} })
		f.Must(err)
		for i, want := range []string{"one", strings.Repeat("two", 1_000_000), "three"} {
			var got []byte
			for send(want); got == nil; f.Must(err) {
				select {
				case <-woken:
					got, err = o.Next(f.Context(), f.Stream, 0)
				case <-time.After(time.Minute):
					f.Fatalf("not woken for message %d", i)
				}
			}
			if string(got) != want {
				f.Fatalf("read %.20q, want %.20q", got, want)
			}
			if i == 1 {
				f.Must(f.Commit(o, nil))
			}
		}
	})
	other.With(0, func(o txlog.Owner) { f.Reads(o, "three") })
}
