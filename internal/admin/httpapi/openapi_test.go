package httpapi_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/weir/internal/admin/httpapi"
)

const documentFile = "../../../docs/openapi.json"

var update = flag.Bool("update", false, "write docs/openapi.json")

type operation struct {
	Responses map[string]struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
}

// document is the committed file, with its operations by pattern.
type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*jsonschema.Schema }
	operations map[string]operation
	mux        http.ServeMux
}

var loadDocument = sync.OnceValues(func() (*document, error) {
	text, err := os.ReadFile(documentFile)
	d := &document{operations: map[string]operation{}}
	if err == nil {
		err = json.Unmarshal(text, d)
	}
	for path, methods := range d.Paths {
		for method, o := range methods {
			d.operations[strings.ToUpper(method)+" "+path] = o
			d.mux.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return d, err
})

// conforms checks a response against the document. All calls in this package's tests go through it.
func conforms(response *http.Response, body []byte) error {
	d, err := loadDocument()
	if err != nil || *update {
		return nil //nolint:nilerr // the document's own test reports it
	}
	_, pattern := d.mux.Handler(response.Request)
	status := strconv.Itoa(response.StatusCode)
	if response.StatusCode >= 400 {
		status = "default"
	}
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	schema := d.operations[pattern].Responses[status].Content[kind].Schema
	switch {
	case pattern == "":
		return nil
	case schema == nil:
		return fmt.Errorf("%s: the document has no status %d", pattern, response.StatusCode)
	case schema.Ref != "":
		schema = d.Components.Schemas[path.Base(schema.Ref)]
	}
	resolved, err := schema.CloneSchemas().Resolve(nil)
	values := json.NewDecoder(bytes.NewReader(body))
	for more := true; more && err == nil; more = values.More() {
		var value any
		if err = values.Decode(&value); err == nil {
			err = resolved.Validate(value)
		}
	}
	if err != nil {
		return fmt.Errorf("%s does not answer as the document says: %w", pattern, err)
	}
	return nil
}

func TestTheOpenAPIDocumentHasExactlyTheRoutes(t *testing.T) {
	s := served(t)
	response := s.open("GET /openapi.json")
	text, err := io.ReadAll(response.Body)
	s.Must(err)
	s.Must(response.Body.Close())
	var want bytes.Buffer
	s.Must(json.Indent(&want, text, "", " "))
	if *update {
		s.Must(os.WriteFile(documentFile, want.Bytes(), 0o666))
		return
	}
	if committed, _ := os.ReadFile(documentFile); !bytes.Equal(committed, want.Bytes()) {
		t.Fatal("docs/openapi.json is out of date; run: go test ./internal/admin/httpapi -run OpenAPI -update")
	}
	d, err := loadDocument()
	s.Must(err)
	routes, _ := httpapi.Patterns()
	if len(routes) != len(d.operations) || slices.ContainsFunc(routes, func(pattern string) bool { return d.operations[pattern].Responses == nil }) {
		t.Errorf("the document has %d operations for the routes %q", len(d.operations), routes)
	}
}
