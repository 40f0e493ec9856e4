package backend_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
)

func TestAnEmbeddedLogHasOneProcessAndOutlivesIt(t *testing.T) {
	o := backend.WithDefaults(backend.Options{Kafka: backend.Kafka{TopicPrefix: "ignored"}}, t.TempDir())
	with := func(use func(*backend.Backend) error) error { return backend.With(t.Context(), o, "run", false, use) }
	testkit.Must(t, with(func(b *backend.Backend) error {
		testkit.Equal(t, "the topic prefix", b.TopicPrefix(), "weir")
		if err := with(func(*backend.Backend) error { return nil }); !errors.Is(err, pebbledb.ErrInUse) {
			t.Errorf("a second opening: %v", err)
		}
		return b.Log.Create(t.Context(), 3, txlog.Topic{Name: "t"})
	}))
	testkit.Must(t, with(func(b *backend.Backend) error {
		testkit.Equal(t, "the topics", fmt.Sprint(b.Log.Topics(t.Context(), "")), "map[t:3] <nil>")
		return nil
	}))
}

func TestEveryMistakeIsNamedByItsFlag(t *testing.T) {
	kafka := backend.Kafka{Brokers: []string{"ana@localhost"}, TopicPrefix: "a b", Timeout: -1}
	err := backend.Validate(backend.WithDefaults(backend.Options{Kafka: kafka, MemoryBytes: -1}, ""))
	testkit.Equal(t, "whether it is a mistake", errors.Is(err, errs.ErrMistake), true)
	testkit.MustContain(t, err.Error(), "--topic-prefix", "--memory cannot", "--broker-timeout cannot", "--brokers takes")
}

func TestNodesOnKafkaShareTheFolderForLargeMessages(t *testing.T) {
	o := backend.Options{Data: "own"}
	testkit.Equal(t, "embedded", backend.DefaultLargeDir(o, "files"), "own/large")
	o.Kafka.Brokers = []string{"localhost:1"}
	testkit.Equal(t, "on Kafka", backend.DefaultLargeDir(o, "files"), "files/.weir/large")
}

func TestRestrictLeavesAloneWhatIsNotWeirs(t *testing.T) {
	data := filepath.Join(t.TempDir(), "data")
	create := func(name string) {
		path := filepath.Join(data, name)
		testkit.Must(t, errors.Join(os.MkdirAll(path, 0o755), os.Chmod(path, 0o755)))
	}
	mode := func(name string) os.FileMode {
		info, err := os.Stat(filepath.Join(data, name))
		testkit.Must(t, err)
		return info.Mode().Perm()
	}
	create("")
	create("worker-spool")
	create("photos")
	testkit.Must(t, backend.Restrict(data))
	testkit.Equal(t, "the modes", [3]os.FileMode{mode(""), mode("worker-spool"), mode("photos")}, [3]os.FileMode{0o755, 0o700, 0o755})

	testkit.Must(t, os.Remove(filepath.Join(data, "photos")))
	testkit.Must(t, backend.Restrict(data))
	testkit.Equal(t, "the mode of a folder that is all Weir's", mode(""), 0o700)
}
