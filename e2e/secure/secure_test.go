package secure

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

const manual = "docs/reference/kafka-security.md"

func TestSecureBroker(t *testing.T) {
	testkit.Brokers(t) // where there is one, Kafka can be started
	b := startBroker(t)
	t.Run("shared", func(t *testing.T) {
		each(t, map[string]func(*testing.T, *broker){
			"logins":                  logins,
			"refused logins":          refusedLogins,
			"bad settings":            badSettings,
			"documented ACLs suffice": documentedACLsSuffice,
			"each ACL is needed":      eachACLIsNeeded,
			"observer ACLs":           observerACLs,
			"topic prefix":            topicPrefix,
			"replication":             replication,
			"unreachable broker":      unreachableBroker,
			"the recipe for a topic":  topicRecipe,
			"doctor":                  doctor,
		}, func(t *testing.T, test func(*testing.T, *broker)) { test(t, b) })
	})
	t.Run("old transactions", func(t *testing.T) { oldTransactions(t, b) })
}

func each[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// documented reads the manual's table: the ACLs to run a workflow, and to observe one.
func documented(t *testing.T) (run, observe []acl) {
	text, err := os.ReadFile(filepath.Join(rig.Root(), manual))
	must(t, err)
	for _, row := range regexp.MustCompile(`(?m)^\| (Topic|Group|TransactionalId) \| (\w+) \| (\w*) ?\| (\w*) ?\|`).FindAllStringSubmatch(string(text), -1) {
		if row[3] == "yes" {
			run = append(run, acl{row[1], row[2]})
		}
		if row[4] == "yes" {
			observe = append(observe, acl{row[1], row[2]})
		}
	}
	if len(run) == 0 || len(observe) == 0 {
		t.Fatalf("%s has no table of ACLs", manual)
	}
	return run, observe
}

func grantedSite(t *testing.T, b *broker, login []string) *site {
	s := newSite(t, b, login)
	acls, _ := documented(t)
	b.grant(t, s.prefix, acls)
	return s
}

func logins(t *testing.T, b *broker) {
	each(t, map[string][]string{
		"TLS":               b.tls(tlsPort),
		"mutual TLS":        b.mutualTLS(b.client),
		"PLAIN":             b.tls(saslPort, sasl("plain", password)...),
		"SCRAM-SHA-256":     b.tls(saslPort, sasl("scram-sha-256", password)...),
		"SCRAM-SHA-512":     b.tls(saslPort, sasl("SCRAM-SHA-512", password)...),
		"PLAIN with no TLS": append(sasl("plain", password), "WEIR_BROKERS="+b.address(bareSASLPort)),
	}, func(t *testing.T, login []string) {
		s := grantedSite(t, b, login)
		said := s.succeeds("weir", "run", "w.yaml").Stderr.String()
		s.checkOutput()
		if strings.Contains(said, "in the clear") != strings.HasSuffix(t.Name(), "no_TLS") {
			t.Errorf("the warnings do not fit:\n%s", said)
		}
	})
}

func refusedLogins(t *testing.T, b *broker) {
	stranger := issue(t, "stranger", nil)
	type refusal struct{ login, want []string }
	checkPassword := []string{"SASL_AUTHENTICATION_FAILED", "WEIR_SASL_PASSWORD"}
	each(t, map[string]refusal{
		"wrong PLAIN password": {b.tls(saslPort, sasl("plain", wrongPassword)...), checkPassword},
		"wrong SCRAM password": {b.tls(saslPort, sasl("scram-sha-256", wrongPassword)...), checkPassword},
		"mechanism is not on": {
			append(sasl("scram-sha-256", password), "WEIR_BROKERS="+b.address(bareSASLPort)),
			[]string{"UNSUPPORTED_SASL_MECHANISM", "--sasl"},
		},
		"untrusted broker": {
			b.tls(tlsPort, "WEIR_TLS_CA="+stranger.certFile), []string{"unknown authority", "--tls-ca"},
		},
		"untrusted client":   {b.mutualTLS(issue(t, user, stranger)), []string{"certificate", "--tls-cert"}},
		"no certificate":     {b.tls(mutualTLSPort), []string{"certificate", "--tls-cert"}},
		"SASL is not wanted": {b.tls(tlsPort, sasl("plain", password)...), []string{"--sasl"}},
	}, func(t *testing.T, r refusal) {
		s := newSite(t, b, r.login)
		s.fails(s.start("worker", "w.yaml"), 1, r.want...) // a worker would wait for ever for a broker that is down
	})
	// These look like a broker that is going down, so they are retried.
	each(t, map[string]refusal{
		"SASL is missing":   {b.tls(saslPort), []string{"--sasl"}},
		"TLS is missing":    {[]string{"WEIR_BROKERS=" + b.address(tlsPort)}, []string{"--tls"}},
		"TLS is not wanted": {b.tls(plaintextPort), []string{"--tls"}},
	}, func(t *testing.T, r refusal) {
		s := newSite(t, b, r.login)
		s.fails(s.start("collector", "w.yaml", "--broker-timeout=1s"), 1, r.want...)
	})
}

// Several of these put a secret where it does not belong.
func badSettings(t *testing.T, b *broker) {
	for want, settings := range map[string][]string{
		"--brokers takes host:port":  {"WEIR_BROKERS=" + user + ":" + password + "@" + b.address(saslPort)},
		"--tls-key must be the path": {"WEIR_TLS_CERT=" + b.client.certFile, "WEIR_TLS_KEY=" + b.client.keyPEM},
		"holds no PEM certificate":   {"WEIR_TLS_CA=" + b.client.keyFile},
		"does not match": {
			"WEIR_TLS_CERT=" + b.authority.certFile, "WEIR_TLS_KEY=" + b.client.keyFile,
		},
		"--tls-cert and --tls-key go":       {"WEIR_TLS_CERT=" + b.client.certFile},
		"SASL needs all of":                 {"WEIR_SASL_PASSWORD=" + password},
		"--sasl is one of":                  sasl(password, password),
		"--topic-prefix can have":           {"WEIR_TOPIC_PREFIX=a/b"},
		"--min-insync-replicas is 3, which": {"WEIR_REPLICATION_FACTOR=2", "WEIR_MIN_INSYNC_REPLICAS=3"},
	} {
		s := newSite(t, b, append(b.plaintext(), settings...))
		s.fails(s.start("weir", "run", "w.yaml"), 2, want)
	}
	s := newSite(t, b, b.scram())
	s.succeeds("weir", "run", "--help")
	s.succeeds("weir", "check", "w.yaml")
}

func documentedACLsSuffice(t *testing.T, b *broker) {
	s := grantedSite(t, b, b.scram())
	worker := s.start("worker", "w.yaml", "--listen=127.0.0.1:0", "--log-format=json")
	s.succeeds("collector", "w.yaml", "--wait")
	if status := s.succeeds("weir", "status", "w.yaml").Stdout.String(); !strings.Contains(status, "active") {
		t.Errorf("the worker is not in the status:\n%s", status)
	}
	must(t, rig.Until(t.Context(), patience, func() error {
		inbox := s.prefix + ".usage.inbox"
		starts, startErr := b.admin.ListStartOffsets(t.Context(), inbox)
		shown, shownErr := b.admin.FetchOffsets(t.Context(), s.prefix+".usage.workers")
		start, _ := starts.Lookup(inbox, 0)
		if position, _ := shown.Lookup(inbox, 0); start.Offset <= 0 || position.At <= 0 {
			return errors.Join(startErr, shownErr, errors.New("consumed input is not yet deleted and shown to the group"))
		}
		return nil
	}))
	s.succeeds("weir", "rescale", "w.yaml", "3")
	s.addFile()
	watcher := s.start("collector", "w.yaml", "--watch")
	must(t, rig.Until(t.Context(), patience, func() error {
		if watcher.Stdout.String() == "" {
			return errors.New("no summary yet:\n" + watcher.Stderr.String())
		}
		return nil
	}))
	must(t, errors.Join(watcher.Stop(), worker.Stop()))
	s.addFile()
	pool := s.succeeds("weir", "run", "w.yaml", "--workers=1")
	s.checkOutput()

	must(t, os.WriteFile(filepath.Join(s.dir, "q.yaml"), []byte("queues: {standard: {partitions: 1}}\n"+
		"handlers: {h: {exec: [touch, ran]}}"), 0o666))
	s.succeeds("weir", "queue", "add", "q.yaml", "standard", "--handler=h")
	runner := s.start("worker", "q.yaml")
	must(t, rig.Until(t.Context(), patience, func() error { return os.Remove(filepath.Join(s.dir, "ran")) }))
	must(t, runner.Stop())
	if said := worker.Stderr.String() + watcher.Stderr.String() + pool.Stderr.String() + runner.Stderr.String(); strings.Contains(said, "AUTHORIZATION") {
		t.Errorf("something was refused:\n%s", said)
	}
}

func doctor(t *testing.T, b *broker) {
	s := grantedSite(t, b, b.scram())
	if said := s.doctor(0, "none yet"); strings.Contains(said, "may not") || len(b.topics(t, s.prefix)) > 0 {
		t.Errorf("it missed a right or made a topic:\n%s", said)
	}
	s.doctor(1, "refuse a session timeout of 1s", "--session-timeout=1s")
	s.doctor(1, "lower --replication-factor", "--replication-factor=3")
	s.doctor(1, "check --sasl", "--sasl-user=nobody")
	s.doctor(1, "check --brokers", "--brokers="+b.address(sparePort), "--broker-timeout=1ms")
	s.succeeds("weir", "run", "w.yaml")
	s.doctor(0, "8 have safe settings")
	altered, err := b.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("1000000")}}, s.prefix+".usage.inbox")
	must(t, errors.Join(err, altered[0].Err))
	must(t, rig.Until(t.Context(), patience, func() error {
		if s.start("weir", "doctor", "w.yaml").Wait() == 0 {
			return errors.New("the broker has the old setting")
		}
		return nil
	}))
	s.doctor(1, ".usage.inbox: retention.ms is 1000000, so Kafka could drop data that is still needed; set it to -1")
}

