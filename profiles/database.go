package profiles

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/secret"
)

// The kinds of database, which are also the schemes of their addresses and the keys of their settings.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
)

// The ways of using TLS.
const (
	TLSVerify     = "verify"     // the server's certificate must be trusted, and have its name
	TLSVerifyCA   = "verify-ca"  // it must be trusted
	TLSUnverified = "unverified" // any will do
	TLSOff        = "off"
)

// Database says how to reach a database. Two that are equal can share connections.
type Database struct {
	Kind              string
	Network, Address  string // tcp, or unix and a path
	Name, User        string
	Password          secret.Text
	TLS               string
	CAFile            string
	CertFile, KeyFile string
	Timeout           time.Duration // of silence
}

// Relation is a table or a view, or else a query that stands for one.
type Relation struct {
	Table string // may start with a schema and a dot
	Query string
}

// Label names it within its database.
func (r Relation) Label() string {
	if r.Table != "" {
		return r.Table
	}
	return fmt.Sprintf("query-%08x", uint32(xxh3.HashString(r.Query)))
}

var schemeAliases = map[string]string{"postgresql": Postgres, "mariadb": MySQL}

// tlsModes has the spellings of libpq and of MySQL's clients.
var tlsModes = map[string]string{
	"verify-full": TLSVerify, "verify_identity": TLSVerify, "true": TLSVerify,
	"verify-ca": TLSVerifyCA, "verify_ca": TLSVerifyCA,
	"require": TLSUnverified, "required": TLSUnverified, "skip-verify": TLSUnverified,
	"disable": TLSOff, "disabled": TLSOff, "false": TLSOff,
	"prefer": TLSUnverified, "preferred": TLSUnverified,
}

// database reads an address, of which rest follows the scheme, and the settings beside it.
// The address is a URL as other clients take it, so it may hold a password and settings. The Remote has neither.
func (n node) database(scheme, rest string, settings node) *Remote {
	d := &Database{Kind: scheme, Network: "tcp", Timeout: defaultTimeout}
	u, err := url.Parse(scheme + "://" + rest)
	// A / or a ? in a password ends the server's part early.
	if err != nil || u.Fragment != "" || strings.ContainsAny(strings.TrimPrefix(u.Path, "/"), "/@") ||
		(u.Host != "" && !validHost.MatchString(u.Host)) {
		n.failf("write %s://USER@HOST:PORT/DATABASE, with any password under %[1]s", scheme)
		return &Remote{Root: scheme + ":///", Database: d}
	}
	password, _ := u.User.Password()
	d.Name, d.User, d.Password = strings.TrimPrefix(u.Path, "/"), u.User.Username(), secret.Text(password)
	port := u.Port()
	if port == "" && scheme == Postgres {
		port = "5432"
	}
	d.Address = net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(port, "3306"))
	n.readParameters(d, u.RawQuery)
	if d.Name == "" || d.User == "" {
		n.failf("needs a user and a database, as in %s://USER@HOST/DATABASE", scheme)
	}

	shown := url.URL{Scheme: scheme, User: url.User(d.User), Host: u.Host}
	r := &Remote{Root: shown.String() + "/", Path: url.PathEscape(d.Name), Database: d}
	n.hidePassword(r.Root+r.Path, d.Password != "")
	if !n.source.isStored() {
		settings.readDatabase(d)
	}
	return r
}

// readParameters reads the settings at the end of an address.
func (n node) readParameters(d *Database, query string) {
	parameters, err := url.ParseQuery(query)
	known := err == nil
	for key := range parameters {
		switch value := parameters.Get(key); strings.ToLower(key) {
		case "sslmode", "ssl-mode", "tls":
			if d.TLS = tlsModes[strings.ToLower(value)]; d.TLS == "" {
				n.failf("%s is not one of disable, require, verify-ca, verify-full", key)
			}
		case "sslrootcert", "ssl-ca":
			d.CAFile = Resolve(n.dir, value)
		case "sslcert", "ssl-cert":
			d.CertFile = Resolve(n.dir, value)
		case "sslkey", "ssl-key":
			d.KeyFile = Resolve(n.dir, value)
		case "connect_timeout", "application_name", "charset", "parsetime": // for which Weir has its own
		case "user":
			d.User = value
		case "password":
			d.Password = secret.Text(value)
		case "host", "socket":
			d.Network, known = "unix", known && strings.HasPrefix(value, "/")
			if _, port, _ := net.SplitHostPort(d.Address); d.Kind == Postgres {
				value += "/.s.PGSQL." + port
			}
			d.Address = value
		default:
			known = false
		}
	}
	if !known {
		n.failf("after the ? an address takes only sslmode, sslrootcert, sslcert, sslkey, user, password, " +
			"and a socket's path as host")
	}
}

func (n node) readDatabase(d *Database) {
	n.read(keys{
		"password":  func(n node) { d.Password = secret.Text(n.rawText()) },
		"tls":       func(n node) { d.TLS = n.oneOf(TLSVerify, TLSVerifyCA, TLSUnverified, TLSOff) },
		"ca_file":   func(n node) { d.CAFile = n.file() },
		"cert_file": func(n node) { d.CertFile = n.file() },
		"key_file":  func(n node) { d.KeyFile = n.file() },
		"timeout":   func(n node) { d.Timeout = n.duration(time.Millisecond) },
	})
	if (d.CertFile == "") != (d.KeyFile == "") {
		n.failf("cert_file and key_file go together; give both")
	}
	if d.Kind == Postgres && d.Password == "" && os.Getenv("PGPASSWORD") != "" {
		secret.NoteVariable("PGPASSWORD") // which the driver takes
	}
	if d.TLS == "" && d.isLocal() && d.CAFile+d.CertFile == "" {
		d.TLS = TLSOff
	}
	d.TLS = cmp.Or(d.TLS, TLSVerify)
}

