package profiles

import (
	"net/url"
	"strings"
	"time"

	"example.com/weir/internal/base/secret"
)

// SchemaRegistry says how to reach the server that has the schemas of a topic's messages.
type SchemaRegistry struct {
	URL               string // with no final slash. It holds no secret
	User              string
	Password          secret.Text
	CAFile            string
	CertFile, KeyFile string
	Timeout           time.Duration // of a request
}

// readRegistry adds the key for a registry to known. kind is the format that the workflow names, if any.
func (n node) readRegistry(c *Collect, kind string, known keys) {
	isTopic := c.Remote != nil && c.Remote.Kafka != nil
	known["schema_registry"] = func(value node) {
		if !isTopic && n.shape == nil {
			value.failf("is for an address that starts with kafka://; an Avro file has its own schema")
		}
		n.noteRead("schema_registry") // nodes may reach it differently, but must agree that there is one
		c.SchemaRegistry = value.schemaRegistry()
	}
	if isTopic && kind == "avro" {
		known["format"] = func(format node) {
			if !n.has("schema_registry") {
				format.failf("Avro in a topic needs collect.schema_registry")
			}
		}
	}
}

// schemaRegistry reads an address, or settings that have one. No message quotes it, as users put passwords in it.
func (n node) schemaRegistry() *SchemaRegistry {
	r := &SchemaRegistry{Timeout: defaultTimeout}
	if n.source.isStored() {
		return r
	}
	n.noteConnection()
	readURL := func(n node) {
		r.URL = strings.TrimRight(n.text(), "/")
		u, err := url.Parse(r.URL)
		isWeb := err == nil && (u.Scheme == "http" || u.Scheme == "https") && validHost.MatchString(u.Host)
		if !isWeb || strings.ContainsAny(r.URL, "@?#") {
			n.failf("write https://HOST or http://HOST:PORT/PATH, with any login as user and password beside url")
		}
	}
	n.shape.noteText()
	if n.isText() {
		readURL(n)
		return r
	}
	n.read(keys{
		"url":       readURL,
		"user":      func(n node) { r.User = n.text() },
		"password":  func(n node) { r.Password = secret.Text(n.text()) },
		"ca_file":   func(n node) { r.CAFile = n.file() },
		"cert_file": func(n node) { r.CertFile = n.file() },
		"key_file":  func(n node) { r.KeyFile = n.file() },
		"timeout":   func(n node) { r.Timeout = n.duration(time.Millisecond) },
	}, "url")
	switch {
	case (r.User == "") != (r.Password == ""):
		n.failf("user and password go together; give both")
	case (r.CertFile == "") != (r.KeyFile == ""):
		n.failf("cert_file and key_file go together; give both")
	}
	return r
}
