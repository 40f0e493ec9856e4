package main

import (
	"os"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/queue"
)

func TestEachOrderThatIsStoredGetsOneReceipt(t *testing.T) {
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) {
			db := servertest.NewDatabase(t, kind)
			t.Setenv("DATABASE_URL", db.URL.String())
			h := testkit.New(t)
			text, err := os.ReadFile("queues.yaml")
			h.Must(err)
			h.Write("queues.yaml", string(text))
			file := h.Path("queues.yaml")

			h.Must(run(t.Context(), file, order{"1001", "ada", 2500}))
			h.Assert(run(t.Context(), file, order{"1001", "ada", 2500}) != nil, "an order was placed twice")
			h.Assert(run(t.Context(), file, order{"1002", "ada", -1}) != nil, "an order for less than 0 was placed")

			server, err := queue.Open(t.Context(), queue.Options{}, file)
			h.Must(err)
			t.Cleanup(func() { h.Must(server.Close()) })
			h.Go(server.Work)
			h.Must(run(t.Context(), file, order{"1003", "ada", 700}))
			testkit.Eventually(t, "the receipts", func() string {
				sent, _ := os.ReadFile(h.Path("receipts.txt")) // until it is there
				return string(sent)
			}, `{"number":"1001","customer":"ada","cents":2500}{"number":"1003","customer":"ada","cents":700}`)
			db.Want("SELECT number FROM orders", "1001", "1003")
		})
	}
}
