package remote

import (
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"

	"example.com/weir/internal/testkit"
)

const (
	registryPassword = "correct-horse"
	moneySchema      = `{"type": "fixed", "name": "Money", "size": 8, "logicalType": "decimal", "precision": 12, "scale": 2}`
	firstSchema      = `{"type": "record", "name": "Use", "fields": [{"name": "id", "type": "int"}, {"name": "charge", "type": "Money"}]}`
	secondSchema     = `{"type": "record", "name": "Use", "fields": [{"name": "plan", "type": ["null", "string"], "default": null},
		{"name": "charge", "type": "Money"}, {"name": "id", "type": "long"}]}`
)

// framedTopic is a topic of Avro, and its registry.
type framedTopic struct {
	*inbound
	server       *httptest.Server
	down, hasNew atomic.Bool // hasNew means that it has the schema 3
	schemas      map[uint32]*avro.Schema
}

func fromFramedTopic(t *testing.T, on func(*testing.T) *harness) *framedTopic {
	f := &framedTopic{inbound: fromTopic(t, on), schemas: map[uint32]*avro.Schema{}}
	for id, text := range map[uint32]string{1: firstSchema, 2: secondSchema, 3: firstSchema} {
		f.schemas[id] = avro.MustParse(strings.Replace(text, `"Money"`, moneySchema, 1))
	}
	f.server = httptest.NewUnstartedServer(f)
	f.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.server.StartTLS()
	t.Cleanup(f.server.Close)
	f.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: f.server.Certificate().Raw})))
	f.configure()
	return f
}

// configure writes the manual's workflow, with some of its text replaced.
func (f *framedTopic) configure(replacements ...string) {
	collect := strings.NewReplacer(append(replacements,
		"broker-1:9092/usage", strings.Join(f.source.Brokers, ",")+"/"+f.topic+"\n  poll: 0s",
		"https://registry.example.com", f.server.URL+"/api/",
		"${REGISTRY_PASSWORD}", registryPassword,
	)...).Replace(testkit.Recipe(f.T, "docs/reference/avro.md#topics"))
	f.Write("workflow.yaml", "name: w\npartition: {max_scale_factor: 2}\n"+collect+"forward: {to: out, columns: [id, charge]}\n")
}

