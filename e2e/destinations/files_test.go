package destinations

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/testkit/servertest"
)

var loopback = regexp.MustCompile(`127\.0\.0\.1:\d+`)

func hasNames(t *testing.T, to *files, want ...string) {
	t.Helper()
	got := to.names()
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestNamesListingsAndManifests(t *testing.T) {
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			to := open(t)
			h.workflow(1, "steps: [dedup: {fields: [id]}]",
				`forward: {`+to.yaml()+`, name: "{field:region}/cdr-{seq:3}.csv.gz", compression: gzip, max_file_rows: 2}`,
				`rejects: {forward: {`+to.yaml()+`, name: "bad-{seq:1}", format: parquet}}`,
				`duplicates: {forward: {`+to.yaml()+`, name: "again-{batch}-{seq:1}", format: jsonl}}`)
			h.Write("in/a.csv", "id,region,amount\n0,eu,1\n1,../../up,1\n2,eu,1\n3,eu,1\n0,eu,1\n4,,1\n5,eu,x\n")
			h.weir(3, "run")
			h.Write("in/b.csv", "id,region,amount\n5,eu,1\n")
			h.weir(0, "run")
			hasNames(t, to, "out/%2E.%2F..%2Fup/cdr-002.csv.gz", "out/again-000001-1.jsonl", "out/bad-1.parquet",
				"out/eu/cdr-001.csv.gz", "out/eu/cdr-003.csv.gz", "out/eu/cdr-005.csv.gz", "out/null/cdr-004.csv.gz")
			testkit.MustContain(t, to.server.Read("out/again-000001-1.jsonl"), `{"file":"in/a.csv","line":6,"raw":"0,eu,1"}`)

			listed := 0
			for _, name := range to.server.Names() {
				if !strings.HasSuffix(name, ".manifest") {
					continue
				}
				var manifest struct{ Outputs []tally.Output }
				testkit.Must(t, json.Unmarshal([]byte(to.server.Read(name)), &manifest))
				for _, o := range manifest.Outputs {
					text := to.server.Read(o.Name[strings.LastIndex(o.Name, "/out/")+1:])
					listed++
					if o.Bytes != int64(len(text)) || o.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) {
						t.Errorf("%+v is not of the file", o)
					}
				}
			}
			if listed != len(to.names()) || len(to.leftovers()) > 0 {
				t.Errorf("the manifests list %d files, and %q are left", listed, to.leftovers())
			}
			to.server.Remove("out/again-000001-1.jsonl")
			to.server.Remove("out/bad-1.parquet")
			testkit.Must(t, eachOnce(to.take(), 6))
		})
	}
}

func TestNoNumberIsUsedAgainAfterARescale(t *testing.T) {
	h := newHarness(t)
	to := inFolder(t)
	h.workflow(1, "steps: [dedup: {fields: [id]}]", `forward: {`+to.yaml()+`, name: "{seq}"}`)
	h.addRows(10)
	h.weir(0, "run")
	h.weir(2, "rescale 2", "add {partition}")
	ids := to.take()
	for _, partitions := range []int{3, 1, 4} {
		h.workflow(partitions, "steps: [dedup: {fields: [id]}]",
			`forward: {`+to.yaml()+`, name: "{partition}-{seq}", max_file_rows: 10}`)
		h.weir(0, fmt.Sprint("rescale ", partitions))
		h.addRows(100)
		h.weir(0, "run")
		ids = append(ids, to.take()...)
	}
	testkit.Must(t, eachOnce(ids, h.rows))
}

