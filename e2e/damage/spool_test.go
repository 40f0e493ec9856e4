package damage

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"example.com/weir/internal/cli/doctor"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/node"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

const spoolDir = data + "/worker-spool"

// withSpool calls use as on a node whose brokers are out of reach.
func (h harness) withSpool(o backend.Options, use func(*service.Service) error) error {
	config, err := profiles.LoadQueues(h.Path("queues.yaml"))
	h.Must(err)
	service, err := service.New(config, o)
	h.Must(err)
	service.Close(errors.New("no brokers"))
	return service.Spooling(h.Context(), h.Path(spoolDir), func(context.Context) error { return use(service) })
}

// spool adds a job, and returns the spool's size.
func (h harness) spool(o backend.Options, id string) (sizeBytes int64) {
	h.Must(h.withSpool(o, func(service *service.Service) error {
		_, err := service.Post(h.Context(), []machine.Job{{Queue: "q", ID: id}})
		sizeBytes = service.Spooled()
		return err
	}))
	return sizeBytes
}

// examineSpool stops doctor before it waits for the brokers.
func (h harness) examineSpool(o backend.Options, level doctor.Level) (texts []string) {
	ctx, stop := context.WithCancel(h.Context())
	defer stop()
	_ = doctor.Examine(ctx, o, []string{h.Path("queues.yaml")}, func(f doctor.Finding) {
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
		begin: func(h harness) {
			h.Write("queues.yaml", queueFile)
			h.spool(o, "first")
			sizeBytes = h.spool(o, "second")
		},
		finish: func(h harness) error {
			return h.withSpool(o, func(service *service.Service) error {
				return expect("bytes spooled", service.Spooled(), sizeBytes)
			})
		},
		problems: func(h harness) []string { return h.examineSpool(o, doctor.Problem) },
	}.tell(t, ".log", ".sst", "MANIFEST", "marker.manifest", "inventory")
}

func TestANodeThatDoesNotListenForwardsItsSpool(t *testing.T) {
	cluster := testkit.Connect(t)
	t.Parallel()
	h := harness{testkit.New(t)}
	o := backend.Options{Kafka: backend.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix}}
	h.Write("queues.yaml", "queues:\n  standard: {partitions: 1}\n"+
		"  q: {partitions: 1, handler: {exec: [touch, ran]}}\n")
	h.spool(o, "left")
	h.Must(expect("doctor's warnings", len(h.examineSpool(o, doctor.Warning)), 1))

	h.Go(func(ctx context.Context) error {
		return node.WorkOn(ctx, node.Options{Options: o}, h.Path("queues.yaml"))
	})
	h.Until(func() error {
		_, err := os.Stat(h.Path("ran"))
		return err
	})
}
