package topic

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"sync"

	"example.com/weir/internal/base/pemfile"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/avro"
	"example.com/weir/profiles"
)

const (
	maxReferences  = 100
	maxAnswerBytes = 16 << 20
	maxCached      = 1000
)

// registry asks a schema registry, by Confluent's API. It is safe for concurrent use.
type registry struct {
	settings *profiles.SchemaRegistry

	mu     sync.Mutex
	client *http.Client               // nil until it is first used
	cached map[uint32]avro.Definition // an id never gets another schema
}

// registered is a registry's answer.
type registered struct {
	Schema     string      `json:"schema"`
	SchemaType string      `json:"schemaType"` // empty for Avro
	References []reference `json:"references"`
	ErrorCode  int         `json:"error_code"`
}

type reference struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// fault is why a schema cannot be used, though the registry works. It rejects the messages that have its id.
type fault struct{ error }

// definition returns what the registry has under an id. Any error is an outage.
func (r *registry) definition(ctx context.Context, id uint32) (avro.Definition, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d, known := r.cached[id]; known {
		return d, nil
	}
	found := gathering{registry: r, seen: map[reference]bool{}}
	err := found.add(ctx, fmt.Sprint("/schemas/ids/", id))
	if errors.As(err, new(fault)) {
		return avro.Definition{Fault: err.Error()}, nil // and is asked for again, as it may yet be registered
	}
	if err != nil {
		return avro.Definition{}, source.Unavailable(fmt.Errorf("the schema registry %s: %w", r.settings.URL, err))
	}
	if r.cached == nil || len(r.cached) == maxCached {
		r.cached = map[uint32]avro.Definition{}
	}
	r.cached[id] = found.Definition
	return found.Definition, nil
}

// ProbeRegistry checks a registry's address, certificate and login. It asks for an id that
// none has given out, as to say so is an answer too, and needs no right to any subject.
func ProbeRegistry(ctx context.Context, settings *profiles.SchemaRegistry) error {
	_, err := (&registry{settings: settings}).get(ctx, fmt.Sprint("/schemas/ids/", math.MaxInt32))
	if errors.As(err, new(fault)) {
		return nil
	}
	return err
}

// gathering is a schema, and those that it refers to.
type gathering struct {
	avro.Definition
	registry *registry
	seen     map[reference]bool
	bytes    int
}

// add adds the schema at a path, after those that it refers to.
func (g *gathering) add(ctx context.Context, path string) error {
	answer, err := g.registry.get(ctx, path)
	if err != nil {
		return err
	}
	if answer.SchemaType != "" && answer.SchemaType != "AVRO" {
		return fault{fmt.Errorf("it is of the type %.20q, and Weir reads only Avro", answer.SchemaType)}
	}
	for _, to := range answer.References {
		if g.seen[to] {
			continue
		}
		g.seen[to] = true
		if len(g.seen) > maxReferences {
			return fault{fmt.Errorf("it refers to more than %d others", maxReferences)}
		}
		path := fmt.Sprintf("/subjects/%s/versions/%d?deleted=true", url.PathEscape(to.Subject), to.Version)
		if err := g.add(ctx, path); err != nil {
			return err
		}
	}
	text, err := avro.Shorten(answer.Schema)
	if err != nil {
		return fault{err}
	}
	g.Texts, g.bytes = append(g.Texts, text), g.bytes+len(text)
	if g.bytes > avro.MaxSchemaBytes {
		return fault{fmt.Errorf("it is over %d MB", avro.MaxSchemaBytes/1_000_000)}
	}
	return nil
}

// get quotes nothing of an answer in its error, since a server may echo the login.
func (r *registry) get(ctx context.Context, path string) (answer registered, err error) {
	if err := r.connect(); err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.settings.URL+path, nil)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Accept", "application/vnd.schemaregistry.v1+json, application/json")
	if r.settings.User != "" {
		request.SetBasicAuth(r.settings.User, string(r.settings.Password))
	}
	response, err := r.client.Do(request)
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return answer, errors.New("its certificate is signed by an unknown authority; set schema_registry.ca_file")
	}
	if err != nil {
		return answer, errors.Unwrap(err) // without the address again
	}
	defer func() { _ = response.Body.Close() }() // nothing was written
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, err
	}
	isJSON := json.Unmarshal(body, &answer) == nil
	switch status := response.StatusCode; {
	case status == http.StatusOK && isJSON && answer.Schema != "":
		return answer, nil
	// Only a registry has the longer codes, such as 40403. Any server at a wrong address has the plain one.
	case status == http.StatusNotFound && answer.ErrorCode/100 == http.StatusNotFound:
		return answer, fault{fmt.Errorf("the registry has nothing at %s; check collect.schema_registry, "+
			"and replay the message once it has", path)}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return answer, fmt.Errorf("it refuses with status %d; check schema_registry.user and password", status)
	case status == http.StatusOK || status == http.StatusNotFound:
		return answer, fmt.Errorf("its answer to %s is not a registry's; check the address", path)
	default:
		return answer, fmt.Errorf("it answers with status %d", status)
	}
}

// connect leaves paths out of its errors, in case a key was given in the place of one.
func (r *registry) connect() error {
	if r.client != nil {
		return nil
	}
	s := r.settings
	authorities, err := pemfile.Authorities("schema_registry.ca_file", s.CAFile)
	if err != nil {
		return err
	}
	config := &tls.Config{RootCAs: authorities}
	if s.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return errors.New("schema_registry.cert_file and key_file cannot be read as a PEM certificate and its key")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	// A schema is asked for once, so no connection is worth keeping.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
	r.client = &http.Client{Transport: transport, Timeout: s.Timeout}
	return nil
}

// Decode returns as JSON a rejected message that could not be decoded when it came, if it now can.
func (s *Source) Decode(ctx context.Context, raw []byte) ([]byte, error) {
	message := avro.FromUnread(raw)
	if message == nil || s.registry == nil {
		return nil, nil
	}
	definition, err := s.registry.definition(ctx, message.SchemaID())
	if err != nil {
		return nil, err
	}
	if s.replayed.id != message.SchemaID() || s.replayed.schema == nil {
		s.replayed.id = message.SchemaID()
		s.replayed.schema, _ = definition.Parse() // or else it is rejected again
	}
	return s.replayed.schema.Show(message), nil
}