func TestAFileIsPublishedAtItsAgeWhileTheBatchGoesOn(t *testing.T) {
	h := newHarness(t)
	to := inFolder(t)
	h.workflow(1, "forward: {"+to.yaml()+", max_file_age: 10ms}")
	h.addRows(100_000)
	run := h.Start("weir", "run", "w.yaml", "--max-rate", "10000", "--commit-interval", "1h")
	var ids []string
	h.Until(func() error {
		ids = to.take()
		if len(ids) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	if !run.Kill() || len(ids) == h.rows {
		t.Fatal("nothing came before the end of the batch")
	}
	h.weir(0, "run")
	testkit.Must(t, eachOnce(append(ids, to.take()...), h.rows))
}

func TestMoreValuesThanOpenFiles(t *testing.T) {
	h := newHarness(t)
	to := inFolder(t)
	h.workflow(1, `forward: {`+to.yaml()+`, name: "{field:id}-{seq}"}`)
	h.addRows(1010)
	h.weir(0, "run")
	testkit.Must(t, eachOnce(to.take(), h.rows))
}

func TestABatchGoesOnOnceItsDestinationIsCorrected(t *testing.T) {
	h := newHarness(t)
	bucket := onS3(t)
	server := onSFTP(t)
	h.addRows(10)
	wrongKey := "forward: {" + strings.Replace(bucket.yaml(), servertest.S3SecretKey, "wrong", 1) + "}"
	h.workflow(2, wrongKey)
	h.weir(1, "run", "cannot see what has been published", "check s3.secret_key")
	// With the manifests elsewhere, the batch begins before the key is tried.
	h.workflow(2, wrongKey, "audit: {manifests: manifests}")
	h.weir(1, "run", "output to s3://", "check s3.secret_key", "nothing is lost")
	server.server.Write("out", "a file in the folder's place")
	h.workflow(2, "forward: {"+server.yaml()+"}")
	h.weir(1, "run", "output to sftp://", "nothing is lost")
	to := inFolder(t)
	h.workflow(2, "forward: {"+to.yaml()+"}")
	h.weir(0, "run")
	testkit.Must(t, eachOnce(to.take(), h.rows))
}

// The file has several parts on S3. Its connection is cut once, in the middle.
func TestALargeFileOutlastsADroppedConnection(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *files{"s3": onS3, "sftp": onSFTP} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			to := open(t)
			server := loopback.FindString(to.yaml())
			proxy := servertest.NewProxy(t, server)
			cut := false
			proxy.CutIf(func(passed int64) bool {
				now := !cut && passed > 6<<20
				cut = cut || now
				return now
			})
			h.workflow(1, "forward: {"+strings.Replace(to.yaml(), server, proxy.Address, 1)+"}")
			text := []byte("id,amount,noise\n")
			r := rand.New(rand.NewPCG(8, 8))
			for ; len(text) < 11<<20; h.rows++ {
				text = fmt.Appendf(text, "%d,1,%s\n", h.rows, strings.Repeat(fmt.Sprint(r.Uint64()), 50))
			}
			h.Write("in/a.csv", string(text))
			h.weir(0, "run")
			if names := to.names(); len(names) != 1 || to.server.Read(names[0]) != string(text) || proxy.Passed() < int64(len(text)) {
				t.Errorf("%q is not the input, or only %d bytes went by the proxy", names, proxy.Passed())
			}
		})
	}
}

func TestDuckDBReadsParquet(t *testing.T) {
	duckdb := testkit.Tool(t, "duckdb")
	const usual = "0046,-9223372036854775808,-99999999999999999999999999.999999999999,0.1,true,0001-01-01T00:00:00.000001Z\n" +
		"=å,7,0.000000000001,-2.5,false,9999-12-31T23:59:59Z\n,,1.50,,,\n"
	for _, c := range []struct{ settings, rows, query, want string }{
		{"compression: none, max_file_rows: 1", usual,
			"SELECT column_name, column_type FROM (DESCRIBE FROM read_parquet(%s, union_by_name = true))",
			"z|VARCHAR\ni|BIGINT\nd|DECIMAL(38,12)\nf|DOUBLE\nb|BOOLEAN\nt|TIMESTAMP WITH TIME ZONE\n"},
		{"compression: zstd", usual, "SELECT z, i, d, f, b, epoch_us(t) FROM %s",
			"0046|-9223372036854775808|-99999999999999999999999999.999999999999|0.1|true|-62135596799999999\n" +
				"=å|7|0.000000000001|-2.5|false|253402300799000000\nNULL|NULL|1.500000000000|NULL|NULL|NULL\n"},
		{"compression: gzip", usual, "SELECT count(*) FROM %s WHERE d < 0", "1\n"},
		{
			"max_file_rows: 1", "a,,1.5,,,\nb,,10000000000000000000,,,\n", "SELECT sum(d) FROM %s",
			"10000000000000000001.500000000000\n",
		},
		{"max_file_rows: 1", "a,,1234567.25,,,\n", "SELECT d * d = 1524156294772.5625 FROM %s", "true\n"},
		{"decimal_places: 19, timestamp_unit: ns", "a,1,0.0000000000000000001,1,t,2026-03-01T00:00:00.123456789Z\n",
			"SELECT d, epoch_ms(t) FROM %s",
			"0.0000000000000000001|1772323200123\n"},
	} {
		h := newHarness(t)
		h.Write("w.yaml", "name: w\npartition: {max_scale_factor: 1}\n"+
			"collect: {from: in, fields: {i: int, d: decimal, f: float, b: bool, t: timestamp}}\n"+
			"forward: {to: out, format: parquet, "+c.settings+"}\n")
		h.Write("in/a.csv", "z,i,d,f,b,t\n"+c.rows)
		h.weir(0, "run")
		query := fmt.Sprintf(c.query, "'"+h.Dir+"/out/*.parquet'")
		got, err := exec.Command(duckdb, "-list", "-noheader", "-c", "SET autoinstall_known_extensions = false; "+query).CombinedOutput()
		if err != nil || string(got) != c.want {
			t.Errorf("%s gives %v:\n%swant:\n%s", query, err, got, c.want)
		}
	}
}

func TestABatchGivesOneFileAtEveryPlace(t *testing.T) {
	for name, open := range filePlaces {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			to := open(t)
			h.workflow(4, "steps: [dedup: {fields: [id]}]", `forward: {`+to.yaml()+`, files: batch, name: "cdr-{seq:1}", columns: [id]}`)
			for range 2 {
				h.addRows(12)
				h.weir(0, "run")
			}
			hasNames(t, to, "out/cdr-1.csv", "out/cdr-2.csv")
			testkit.Equal(t, "the first", strings.Join(strings.Fields(to.server.Read("out/cdr-1.csv")), " "), "id 0 1 2 3 4 5 6 7 8 9 10 11")
		})
	}
}
