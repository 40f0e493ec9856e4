package payload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"

	"example.com/weir/internal/connect/client"
)

// bucket is a store under a prefix in S3.
type bucket struct {
	*client.S3
	prefix string
}

func (b bucket) put(ctx context.Context, name string, data []byte) error {
	options := minio.PutObjectOptions{DisableMultipart: true}
	_, err := b.Client.PutObject(ctx, b.Bucket, b.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return b.Explain(err)
}

func (b bucket) get(ctx context.Context, name string, data []byte) error {
	body, _, _, err := b.GetObject(ctx, b.Bucket, b.prefix+name, minio.GetObjectOptions{})
	if err == nil {
		_, err = io.ReadFull(body, data)
		err = errors.Join(err, body.Close())
	}
	return b.Explain(err)
}

func (b bucket) remove(ctx context.Context, name string) error {
	return b.Explain(b.RemoveObject(ctx, b.Bucket, b.prefix+name, minio.RemoveObjectOptions{}))
}

func (b bucket) list(ctx context.Context, prefix string) (names []string, err error) {
	for object := range b.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if object.Err != nil {
			return nil, b.Explain(object.Err)
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	return names, nil
}
