package backend

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog/kafka"
)

// Options say where and how workflows and queues run. The zero value runs them embedded.
type Options struct {
	// Data is local storage. The default is .weir beside the first file.
	Data  string
	Kafka Kafka
	Node  Node
	// MemoryBytes is what the process's tables, caches and buffers keep within. Past it
	// work gets slower. The default is 2 GB.
	MemoryBytes int
	// CommitInterval is the most work that a crash can undo. The default is 5 s.
	CommitInterval time.Duration
	// MaxRate limits the records that this process takes in a second. 0 is no limit.
	MaxRate int
	// StartAfresh counts input again although the destination shows that it was counted.
	StartAfresh bool
	Logger      *zap.Logger
	// Progress is told how much of a named phase of a batch is done.
	Progress func(phase string, done, total int64)
	// Now gives each batch its clock, and says when jobs are due.
	Now func() time.Time
}

// Secret is text that is never printed or logged.
type Secret = kafka.Secret

// Kafka selects and reaches a cluster. With no brokers, everything is embedded.
type Kafka struct {
	Brokers []string
	// TopicPrefix starts the name of every topic, group and transactional id. The default is weir.
	TopicPrefix string
	// Timeout is how long the brokers may be out of reach. The default is 1
	// minute, and no limit for a worker or a watcher.
	Timeout time.Duration
	// Replicas and MinInSync are for new topics. The defaults are 3, or as many as
	// there are brokers, and a majority of that.
	Replicas, MinInSync int

	TLS               bool
	CAFile            string
	CertFile, KeyFile string
	SASL              string // plain, scram-sha-256 or scram-sha-512
	User              string
	Password          Secret
}

// Node is how a worker or a watching collector takes part in a cluster.
type Node struct {
	Type     string // a label that `weir status` shows
	Standbys int    // further workers that keep each partition warm
	// SessionTimeout is how long a node can be silent before it loses its
	// partitions. The default is 6 s, the least that brokers allow by default.
	SessionTimeout time.Duration
	// BacklogPerWorker is how many waiting records call for one worker. The default is a million.
	BacklogPerWorker int64
	// StopOnFailure ends a worker whose output fails. By default it keeps trying, and the workflow shows as stuck.
	StopOnFailure bool

	// Gossip is the address to gossip on. Beyond loopback it needs GossipKey.
	Gossip, GossipAdvertise string
	GossipKey               Secret
	// Listen is the address to serve the console, the API and metrics on. With a
	// certificate and its key, which are PEM files, that is over TLS.
	Listen, ListenCert, ListenKey string
	// Listening, if set, is told the server's URL.
	Listening func(url string)
	// These let people in. Access is a file of named tokens and OIDC settings.
	AdminToken, ObserverToken, EnqueueToken Secret
	Access                                  string
}

// WithDefaults fills in what is left out, for files in a folder.
func WithDefaults(o Options, dir string) Options {
	o.Data = cmp.Or(o.Data, filepath.Join(dir, ".weir"))
	o.MemoryBytes = cmp.Or(o.MemoryBytes, 2_000_000_000)
	o.CommitInterval = cmp.Or(o.CommitInterval, 5*time.Second)
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	o.Kafka.TopicPrefix = cmp.Or(o.Kafka.TopicPrefix, "weir")
	o.Node.SessionTimeout = cmp.Or(o.Node.SessionTimeout, 6*time.Second)
	o.Node.BacklogPerWorker = cmp.Or(o.Node.BacklogPerWorker, 1_000_000)
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._-]{0,99}$`)

func (o Options) validate() error {
	var faults []error
	if !validPrefix.MatchString(o.Kafka.TopicPrefix) {
		faults = append(faults, errors.New("--topic-prefix can have up to 100 letters, digits, dots, - and _"))
	}
	for flag, value := range map[string]int64{
		"memory": int64(o.MemoryBytes), "commit-interval": int64(o.CommitInterval), "max-rate": int64(o.MaxRate),
		"broker-timeout": int64(o.Kafka.Timeout), "replication-factor": int64(o.Kafka.Replicas),
		"min-insync-replicas": int64(o.Kafka.MinInSync), "standbys": int64(o.Node.Standbys),
		"session-timeout": int64(o.Node.SessionTimeout), "backlog-per-worker": o.Node.BacklogPerWorker,
	} {
		if value < 0 {
			faults = append(faults, fmt.Errorf("--%s cannot be negative", flag))
		}
	}
	if err := errors.Join(append(faults, Gossip(o).Validate(), o.kafka().Validate())...); err != nil {
		return errs.Mark(err, errs.ErrMistake)
	}
	return nil
}

// DefaultLargeDir is the folder for large messages, unless the queue files name a place. The options
// must have their defaults. Nodes on Kafka have a data folder each, so they meet beside the files.
func DefaultLargeDir(o Options, filesDir string) string {
	if OnKafka(o) {
		o = WithDefaults(Options{}, filesDir)
	}
	return LargeDir(o.Data)
}

// OnKafka reports whether there are brokers. It is for a node's set-up: all other code goes by the txlog.Coordinator.
func OnKafka(o Options) bool { return len(o.Kafka.Brokers) > 0 }

// Gossip returns the settings for gossip.
func Gossip(o Options) gossip.Config {
	return gossip.Config{Bind: o.Node.Gossip, Advertise: o.Node.GossipAdvertise, Key: o.Node.GossipKey}
}

func (o Options) kafka() kafka.Config {
	k := o.Kafka
	return kafka.Config{
		Brokers:    k.Brokers,
		CacheBytes: Shares(o).StoreBytes,
		Patience:   k.Timeout,
		Replicas:   k.Replicas,
		MinInSync:  k.MinInSync,
		Logger:     o.Logger,
		Security: kafka.Security{
			TLS:      k.TLS,
			CAFile:   k.CAFile,
			CertFile: k.CertFile,
			KeyFile:  k.KeyFile,
			SASL:     k.SASL,
			User:     k.User,
			Password: k.Password,
		},
	}
}

// ErrNeverRan means that the log has nothing of a workflow.
var ErrNeverRan = errors.New("the workflow has not run here")
