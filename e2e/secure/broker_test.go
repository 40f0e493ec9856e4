package secure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// The broker's listeners, as offsets from its first port.
const (
	plaintextPort  = 0
	tlsPort        = 1
	mutualTLSPort  = 2
	saslPort       = 3 // over TLS
	bareSASLPort   = 4
	closedPort     = 5  // nothing listens here at first
	sparePort      = 6  // or here, ever
	controllerPort = 10 // where scripts/kafka puts it
)

const (
	user     = "weir"
	password = "correct-horse-9f3a"
	patience = time.Minute
)

// broker gives user only what it is granted. With no login, as on the plaintext
// and TLS listeners, anything is allowed.
type broker struct {
	port              int
	admin             *kadm.Client
	authority, client *identity
	programs          string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *broker) address(listener int) string { return fmt.Sprint("127.0.0.1:", b.port+listener) }

func (b *broker) properties(server *identity) string {
	return fmt.Sprintf(`listeners=PLAINTEXT://%s,TLS://%s,MUTUAL://%s,SASL://%s,BARE://%s,CONTROLLER://%s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL,BARE:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl.plain.sasl.jaas.config=%[9]s
listener.name.sasl.scram-sha-256.sasl.jaas.config=%[10]s
listener.name.sasl.scram-sha-512.sasl.jaas.config=%[10]s
listener.name.bare.sasl.enabled.mechanisms=PLAIN
listener.name.bare.plain.sasl.jaas.config=%[9]s
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
`, b.address(plaintextPort), b.address(tlsPort), b.address(mutualTLSPort), b.address(saslPort), b.address(bareSASLPort), b.address(controllerPort),
		server.bothFile, b.authority.certFile,
		fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", user, password),
		"org.apache.kafka.common.security.scram.ScramLoginModule required;")
}

func startBroker(t *testing.T) *broker {
	b := &broker{port: testkit.FreePorts(t), authority: issue(t, "authority", nil), programs: t.TempDir()}
	b.client = issue(t, user, b.authority)
	dir := t.TempDir()
	properties := filepath.Join(dir, "secure.properties")
	must(t, os.WriteFile(properties, []byte(b.properties(issue(t, "broker", b.authority))), 0o600))
	script := func(command string) *rig.Process {
		env := []string{
			fmt.Sprint("WEIR_KAFKA_PORT=", b.port), "WEIR_KAFKA_DIR=" + dir, "WEIR_KAFKA_PROPERTIES=" + properties,
		}
		return rig.Start(context.WithoutCancel(t.Context()), dir, env, filepath.Join(rig.Root(), "scripts", "kafka"), command)
	}
	t.Cleanup(func() { must(t, script("stop").Succeed()) })
	starting := script("start")
	must(t, errors.Join(rig.Build(b.programs), starting.Succeed()))

	client, err := kgo.NewClient(kgo.SeedBrokers(b.address(plaintextPort)), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	t.Cleanup(client.Close)
	b.admin = kadm.NewClient(client)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := b.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		must(t, errors.Join(err, altered.Error()))
	}
	return b
}

// acl is an operation on a kind of resource, in the words of the manual.
type acl struct{ resource, operation string }

// grant returns once the broker applies the ACLs, and so all that was set up before.
func (b *broker) grant(t *testing.T, prefix string, acls []acl) {
	for _, a := range acls {
		var operation kadm.ACLOperation
		must(t, operation.UnmarshalText([]byte(a.operation)))
		builder := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(operation)
		map[string]func(...string) *kadm.ACLBuilder{
			"Topic": builder.Topics, "Group": builder.Groups, "TransactionalId": builder.TransactionalIDs,
		}[a.resource](prefix + ".")
		created, err := b.admin.CreateACLs(t.Context(), builder)
		must(t, err)
		must(t, created[0].Err)
		must(t, rig.Until(t.Context(), patience, func() error {
			found, err := b.admin.DescribeACLs(t.Context(), builder)
			if err == nil && len(found[0].Described) == 0 {
				err = fmt.Errorf("%v is not applied yet", a)
			}
			return err
		}))
	}
}

func (b *broker) topics(t *testing.T, prefix string) kadm.TopicDetails {
	topics, err := b.admin.ListTopics(t.Context())
	must(t, err)
	maps.DeleteFunc(topics, func(name string, _ kadm.TopicDetail) bool { return !strings.HasPrefix(name, prefix+".") })
	return topics
}
