package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
)

// A supplier offers a folder's files to a deployment, and returns what follows "from:" in its workflow file.
type supplier func(ctx context.Context, s *deployment, dir string) (from string, _ error)

func onSFTP(_ context.Context, _ *deployment, dir string) (string, error) {
	folder, err := servertest.Serve(&testkit.Folder{Dir: dir})
	if err != nil {
		return "", err
	}
	return folder.URL("") + "\n  settle: 0s\n  " + folder.YAML(), nil
}

func onS3(ctx context.Context, _ *deployment, dir string) (string, error) {
	bucket, err := servertest.NewBucket(ctx)
	if err != nil {
		return "", err
	}
	defer bucket.Close()
	files, err := os.ReadDir(dir)
	for i := 0; err == nil && i < len(files); i++ {
		key, path := "in/"+files[i].Name(), filepath.Join(dir, files[i].Name())
		_, err = bucket.FPutObject(ctx, bucket.Bucket, key, path, minio.PutObjectOptions{})
	}
	return bucket.URL("in/") + "\n  " + bucket.YAML(), err
}

// inTopic gives each file a partition, and each line a message.
func inTopic(ctx context.Context, s *deployment, dir string) (string, error) {
	const topic = "usage"
	producer, err := s.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return "", err
	}
	defer producer.Close()
	files, err := os.ReadDir(dir)
	if err == nil {
		_, err = kadm.NewClient(producer).CreateTopic(ctx, int32(len(files)), 1, nil, topic)
	}
	for i := 0; err == nil && i < len(files); i++ {
		text, readErr := os.ReadFile(filepath.Join(dir, files[i].Name()))
		var messages []*kgo.Record
		for line := range bytes.Lines(text) {
			messages = append(messages, &kgo.Record{Topic: topic, Partition: int32(i), Value: bytes.TrimSpace(line)})
		}
		err = errors.Join(readErr, producer.ProduceSync(ctx, messages...).FirstErr())
	}
	return "kafka:///" + topic, err
}