func eachACLIsNeeded(t *testing.T, b *broker) {
	all, _ := documented(t)
	cases := map[string]acl{}
	for _, a := range all {
		cases[a.resource+" "+a.operation] = a
	}
	each(t, cases, func(t *testing.T, missing acl) {
		s := newSite(t, b, b.mutualTLS(b.client))
		b.grant(t, s.prefix, slices.DeleteFunc(slices.Clone(all), func(a acl) bool { return a == missing }))
		s.doctor(map[bool]int{false: 1}[missing.operation == "Delete"], "may not "+missing.operation+map[string]string{
			"Topic": " the topics", "Group": " the groups", "TransactionalId": " with the transactional ids",
		}[missing.resource])
		p := s.start("weir", "run", "w.yaml")
		if missing.operation == "Delete" { // totals do not depend on it
			must(t, p.Succeed())
			s.says(p, manual)
			p = s.start("weir", "rescale", "w.yaml", "1")
		}
		s.fails(p, 1, strings.ToUpper(strings.Replace(missing.resource, "Id", "_id", 1))+"_AUTHORIZATION_FAILED", manual)

		b.grant(t, s.prefix, []acl{missing})
		s.succeeds("weir", "run", "w.yaml")
		s.checkOutput()
	})
}

func observerACLs(t *testing.T, b *broker) {
	s := newSite(t, b, b.plaintext())
	s.succeeds("weir", "run", "w.yaml")
	s.env = append(s.env, b.scram()...)
	_, acls := documented(t)
	for _, a := range acls {
		s.fails(s.start("weir", "status", "w.yaml"), 1, strings.ToUpper(a.resource)+"_AUTHORIZATION_FAILED", manual)
		b.grant(t, s.prefix, []acl{a})
	}
	s.succeeds("weir", "status", "w.yaml")
	s.succeeds("weir", "rejects", "list", "w.yaml")
}

