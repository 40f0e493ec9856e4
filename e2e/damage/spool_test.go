package damage

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/cli/doctor"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/profiles"
	"example.com/weir/workflow"
)

const spoolDir = data + "/worker-spool"

// withSpool calls use as on a node whose brokers are out of reach.
func (s site) withSpool(o backend.Options, use func(*service.Service) error) error {
	config, err := profiles.LoadQueues(s.path("queues.yaml"))
	s.must(err)
	service, err := service.New(config, o)
	s.must(err)
	service.Close(errors.New("no brokers"))
	return service.Spooling(s.Context(), s.path(spoolDir), func(context.Context) error { return use(service) })
}

// spool adds a job, and returns the spool's size.
func (s site) spool(o backend.Options, id string) (sizeBytes int64) {
	s.must(s.withSpool(o, func(service *service.Service) error {
		_, err := service.Post(s.Context(), []machine.Job{{Queue: "q", ID: id}})
		sizeBytes = service.Spooled()
		return err
	}))
	return sizeBytes
}

// examineSpool stops doctor before it waits for the brokers.
func (s site) examineSpool(o backend.Options, level doctor.Level) (texts []string) {
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	_ = doctor.Examine(ctx, o, []string{s.path("queues.yaml")}, func(f doctor.Finding) {
		if !strings.HasSuffix(f.Subject, spoolDir) {
			return
		}
		stop()
		if f.Level == level {
			texts = append(texts, f.Text)
		}
	})
	return texts
}

func TestSpool(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	o := backend.Options{Kafka: backend.Kafka{Brokers: []string{silent.Addr().String()}}}

	var sizeBytes int64
	story{
		begin: func(s site) {
			s.write("queues.yaml", queueFile)
			s.spool(o, "first")
			sizeBytes = s.spool(o, "second")
		},
		finish: func(s site) error {
			return s.withSpool(o, func(service *service.Service) error {
				return expect("bytes spooled", service.Spooled(), sizeBytes)
			})
		},
		problems: func(s site) []string { return s.examineSpool(o, doctor.Problem) },
	}.tell(t, ".log", ".sst", "MANIFEST", "marker.manifest", "inventory")
}

func TestANodeThatDoesNotListenForwardsItsSpool(t *testing.T) {
	cluster := testkit.Connect(t)
	t.Parallel()
	s := site{t, t.TempDir()}
	o := backend.Options{Kafka: backend.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}}
	s.write("queues.yaml", "queues:\n  standard: {partitions: 1}\n"+
		"  q: {partitions: 1, handler: {exec: [touch, ran]}}\n")
	s.spool(o, "left")
	s.must(expect("doctor's warnings", len(s.examineSpool(o, doctor.Warning)), 1))

	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	var workErr error
	working.Go(func() { workErr = workflow.WorkOn(ctx, o, s.path("queues.yaml")) })
	err := rig.Until(ctx, time.Minute, func() error {
		_, err := os.Stat(s.path("ran"))
		return err
	})
	stop()
	working.Wait()
	s.must(errors.Join(err, workErr))
}
