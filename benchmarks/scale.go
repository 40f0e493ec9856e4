package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"example.com/weir/internal/testkit/workload"
)

type scaleCommand struct {
	Workers int `default:"8" help:"Compared with one. There are twice as many partitions."`
	Rate    int `default:"20000" help:"Each worker's --max-rate."`
	Rows    int `default:"2000000"`
}

func (c *scaleCommand) Run(ctx context.Context, b *bench) error {
	return b.withCluster(ctx, 1, nil, "", func(kafka *cluster) error {
		counts := []int{1, c.Workers}
		took := make([]time.Duration, len(counts))
		for i, workers := range counts {
			measure := func(ctx context.Context, s *deployment) (err error) {
				took[i], err = c.timeBatch(ctx, s, workers)
				return err
			}
			if err := b.withDeployment(ctx, kafka, fmt.Sprint("scale-", i), 2*c.Workers, measure); err != nil {
				return err
			}
		}
		fmt.Printf("%d rows on %d partitions, each worker held to %d a second; every output equals the reference\n\n",
			c.Rows, 2*c.Workers, c.Rate)
		fmt.Print("| Workers | Wall | Rows a second | To one worker |\n|---|---|---|---|\n")
		for i, workers := range counts {
			fmt.Printf("| %d | %.1f s | %.0f | %.2f |\n",
				workers, took[i].Seconds(), float64(c.Rows)/took[i].Seconds(), took[0].Seconds()/took[i].Seconds())
		}
		return nil
	})
}

// timeBatch times `collector --wait`, with the workers already in their group.
func (c *scaleCommand) timeBatch(ctx context.Context, s *deployment, count int) (time.Duration, error) {
	const files = 20
	var workers []*node
	for i := range count {
		workers = append(workers,
			s.node("worker", fmt.Sprint("worker-", i+1), "--max-rate", fmt.Sprint(c.Rate)).start())
	}
	usage := workload.Usage{Seed: 1, RowsPerFile: c.Rows / files, Subscribers: 10_000, Conflicts: true}
	if err := usage.WriteFiles(s.path("in"), 0, files); err != nil {
		return 0, err
	}
	for _, worker := range workers {
		if _, err := worker.awaitShare(ctx, s.partitions/count); err != nil {
			return 0, err
		}
	}
	syscall.Sync()
	began := time.Now()
	err := s.collect(ctx, "--wait")
	took := time.Since(began)
	for _, worker := range workers {
		err = errors.Join(err, worker.stop())
	}
	if err == nil {
		_, err = s.check("out")
	}
	return took, err
}