// Two workflows of one name get the same records, and neither takes them for duplicates.
func topicPrefix(t *testing.T, b *broker) {
	first := newSite(t, b, b.plaintext())
	second := newSite(t, b, b.plaintext())
	second.prefix = first.prefix + ".usage" // so its topics start as the first's do
	first.succeeds("weir", "run", "w.yaml")
	second.succeeds("weir", "run", "w.yaml", "--topic-prefix", second.prefix)
	first.checkOutput()
	second.checkOutput()
	before := b.topics(t, second.prefix+".usage").Names()
	first.succeeds("weir", "rescale", "w.yaml", "1")
	if after := b.topics(t, second.prefix+".usage").Names(); len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("the other's rescale changed the topics from %v to %v", before, after)
	}
}

func replication(t *testing.T, b *broker) {
	s := newSite(t, b, b.plaintext())
	s.fails(s.start("collector", "w.yaml", "--replication-factor=3"), 1, "INVALID_REPLICATION_FACTOR",
		"lower --replication-factor")
	s.fails(s.start("collector", "w.yaml", "--min-insync-replicas=2"), 1, "--min-insync-replicas is 2")
	if topics := b.topics(t, s.prefix); len(topics) > 0 {
		t.Fatalf("the refusals left %v", topics.Names())
	}
	s.succeeds("collector", "w.yaml")
	topics := b.topics(t, s.prefix)
	configs, err := b.admin.DescribeTopicConfigs(t.Context(), topics.Names()...)
	must(t, err)
	if len(configs) == 0 {
		t.Fatal("no topics")
	}
	for _, topic := range configs {
		var set []string
		for _, c := range topic.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				set = append(set, c.Key+"="+c.MaybeValue())
			}
		}
		if !slices.Contains(set, "min.insync.replicas=1") || !slices.Contains(set, "unclean.leader.election.enable=false") {
			t.Errorf("%s has %v", topic.Name, set)
		}
	}
}

