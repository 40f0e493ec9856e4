package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog"
)

// The server's error codes, and those of weir_commit.
const (
	readOnly       = "25006"
	wrongPassword  = "28P01"
	noDatabase     = "3D000"
	noSchema       = "3F000"
	notAllowed     = "42501"
	noProcedure    = "42883"
	noTable        = "42P01"
	duplicateTable = "42P07"
	duplicateType  = "42710"
	duplicateRow   = "23505"

	noTopic  = "WR001"
	replaced = "WR002"
	outdated = "WR003"
	sealed   = "WR009"
)

// passing has the codes, and the classes of codes, that say nothing against a request: they are of
// connections, deadlocks, resources, locks, shutdowns, the server's disk, and a server that has become a standby.
var passing = []string{"08", "40", "53", "55P03", "57", "58", readOnly}

// permanent marks an error that trying again cannot mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// codeOf returns "" for an error that is not the server's own answer.
func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// isOfNotifying reports whether the server has refused a notification, as when its queue of them is full.
// The code is one that other errors have too, and the text may be in any language.
func isOfNotifying(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.File == "async.c"
}

func isUntrusted(err error) bool { return errors.As(err, new(*tls.CertificateVerificationError)) }
func lacksTLS(err error) bool    { return strings.Contains(err.Error(), "server refused TLS") }

// mayPass reports whether a request that has failed is worth making again.
func (l *Log) mayPass(err error) bool {
	switch code := codeOf(err); {
	case errors.As(err, &permanent{}) || errors.Is(err, errClosed):
		return false
	case isUntrusted(err) || lacksTLS(err) || code == noDatabase || code == noTable || code == noProcedure:
		return l.opened.Load() // it has been right, so it is being restored or replaced
	default:
		return code == "" || slices.ContainsFunc(passing, func(p string) bool { return strings.HasPrefix(code, p) })
	}
}

// explain says where a refusal is from, and what to do.
func (l *Log) explain(err error) error {
	advice := ""
	switch code := codeOf(err); {
	case errors.Is(err, errClosed):
		return err
	case code == noTopic:
		answer, _ := errors.AsType[*pgconn.PgError](err)
		return fmt.Errorf("%s: %w", answer.Message, txlog.ErrNoTopic)
	case code == wrongPassword:
		advice = "; check the user in --database, and the password there or in PGPASSWORD"
	case code == noDatabase:
		advice = "; create it, or correct --database"
	case code == notAllowed || code == noSchema:
		advice = "; `weir doctor` lists what this user lacks"
	case isUntrusted(err):
		advice = "; give the server's authority in --database, as ?sslrootcert=FILE"
	case lacksTLS(err):
		advice = "; turn TLS on, or if the network is safe add ?sslmode=disable to --database"
	}
	return fmt.Errorf("PostgreSQL at %s: %w%s", l.address, err, advice)
}

// lost turns the failure of a commit into what txlog promises.
func (l *Log) lost(err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == sealed:
		return txlog.ErrSealed
	case codeOf(err) == replaced:
		return txlog.ErrReplaced
	case codeOf(err) == outdated || l.mayPass(err):
		return errs.Mark(l.explain(err), txlog.ErrLost)
	}
	return l.explain(err)
}
