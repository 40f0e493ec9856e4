package secure

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

const (
	wrongPassword = "wrong-horse-77c1"
	gossipKey     = "c2VjcmV0LWdvc3NpcC1rZXktb2YtMzItYnl0ZXMhISE="
	observerToken = "observer-token-51be"
)

// site is a workflow under a topic prefix of its own. Every program runs at the
// debug level, and nothing that any of them prints may hold a secret.
type site struct {
	*testing.T
	*broker
	dir, prefix string
	env         []string
	files       int
}

func newSite(t *testing.T, b *broker, login []string) *site {
	s := &site{T: t, broker: b, dir: t.TempDir(), prefix: testkit.Name()}
	s.env = append([]string{
		"WEIR_TOPIC_PREFIX=" + s.prefix, "WEIR_LOG_LEVEL=debug", "WEIR_GOSSIP_KEY=" + gossipKey,
		"WEIR_OBSERVER_TOKEN=" + observerToken,
	}, login...)
	must(t, os.WriteFile(filepath.Join(s.dir, "w.yaml"), []byte(workload.Workflow("usage", 2, "record_id")), 0o666))
	s.addFile()
	return s
}

func (b *broker) plaintext() []string { return []string{"WEIR_BROKERS=" + b.address(plaintextPort)} }

func (b *broker) tls(listener int, more ...string) []string {
	return append([]string{"WEIR_BROKERS=" + b.address(listener), "WEIR_TLS_CA=" + b.authority.certFile}, more...)
}

func (b *broker) mutualTLS(client *identity) []string {
	return b.tls(mutualTLSPort, "WEIR_TLS_CERT="+client.certFile, "WEIR_TLS_KEY="+client.keyFile)
}

func sasl(mechanism, password string) []string {
	return []string{"WEIR_SASL=" + mechanism, "WEIR_SASL_USER=" + user, "WEIR_SASL_PASSWORD=" + password}
}

func (b *broker) scram() []string { return b.tls(saslPort, sasl("scram-sha-512", password)...) }

func (s *site) addFile() {
	must(s.T, workload.Usage{Seed: 1, RowsPerFile: 500, Subscribers: 50}.WriteFile(filepath.Join(s.dir, "in"), s.files))
	s.files++
}

func (s *site) start(program string, args ...string) *rig.Process {
	ctx, cancel := context.WithTimeout(s.Context(), 2*patience)
	p := rig.Start(ctx, s.dir, s.env, filepath.Join(s.programs, program), args...)
	s.Cleanup(func() {
		cancel()
		p.Wait()
		said := p.Stdout.String() + p.Stderr.String()
		secrets := []string{password, wrongPassword, gossipKey, observerToken, strings.Split(s.client.keyPEM, "\n")[2]}
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(said, secret) }) {
			s.Errorf("%s printed a secret:\n%s", program, said)
		}
	})
	return p
}

func (s *site) succeeds(program string, args ...string) *rig.Process {
	s.Helper()
	p := s.start(program, args...)
	must(s.T, p.Succeed())
	return p
}

// fails checks the exit status, and what the error at the end of the output says.
func (s *site) fails(p *rig.Process, status int, parts ...string) {
	s.Helper()
	got := p.Wait()
	lines := strings.Split(strings.TrimSpace(p.Stderr.String()), "\n")
	last := lines[len(lines)-1]
	s.Log(last)
	if got != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(last, part) }) {
		s.Errorf("exit status %d, want %d and an error with %q:\n%s", got, status, parts, p.Stderr.String())
	}
}

func (s *site) doctor(status int, finding string, flags ...string) string {
	s.Helper()
	p := s.start("weir", append([]string{"doctor", "w.yaml"}, flags...)...)
	if got := p.Wait(); got != status || !strings.Contains(p.Stdout.String(), finding) {
		s.Errorf("exit status %d, want %d and %q:\n%s%s", got, status, finding, p.Stdout.String(), p.Stderr.String())
	}
	return p.Stdout.String()
}

func (s *site) says(p *rig.Process, part string) {
	s.Helper()
	must(s.T, rig.Until(s.Context(), patience, func() error {
		if said := p.Stderr.String(); !strings.Contains(said, part) {
			return errors.New("no " + part + " in:\n" + said)
		}
		return nil
	}))
}

func (s *site) checkOutput() {
	s.Helper()
	want, err := workload.Reference(filepath.Join(s.dir, "in"), false)
	must(s.T, errors.Join(err, want.Check(filepath.Join(s.dir, "out"))))
}
