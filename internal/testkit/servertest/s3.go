package servertest

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

// The keys of the S3 server.
const (
	S3AccessKey = "weir-test"
	S3SecretKey = "weir-test-secret"
)

// Bucket is one test's bucket on SeaweedFS.
type Bucket struct {
	*client.S3
	Settings profiles.S3
	t        testing.TB
}

var seaweed struct {
	once    sync.Once
	address string
	err     error
}

// NewBucket returns an empty bucket, which must be closed. The first call starts SeaweedFS on loopback.
func NewBucket(ctx context.Context) (*Bucket, error) {
	seaweed.once.Do(func() { seaweed.err = server{8, prepareSeaweed, seaweedReady}.start("weed") })
	if seaweed.err != nil {
		return nil, seaweed.err
	}
	return newBucket(ctx)
}

// S3 is NewBucket for a test. Only such a Bucket has Write, Read, Remove and Names.
func S3(t testing.TB) *Bucket {
	t.Helper()
	testkit.Tool(t, "weed")
	b, err := NewBucket(t.Context())
	testkit.Must(t, err)
	b.t = t
	t.Cleanup(b.Close)
	return b
}

func prepareSeaweed(dir string, ports []int) ([]string, error) {
	seaweed.address = fmt.Sprint("127.0.0.1:", ports[0])
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=2000", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]))
		args = append(args, fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "weir", "credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "List", "Write"]}]}`, S3AccessKey, S3SecretKey)
	return args, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600)
}

func seaweedReady() error {
	b, err := newBucket(context.Background())
	if err != nil {
		return err
	}
	defer b.Close()
	return b.put(context.Background(), "ready", "ready")
}

func newBucket(ctx context.Context) (b *Bucket, err error) {
	b = &Bucket{Settings: profiles.S3{
		Bucket: testkit.Name(), Endpoint: &url.URL{Scheme: "http", Host: seaweed.address}, Region: "us-east-1",
		AccessKey: S3AccessKey, SecretKey: S3SecretKey, Timeout: time.Minute,
	}}
	if b.S3, err = client.NewS3(&b.Settings); err != nil {
		return nil, err
	}
	return b, b.MakeBucket(ctx, b.Bucket, minio.MakeBucketOptions{})
}

// URL returns the address of a key or a prefix.
func (b *Bucket) URL(path string) string { return "s3://" + b.Bucket + "/" + path }

// YAML returns the key that goes beside the address in a workflow file, on one line.
func (b *Bucket) YAML() string {
	return fmt.Sprintf("s3: {endpoint: %q, region: %s, access_key: %s, secret_key: %s}",
		b.Settings.Endpoint, b.Settings.Region, S3AccessKey, S3SecretKey)
}

func (b *Bucket) put(ctx context.Context, key, text string) error {
	body := strings.NewReader(text)
	_, err := b.Client.PutObject(ctx, b.Bucket, key, body, body.Size(), minio.PutObjectOptions{})
	return err
}

// Write makes or replaces an object.
func (b *Bucket) Write(key, text string) {
	b.t.Helper()
	testkit.Must(b.t, b.put(b.t.Context(), key, text))
}

// Read returns an object's content.
func (b *Bucket) Read(key string) string {
	b.t.Helper()
	body, _, _, err := b.GetObject(b.t.Context(), b.Bucket, key, minio.GetObjectOptions{})
	testkit.Must(b.t, err)
	text, err := io.ReadAll(body)
	testkit.Must(b.t, err)
	testkit.Must(b.t, body.Close())
	return string(text)
}

// Remove deletes an object.
func (b *Bucket) Remove(key string) {
	b.t.Helper()
	testkit.Must(b.t, b.RemoveObject(b.t.Context(), b.Bucket, key, minio.RemoveObjectOptions{}))
}

// Names returns all keys.
func (b *Bucket) Names() (keys []string) {
	b.t.Helper()
	for object := range b.ListObjectsIter(b.t.Context(), b.Bucket, minio.ListObjectsOptions{Recursive: true}) {
		testkit.Must(b.t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}
