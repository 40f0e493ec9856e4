// Command claims acknowledges insurance claims after a delay that depends on the customer's tier.
//
//	go run ./examples/claims examples/claims/queues.yaml examples/claims/claims.json
//
// It runs until it is stopped. Started again, it keeps the times and adds no claim twice.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"example.com/weir/queue"
)

const acknowledgements = "acknowledgements"

var delays = map[string]time.Duration{"Silver": 8 * time.Hour, "Gold": 6 * time.Hour, "Diamond": 4 * time.Hour}

type claim struct {
	Number   string `json:"number"`
	Customer string `json:"customer"`
	Tier     string `json:"tier"`
}

// submit adds all the claims or none.
func submit(ctx context.Context, client *queue.Client, claims []claim) error {
	batch := client.Batch()
	for _, c := range claims {
		delay, known := delays[c.Tier]
		if !known {
			return fmt.Errorf("claim %s: there is no tier %q", c.Number, c.Tier)
		}
		batch.Add(queue.New{Queue: acknowledgements, ID: c.Number, Args: c, Delay: delay})
	}
	return batch.Commit(ctx)
}

// acknowledge is where a real program would send mail, with the job's id as its idempotency key.
func acknowledge(out io.Writer) queue.Code {
	return queue.Handler("acknowledge", func(_ context.Context, job queue.Job[claim]) error {
		_, err := fmt.Fprintf(out, "Dear %s, we have your claim %s.\n", job.Args.Customer, job.Args.Number)
		return err
	})
}

func serve(ctx context.Context, client *queue.Client, claimsFile string, out io.Writer) error {
	var claims []claim
	text, err := os.ReadFile(claimsFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &claims); err != nil {
		return fmt.Errorf("%s: %w", claimsFile, err)
	}
	if err := errors.Join(client.Register(acknowledge(out)), submit(ctx, client, claims)); err != nil {
		return err
	}
	log.Printf("%d claims are in the queue", len(claims))
	return client.Work(ctx)
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: claims QUEUE_FILE CLAIMS_FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	client, err := queue.Open(ctx, queue.Options{}, os.Args[1])
	if err == nil {
		err = errors.Join(serve(ctx, client, os.Args[2], os.Stdout), client.Close())
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
