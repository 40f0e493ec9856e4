package remote

import (
	"compress/gzip"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/crypto/ssh/knownhosts"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/workflow"
)

// The manual's recipes that need a server, with nothing changed but its address.

const (
	recipeHead = "name: w\npartition: {max_scale_factor: 1}\n"
	totalsOf   = `collect: {from: a.csv, fields: {charge: decimal}}
steps:
  - aggregate: {by: [subscriber], values: {charge: sum(charge)}}
`
	charges      = "subscriber,charge\n0046,0.10\n0046,0.20\n"
	totalCharges = "subscriber,charge\n0046,0.30\n"
)

func TestTheRecipeToCollectFromS3(t *testing.T) {
	t.Parallel()
	bucket := servertest.S3(t)
	f := &feed{harness: embedded(t), store: bucket}
	f.Env = []string{"AWS_ACCESS_KEY_ID=" + servertest.S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + servertest.S3SecretKey}
	f.Write("workflow.yaml", recipeHead+"forward: {to: out, columns: [id]}\n"+testkit.Recipe(t, "docs/guide/read-files.md#s3",
		"s3://bills/", bucket.URL(""), "  s3:\n", fmt.Sprintf("  s3:\n    endpoint: %s\n", bucket.Settings.Endpoint)))
	f.store.Write("usage/2026/03/a.csv.gz", gzipped(t, ids(1, 3)))
	f.store.Write("usage/notes.txt", "no records")
	f.collects(workflow.Summary{Files: 1, Read: 3})
	testkit.Must(t, f.hasIDs(3))
	f.holds("done/2026/03/a.csv.gz", "usage/notes.txt")
}

func gzipped(t *testing.T, text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	testkit.Must(t, err)
	testkit.Must(t, w.Close())
	return packed.String()
}

func TestTheRecipeToCollectOverSFTP(t *testing.T) {
	t.Parallel()
	folder := servertest.SFTP(t)
	f := &feed{harness: embedded(t), store: folder}
	f.Write("keys/weir", f.Read(folder.Settings.KeyFile))
	f.Write("workflow.yaml", recipeHead+"forward: {to: out, columns: [id]}\n"+testkit.Recipe(t, "docs/guide/read-files.md#sftp",
		"sftp://weir@switch.example.com/", folder.URL(""), "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI...", folder.Settings.HostKeys[0]))
	f.store.Write("var/cdr/a.csv", ids(1, 3))
	f.store.Write("var/cdr/a.csv.done", "")
	f.store.Write("var/cdr/b.csv", ids(4, 5))
	f.collects(workflow.Summary{Files: 1, Read: 3})
	testkit.Must(t, f.hasIDs(3))
	f.holds("var/cdr/b.csv")
}

// writesTotals runs a recipe for forward, which must put one file of totals in a folder of the store.
func (f *feed) writesTotals(recipe, folder string) {
	f.Write("workflow.yaml", recipeHead+totalsOf+recipe)
	f.Write("a.csv", charges)
	f.run(0)
	files := slices.DeleteFunc(f.store.Names(), func(name string) bool { return filepath.Dir(name) != folder })
	if len(files) != 1 || f.store.Read(files[0]) != totalCharges {
		f.Fatalf("%s holds %q, want one file of %q", folder, files, totalCharges)
	}
}

func TestTheRecipeToForwardToS3(t *testing.T) {
	t.Parallel()
	bucket := servertest.S3(t)
	f := &feed{harness: embedded(t), store: bucket}
	f.Env = []string{"S3_KEY=" + servertest.S3AccessKey, "S3_SECRET=" + servertest.S3SecretKey}
	f.writesTotals(testkit.Recipe(t, "docs/guide/output.md#s3",
		"s3://billing/", bucket.URL(""), "s3: {", fmt.Sprintf("s3: {endpoint: %q, ", bucket.Settings.Endpoint)), "usage")
}

func TestTheRecipeToForwardOverSFTP(t *testing.T) {
	t.Parallel()
	folder := servertest.SFTP(t)
	f := &feed{harness: embedded(t), store: folder}
	f.Write("id_ed25519", f.Read(folder.Settings.KeyFile))
	f.Write("known_hosts", knownhosts.Normalize(folder.Settings.Address)+" "+folder.Settings.HostKeys[0]+"\n")
	f.writesTotals(testkit.Recipe(t, "docs/guide/output.md#sftp", "sftp://weir@billing.example.com/", folder.URL("")), "inbox")
}

func TestTheRecipeToForwardToKafka(t *testing.T) {
	to := fromTopic(t, onKafka)
	to.Write("workflow.yaml", recipeHead+totalsOf+testkit.Recipe(t, "docs/guide/output.md#kafka", "usage-totals", to.topic))
	to.Write("a.csv", charges)
	to.run(0)
	reader := to.source.Client(t, kgo.ConsumeTopics(to.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	var got []string
	for got == nil && ctx.Err() == nil {
		for _, r := range reader.PollFetches(ctx).Records() {
			got = append(got, fmt.Sprintf("%s %s", r.Key, r.Value))
		}
	}
	if want := []string{`0046 {"subscriber":"0046","charge":0.30}`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
