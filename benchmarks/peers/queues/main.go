// Command queues adds jobs that do nothing to River or Asynq, and then runs them. It
// prints the nanoseconds that each half took. It is a module of its own, so that
// Weir does not depend on its peers.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"sync/atomic"
	"time"
)

var (
	system  = flag.String("system", "river", "river or asynq")
	address = flag.String("address", "", "of its empty server")
	jobs    = flag.Int("jobs", 100_000, "in all")
	threads = flag.Int("threads", 2000, "jobs that run at once")
	batch   = flag.Int("batch", 5000, "jobs that are added at once")

	ran atomic.Int64
)

// peer is a queue whose handler counts in ran.
type peer interface {
	add(ctx context.Context) error
	start(ctx context.Context) error
	unfinished(ctx context.Context) (bool, error)
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	var p peer
	if *system == "asynq" {
		p = newAsynq()
	} else if p, err = newRiver(ctx); err != nil {
		return err
	}
	began := time.Now()
	if err := p.add(ctx); err != nil {
		return err
	}
	added := time.Now()
	err = p.start(ctx)
	for more := true; more && err == nil; {
		time.Sleep(50 * time.Millisecond)
		if ran.Load() >= int64(*jobs) {
			more, err = p.unfinished(ctx)
		}
	}
	fmt.Println(added.Sub(began).Nanoseconds(), time.Since(added).Nanoseconds())
	return err
}