// isLocal reports whether nothing that is sent to it leaves this machine.
func (d *Database) isLocal() bool {
	host, _, _ := net.SplitHostPort(d.Address) // a socket has none
	return d.Network == "unix" || host == "localhost" || net.ParseIP(host).IsLoopback()
}

// hidePassword has history keep an address as it is shown. Handlers get no variable that gave it a password.
func (n node) hidePassword(shown string, hasPassword bool) {
	if n.source.addresses != nil {
		n.source.addresses[n.yaml] = shown
	}
	for _, match := range maskedVariable.FindAllStringSubmatch(n.yaml.Value, -1) {
		if hasPassword && !strings.Contains(shown, os.Getenv(match[1])) {
			secret.NoteVariable(match[1])
		}
	}
}

// relationKeys adds the keys that name what is read of a database. They are mistakes beside any other address.
func relationKeys(known keys, r *Remote) {
	if !r.IsDatabase() {
		refuseWithoutDatabase(known, "table", "query")
		return
	}
	known["table"] = func(n node) { r.Table = n.tableName() }
	known["query"] = func(n node) { r.Query = strings.TrimRight(n.text(), "; \t\r\n") }
}

func refuseWithoutDatabase(known keys, names ...string) {
	for _, key := range names {
		known[key] = func(n node) { n.failf("is for an address that starts with postgres:// or mysql://") }
	}
}

func refuseWithDatabase(known keys, r *Remote, names ...string) {
	for _, key := range names {
		known[key] = func(n node) { n.failf("is for files, and cannot go with %s://", r.Database.Kind) }
	}
}

func (n node) checkRelation(r *Remote) {
	if r.IsDatabase() && n.has("table") == n.has("query") {
		n.failf("needs either a table or a query")
	}
}

func (n node) tableName() string {
	n.shape.describe("A table's name, or SCHEMA.NAME.")
	name := n.text()
	if strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".") || strings.ContainsRune(name, 0) {
		n.failf("write a table's name, or SCHEMA.NAME, with no quotes")
	}
	return name
}

// textOnlyKeys say how a file's text is laid out, which Weir decides itself for the rows of a database.
var textOnlyKeys = []string{
	"format", "delimiter", "encoding", "columns", "escape", "skip_after_header", "short_rows", "total_rows", "records",
}

// readTableSource adds the keys of collect that are for a database.
func (n node) readTableSource(c *Collect, known keys) {
	relationKeys(known, c.Remote)
	if !c.Remote.IsDatabase() {
		refuseWithoutDatabase(known, "cursor", "key", "was", "epoch")
		return
	}
	n.checkRelation(c.Remote)
	c.KeepSpaces = true
	refuseWithDatabase(known, c.Remote, textOnlyKeys...)
	refuseWithDatabase(known, c.Remote, "after", "settle", "marker", "sequence", "replaces")
	known["cursor"] = func(n node) { c.Cursor = n.text() }
	known["changed"] = func(n node) { c.Changed = n.oneOf("hold", "new", "ignore") }
	known["was"] = func(n node) { c.Was = n.text() }
	known["epoch"] = func(n node) { c.Epoch = n.int(0, 1_000_000_000) }
	known["key"] = func(n node) {
		if c.HasNoKey = n.isText() && n.text() == "none"; c.HasNoKey {
			return
		}
		for _, column := range n.refs() {
			c.Key = append(c.Key, column.Name)
		}
	}
}

// readTableOutput adds the keys of forward that are for a database.
func (n node) readTableOutput(f *Forward, known keys) {
	if !f.IsTable() {
		refuseWithoutDatabase(known, "table")
		return
	}
	f.Kind = "table"
	refuseWithDatabase(known, f.Remote, append([]string{"format"}, fileKeys...)...)
	known["corrections"] = func(n node) { f.Corrections = n.oneOf("in_place", "overwrite", "signed") }
	known["table"] = func(n node) {
		f.Remote.Table = n.tableName()
		f.To += "/" + f.Remote.Table
	}
	if !n.has("table") {
		n.failf("needs a table, such as `table: usage_lines`")
	}
}

// readQueriedReference adds the keys by which a lookup or tiers take their rows from a database.
func (n node) readQueriedReference(l *Lookup, known keys) (finish func()) {
	_, l.Remote = n.place(known, "from")
	for _, scheme := range []string{"s3", "sftp", "kafka"} {
		delete(known, scheme)
	}
	relationKeys(known, l.Remote)
	switch {
	case !n.has("from"):
		return func() {}
	case !l.Remote.IsDatabase():
		known["from"] = func(n node) { n.failf("takes postgres:// or mysql://; name a file as file") }
		return func() {}
	}
	n.checkRelation(l.Remote)
	l.KeepSpaces = true
	refuseWithDatabase(known, l.Remote, append([]string{"file"}, textOnlyKeys...)...)
	return func() { l.File = Ref{l.Remote.RowsName(), n.at} }
}
