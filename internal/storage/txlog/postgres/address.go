package postgres

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/weir/internal/base/secret"
)

// address is a database. It prints without its password.
type address struct{ config *pgx.ConnConfig }

func (a *address) String() string {
	return net.JoinHostPort(a.config.Host, fmt.Sprint(a.config.Port)) + "/" + a.config.Database
}

// The libraries' own errors quote the URL, and cannot hide a password that they did not find in it.
var errMalformed = errors.New("--database takes postgres://USER@HOST:PORT/DATABASE, " +
	"with any password in PGPASSWORD, or in the URL with its punctuation percent-encoded")

// Validate reports a mistake in a URL, without connecting.
func Validate(text secret.Text) error {
	_, err := parseAddress(text)
	return err
}

func parseAddress(text secret.Text) (*address, error) {
	u, err := url.Parse(string(text))
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") || u.Opaque != "" || u.Fragment != "" {
		return nil, errMalformed
	}
	// A / or a ? in a password ends the server's part early.
	endsAtQuery := u.Path == "" && strings.Contains(u.RawQuery, "@")
	if endsAtQuery || strings.ContainsAny(strings.TrimPrefix(u.Path, "/"), "/@") {
		return nil, errMalformed
	}
	config, err := parseConfig(u.String())
	if err == nil && !u.Query().Has("sslmode") && os.Getenv("PGSSLMODE") == "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&sslmode="+safeMode(config, u.Query()), "&")
		config, err = parseConfig(u.String())
	}
	if err != nil {
		return nil, err
	}
	if os.Getenv("PGPASSWORD") != "" {
		secret.NoteVariable("PGPASSWORD")
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "weir"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = usualSilence // for each of several hosts
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return &address{config}, nil
}

func parseConfig(text string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(text)
	if err == nil {
		return config, nil
	}
	if quoteEnd := strings.LastIndex(err.Error(), "`: "); quoteEnd >= 0 && strings.Contains(err.Error(), "TLS") {
		return nil, fmt.Errorf("--database: %s", err.Error()[quoteEnd+3:])
	}
	return nil, errMalformed
}

// safeMode is the sslmode for a URL that has none. The library's would trust any server, and do without TLS if asked.
func safeMode(config *pgx.ConnConfig, parameters url.Values) string {
	local := isLocal(config.Host)
	for _, other := range config.Fallbacks {
		local = local && isLocal(other.Host)
	}
	if local && !parameters.Has("sslrootcert") && !parameters.Has("sslcert") {
		return "disable"
	}
	return "verify-full"
}

// isLocal reports whether nothing that is sent to a host leaves this machine.
func isLocal(host string) bool {
	return strings.HasPrefix(host, "/") || host == "localhost" || net.ParseIP(host).IsLoopback()
}
