package queue_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/weir/queue"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	data, _ := os.MkdirTemp("", "weir-")
	defer func() { _ = os.RemoveAll(data) }()
	client, err := queue.Open(ctx, queue.Options{Data: data})
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = client.Close() }()

	type Mail struct{ To, Subject string }
	err = client.Register(queue.Handler("mail", func(_ context.Context, job queue.Job[Mail]) error {
		fmt.Println(job.Args.Subject, "to", job.Args.To)
		if job.Label == "last" {
			stop()
		}
		return nil
	}))
	if err != nil {
		log.Print(err)
		return
	}

	// Both are added, or neither. With one key, they run in this order.
	batch := client.Batch()
	batch.Add(queue.New{Handler: "mail", Key: "ana", Args: Mail{"ana@example.com", "Welcome"}})
	batch.Add(queue.New{Handler: "mail", Key: "ana", Args: Mail{"ana@example.com", "Invoice"}, Label: "last"})
	fmt.Println("added:", batch.Commit(ctx))
	fmt.Println("stopped:", client.Work(ctx))
	// Output:
	// added: <nil>
	// Welcome to ana@example.com
	// Invoice to ana@example.com
	// stopped: <nil>
}