func unreachableBroker(t *testing.T, b *broker) {
	address := b.address(closedPort)
	s := newSite(t, b, []string{"WEIR_BROKERS=" + address})
	patient := s.start("weir", "run", "w.yaml", "--broker-timeout=10m")
	s.fails(s.start("collector", "w.yaml", "--broker-timeout=1s"), 1, "no answer from Kafka at "+address, "connection refused", "check --brokers")
	s.says(patient, "cannot reach Kafka; retrying")

	listener, err := net.Listen("tcp", address)
	must(t, err)
	defer func() { _ = listener.Close() }()
	go forward(listener, b.address(plaintextPort))
	must(t, patient.Succeed())
	s.checkOutput()
}

func forward(listener net.Listener, to string) {
	pipe := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		_ = dst.Close()
	}
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		if server, err := net.Dial("tcp", to); err == nil {
			go pipe(client, server)
			go pipe(server, client)
		}
	}
}

// This changes the whole cluster, so it comes last.
func oldTransactions(t *testing.T, b *broker) {
	const safeDowngrade = 2
	updated, err := b.admin.UpdateFeatures(t.Context(), false, kadm.FeatureUpdate{Feature: "transaction.version", MaxVersionLevel: 1, UpgradeType: safeDowngrade})
	must(t, errors.Join(err, updated.Error()))
	s := grantedSite(t, b, b.scram())
	s.succeeds("weir", "run", "w.yaml")
	s.doctor(0, "transaction.version is below 2")
	s.checkOutput()
}
