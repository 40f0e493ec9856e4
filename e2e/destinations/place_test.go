package destinations

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

// place is a destination, and a reader of it. Rows have their id in the first column.
type place interface {
	// yaml is the keys that name it, on one line.
	yaml() string
	// take returns the ids that have come since the last call, and removes their files.
	take() []string
	// leftovers returns what is staged.
	leftovers() []string
}

// files is a folder, a bucket or a folder on an SFTP server.
type files struct {
	*testing.T
	keys   string
	server interface {
		Names() []string
		Read(name string) string
		Write(name, text string)
		Remove(name string)
	}
	bucket *servertest.Bucket
	taken  []string
}

func inFolder(t *testing.T) *files {
	dir := testkit.NewFolder(t)
	return &files{T: t, keys: "to: " + dir.Path("out"), server: dir}
}

func onS3(t *testing.T) *files {
	b := servertest.S3(t)
	return &files{T: t, keys: fmt.Sprintf("to: %q, %s", b.URL("out"), b.YAML()), server: b, bucket: b}
}

func onSFTP(t *testing.T) *files {
	f := servertest.SFTP(t)
	return &files{T: t, keys: fmt.Sprintf("to: %q, %s", f.URL("out"), f.YAML()), server: f.Folder}
}

var filePlaces = map[string]func(*testing.T) *files{"folder": inFolder, "s3": onS3, "sftp": onSFTP}

func (f *files) yaml() string { return f.keys }

// names returns the files that a reader sees.
func (f *files) names() []string {
	return slices.DeleteFunc(f.server.Names(), func(name string) bool {
		return strings.Contains(name, "/.") || strings.HasSuffix(name, "/")
	})
}

func (f *files) take() (ids []string) {
	for _, name := range f.names() {
		if slices.Contains(f.taken, name) {
			f.Errorf("the name %s is used again", name)
		}
		ids = append(ids, firstColumn(f, name, []byte(f.server.Read(name)))...)
		f.taken = append(f.taken, name)
		f.server.Remove(name)
	}
	return ids
}

func (f *files) leftovers() []string {
	if f.bucket == nil {
		return slices.DeleteFunc(f.server.Names(), func(name string) bool {
			return !strings.Contains(name, "/.weir/") || strings.Contains(name, ".last-") // which is meant to stay
		})
	}
	page, err := f.bucket.ListMultipartUploads(f.Context(), f.bucket.Bucket, "", "", "", "", 1000)
	testkit.Must(f, err)
	var uploads []string
	for _, u := range page.Uploads {
		uploads = append(uploads, u.Key+" "+u.UploadID)
	}
	return uploads
}

func firstColumn(t testing.TB, name string, data []byte) (ids []string) {
	t.Helper()
	var text io.Reader = bytes.NewReader(data)
	var err error
	switch filepath.Ext(name) {
	case ".parquet":
		rows, err := parquet.Read[struct {
			ID string `parquet:"id,optional"`
		}](bytes.NewReader(data), int64(len(data)))
		testkit.Must(t, err)
		for _, row := range rows {
			ids = append(ids, row.ID)
		}
		return ids
	case ".gz":
		text, err = gzip.NewReader(text)
	case ".zst":
		text, err = zstd.NewReader(text, zstd.WithDecoderConcurrency(1))
	}
	testkit.Must(t, err)
	rows, err := csv.NewReader(text).ReadAll()
	testkit.Must(t, err)
	if len(rows) < 2 {
		t.Fatalf("%s has no rows", name)
	}
	for _, row := range rows[1:] {
		ids = append(ids, row[0])
	}
	return ids
}

// topic is one with three partitions, read committed.
type topic struct {
	*testing.T
	*testkit.Cluster
	name, server string
	reader       *kgo.Client
	next         [3]int64
}

// onOwnCluster returns a topic that is written in the engine's commits.
func onOwnCluster(t *testing.T) *topic {
	k := &topic{T: t, Cluster: testkit.Connect(t)}
	k.name = k.Prefix + ".rows"
	_, err := k.Admin.CreateTopic(t.Context(), int32(len(k.next)), 1, nil, k.name)
	testkit.Must(t, err)
	k.Settle(t)
	k.reader = k.Client(t, kgo.ConsumeTopics(k.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	return k
}

// onOtherCluster names the brokers, so the topic is written to as on a cluster that the engine does not run on.
func onOtherCluster(t *testing.T, workflow string) *topic {
	k := onOwnCluster(t)
	k.server = strings.Join(k.Brokers, ",")
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		all, _ := k.Admin.ListTopics(ctx) // what is left behind does no harm
		_, _ = k.Admin.DeleteTopics(ctx, slices.DeleteFunc(all.Names(), func(name string) bool {
			return !strings.HasPrefix(name, "weir-progress."+workflow+".")
		})...)
	})
	return k
}

func (k *topic) yaml() string        { return fmt.Sprintf("to: %q", "kafka://"+k.server+"/"+k.name) }
func (k *topic) leftovers() []string { return nil }

// messages reads up to the first transaction that is still open.
func (k *topic) messages() (messages []*kgo.Record) {
	ctx, cancel := context.WithTimeout(k.Context(), testkit.Patience)
	defer cancel()
	ends, err := k.Admin.ListCommittedOffsets(ctx, k.name)
	testkit.Must(k, err)
	for p, end := range ends[k.name] {
		for p >= 0 && k.next[p] < end.Offset {
			for _, r := range k.reader.PollFetches(ctx).Records() {
				k.next[r.Partition] = r.Offset + 1
				if !r.Attrs.IsControl() {
					messages = append(messages, r)
				}
			}
			testkit.Must(k, ctx.Err())
		}
	}
	return messages
}

func (k *topic) take() (ids []string) {
	for _, m := range k.messages() {
		var row struct{ ID string }
		testkit.Must(k, json.Unmarshal(m.Value, &row))
		ids = append(ids, row.ID)
	}
	return ids
}