func (f *framedTopic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	money := []map[string]any{{"name": "Money", "subject": "types/money", "version": 1}}
	answer := map[string]map[string]any{
		"/api/schemas/ids/1":                     {"schema": firstSchema, "references": money},
		"/api/schemas/ids/2":                     {"schema": secondSchema, "references": money},
		"/api/schemas/ids/4":                     {"schema": `syntax = "proto3";`, "schemaType": "PROTOBUF"},
		"/api/subjects/types%2Fmoney/versions/1": {"schema": moneySchema},
	}[r.URL.EscapedPath()]
	if r.URL.Path == "/api/schemas/ids/3" && f.hasNew.Load() {
		answer = map[string]any{"schema": firstSchema, "references": money}
	}
	switch user, password, _ := r.BasicAuth(); {
	case f.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case user != "weir" || password != registryPassword:
		http.Error(w, "no login for "+password, http.StatusUnauthorized)
	case !strings.HasPrefix(r.URL.Path, "/api/"):
		http.NotFound(w, r)
	case answer == nil:
		http.Error(w, `{"error_code": 40403, "message": "Schema not found"}`, http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(answer)
	}
}

// message has an id, and as many cents.
func (f *framedTopic) message(schema uint32, id int) string {
	record := map[string]any{"id": id, "charge": big.NewRat(int64(id), 100)}
	message, err := f.schemas[schema].AppendEncode(binary.BigEndian.AppendUint32([]byte{0}, schema), record)
	f.Must(err)
	return string(message)
}

// rejects returns the open ones' ids by their offsets, and the listing.
func (f *framedTopic) rejects() (ids map[int]string, list string) {
	list, _ = f.weir(0, "rejects", "list", "workflow.yaml", "--json")
	ids = map[int]string{}
	for _, r := range testkit.DecodeLines[struct {
		ID   string
		Line int
	}](f, list) {
		ids[r.Line] = r.ID
	}
	return ids, list
}

func TestATopicFramedForARegistry(t *testing.T) {
	f := fromFramedTopic(t, embedded)
	f.send(f.producer, 0, f.message(1, 1), "", f.message(2, 2), f.message(1, 3)[:9], f.message(3, 4),
		"\x00\x00\x00\x00\x04x", `{"id": 5, "charge": 0.05}`)

	plan, _ := f.weir(0, "check", "workflow.yaml")
	testkit.MustContain(t, plan, "as avro from a schema registry")

	// No fault of the registry or its settings rejects a message, or shows the password.
	for want, replacement := range map[string][]string{
		"check schema_registry.user and password": {"user: weir", "user: other"},
		"set schema_registry.ca_file":             {"    ca_file: ca.pem\n", ""},
		"is not a registry's; check the address":  {"https://registry.example.com", f.server.URL},
		"answers with status 503":                 nil,
	} {
		f.down.Store(replacement == nil)
		f.configure(replacement...)
		_, log := f.weir(1, "run", "workflow.yaml", "--log-level", "debug")
		testkit.MustContain(t, log, "the schema registry https://127.0.0.1", want)
		f.Assert(!strings.Contains(log, registryPassword), "%s", log)
		findings, _ := f.weir(1, "doctor", "workflow.yaml")
		testkit.MustContain(t, findings, "problem  schema registry https://127.0.0.1", want)
		f.Assert(!strings.Contains(findings, registryPassword), "%s", findings)
	}
	f.down.Store(false)
	f.configure()
	findings, _ := f.weir(0, "doctor", "workflow.yaml")
	testkit.MustContain(t, findings, "/api: answers")
	f.collects(counts{Files: 1, Read: 6, Rejected: 4})
	f.WantRows("out", "1,0.01", "2,0.02")
	ids, list := f.rejects()
	testkit.MustContain(t, list, "does not fit its schema", `"0x000000000106000000"`,
		"schema 3: the registry has nothing at", "Weir reads only Avro", "is not framed")

	// A replay asks the registry again, and waits for it.
	f.hasNew.Store(true)
	f.down.Store(true)
	f.weir(1, "rejects", "replay", "workflow.yaml", ids[4])
	f.down.Store(false)
	f.weir(0, "rejects", "correct", "workflow.yaml", ids[3], `{"id": 3, "charge": 0.03}`)
	f.weir(0, "rejects", "replay", "workflow.yaml", ids[3], ids[4], ids[6])
	all := []string{"1,0.01", "2,0.02", "3,0.03", "4,0.04", "5,0.05"}
	f.WantRows("out", all...)

	// History needs no registry, and has no password.
	f.server.Close()
	found, _ := f.weir(0, "find", "workflow.yaml", "id=2")
	testkit.MustContain(t, found, "/0:2")
	f.Write("workflow.yaml", f.Read("workflow.yaml")+"steps: [{filter: charge != 0.01}]\n")
	f.weir(0, "rerun", "workflow.yaml")
	exported, _ := f.weir(0, "export", "workflow.yaml")
	f.Must(testkit.SameLines("the export", strings.Fields(exported)[1:], all[1:]))
	f.Must(filepath.WalkDir(f.Dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || d.Name() == "workflow.yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		f.Assert(!strings.Contains(string(text), registryPassword), "%s has the password", path)
		return err
	}))
}

func TestAFramedTopicWithNoRegistryLosesNothing(t *testing.T) {
	f := fromFramedTopic(t, embedded)
	configured := f.Read("workflow.yaml")
	before, _, _ := strings.Cut(configured, "  schema_registry:")
	_, after, _ := strings.Cut(configured, registryPassword+"\n")
	f.Write("workflow.yaml", before+after)
	f.send(f.producer, 1, f.message(1, 5), f.message(2, 13)) // whose bytes have both kinds of line end
	f.collects(counts{Files: 1, Read: 2, Rejected: 2})
	_, list := f.rejects()
	testkit.MustContain(t, list, "with the schema 2; set collect.schema_registry")

	f.Write("workflow.yaml", configured)
	f.weir(0, "rejects", "replay", "workflow.yaml", "--all")
	f.WantRows("out", "5,0.05", "13,0.13")
}

func TestWorkersReadAFramedTopic(t *testing.T) {
	f := fromFramedTopic(t, onKafka)
	const last = 70_000 // so that a partition has several blocks
	var messages, want []string
	for id := 1; id <= last; id++ {
		messages = append(messages, f.message(uint32(1+id*2/last%2), id))
		want = append(want, fmt.Sprintf("%d,%d.%02d", id, id/100, id%100))
	}
	f.send(f.producer, 0, messages[:last-10]...)
	f.send(f.producer, 1, messages[last-10:]...)
	workers := f.startWorkers("workflow.yaml")
	f.down.Store(true)
	f.Ends(f.Start("collector", "workflow.yaml", "--wait"), 1)
	f.down.Store(false)
	f.Ends(f.Start("collector", "workflow.yaml", "--wait"), 0)
	f.WantRows("out", want...)
	testkit.MustContain(t, workers[0].Stderr.String()+workers[1].Stderr.String(), "reading a split")
}
