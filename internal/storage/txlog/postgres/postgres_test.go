package postgres

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

func twoLogs(t *testing.T) (first, second txlog.Log) {
	url := testkit.Postgres(t)
	first, _ = open(t, url, t.TempDir())
	second, _ = open(t, url, t.TempDir())
	return first, second
}

func TestTheLogSuite(t *testing.T)         { logtest.Run(t, twoLogs) }
func TestTheCoordinatorSuite(t *testing.T) { logtest.RunCoordinator(t, twoLogs) }

func TestNodesMakeTheTablesAndATopicAtOnce(t *testing.T) {
	t.Parallel()
	url := testkit.Postgres(t)
	var opening sync.WaitGroup
	for i := range 6 {
		opening.Go(func() {
			l, err := Open(t.Context(), configFor(url, ""))
			if err == nil {
				defer func() { _ = l.Close() }()
				err = l.Create(t.Context(), 1+i, txlog.Topic{Name: "raced"})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	n := newNodeAt(t, url)
	topics, err := n.log.Topics(t.Context(), "raced")
	n.Must(err)
	testkit.Equal(t, "the partitions", n.number("SELECT count(*) FROM weir_partitions WHERE topic = 'raced'"), int64(topics["raced"]))
}

func TestTheTablesOfALaterReleaseAreRefused(t *testing.T) {
	n := newNode(t)
	n.do("UPDATE weir_schema SET version = version + 1")
	_, err := Open(t.Context(), configFor(n.url, ""))
	testkit.MustContain(t, fmt.Sprint(err), "version 2, from a later release", "upgrade this node")
}

// Each commit goes to both partitions, so both must have the commits in one order.
func TestRacingSendersCommitInOneOrderWhateverTheDefaultIsolation(t *testing.T) {
	t.Parallel()
	n := newNodeAt(t, testkit.Postgres(t)+"&default_transaction_isolation=serializable")
	const senders, each = 3, 40
	var running sync.WaitGroup
	for sender := range senders {
		from := n.other()
		running.Go(func() {
			for i := range each {
				var txn txlog.Txn
				txn.Send(n.Stream, (sender+i)%2, fmt.Append(nil, sender, "-", i))
				txn.Send(n.Stream, (sender+i+1)%2, fmt.Append(nil, sender, "-", i))
				if err := from.log.Send(t.Context(), &txn); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer running.Wait()
	var read [2][]string
	for partition := range read {
		n.With(partition, func(o txlog.Owner) {
			for len(read[partition]) < senders*each {
				read[partition] = append(read[partition], n.Next(o))
				n.Must(n.Commit(o, nil))
			}
		})
	}
	testkit.Equal(t, "the second partition", fmt.Sprint(read[1]), fmt.Sprint(read[0]))
	slices.Sort(read[0])
	testkit.Equal(t, "the different messages", len(slices.Compact(read[0])), senders*each)
	testkit.Equal(t, "the messages that are left", n.number(
		"SELECT count(*) FROM weir_entries JOIN weir_partitions ON id = partition WHERE topic = $1", n.Stream), 0)
}

func TestASendToAMissingTopicFailsAlone(t *testing.T) {
	n := newNode(t)
	sends := []send{
		{appends{}, make(chan error, 1)},
		{appends{}, make(chan error, 1)},
	}
	sends[0].appends.add(slot{"missing", 0}, []byte("lost"))
	sends[1].appends.add(slot{n.Stream, 0}, []byte("kept"))
	n.log.sendTogether(sends)
	testkit.Equal(t, "the first error", fmt.Sprint(<-sends[0].done), "missing, partition 0: no such topic")
	n.Must(<-sends[1].done)
	n.With(0, func(o txlog.Owner) { n.Reads(o, "kept") })
}

func TestANoticeCanHaveAnySizeAndAnyBytes(t *testing.T) {
	n := newNode(t)
	var heard testkit.Notes
	listening, err := n.other().log.OpenNotices(t.Context(), "news", func(notice []byte) {
		heard.Add(len(notice), ":", strings.Count(string(notice), "\x00\xff"))
	})
	n.Must(err)
	defer listening.Close()
	posting, err := n.log.OpenNotices(t.Context(), "news", func([]byte) {})
	n.Must(err)
	defer posting.Close()
	for _, pairs := range []int{1, 1_000_000, 4001} {
		posting.Post([]byte(strings.Repeat("\x00\xff", pairs)))
	}
	heard.Await(t, "2:1 2000000:1000000 8002:4001")
}

func TestManyPartitionsShareFewConnections(t *testing.T) {
	t.Parallel()
	name := testkit.Name()
	n := newNodeAt(t, testkit.Postgres(t)+"&application_name="+name)
	n.Must(n.log.Create(t.Context(), 60, txlog.Topic{Name: "wide", Table: true}))
	var owning sync.WaitGroup
	for partition := range 60 {
		owning.Go(func() {
			o, err := n.log.Own(t.Context(), "wide", partition)
			if err == nil {
				t.Cleanup(o.Close)
				err = n.Commit(o, contents{"a": "1"})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	owning.Wait()
	if open := n.number("SELECT count(*) FROM pg_stat_activity WHERE application_name = $1", name); open > 6 {
		t.Errorf("it has %d connections", open)
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, bad := range []string{
		"mysql://ana:hunter2@db/jobs", "host=db password=hunter2", "postgres://ana:hun/ter2@db/jobs",
		"postgres://ana:12?hunter2@db/jobs", "postgres://ana:12#hunter2@db/jobs", "postgres://ana:hunter2%@db/jobs",
		"postgres://ana:hunter2@db:port/jobs", "postgres://ana:hunter2@db/jobs?sslmode=sometimes",
		"postgres://ana@db/jobs?password=hunter2&sslrootcert=/no/such/file", "postgres:ana:hunter2@db",
	} {
		said := fmt.Sprint(Validate(secret.Text(bad)))
		if !strings.HasPrefix(said, "--database") || strings.Contains(said, "ter2") {
			t.Errorf("%s gave %s", bad, said)
		}
	}
}

func TestAServerElsewhereMustProveItselfUnlessTheURLSaysOtherwise(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://ana@db.example/jobs":                 "verified",
		"postgres://ana@localhost:1,db.example:1/jobs":   "verified",
		"postgres://ana@db.example/jobs?sslmode=require": "unverified",
		"postgres://ana@db.example/jobs?sslmode=disable": "plain",
		"postgres://ana@127.0.0.1/jobs":                  "plain",
		"postgres://ana@/jobs?host=/run/postgresql":      "plain",
	} {
		at, err := parseAddress(secret.Text(text))
		testkit.Must(t, err)
		got := "verified"
		if tls := at.config.TLSConfig; tls == nil {
			got = "plain"
		} else if tls.InsecureSkipVerify {
			got = "unverified"
		}
		testkit.Equal(t, text, got, want)
	}
}

func TestARefusalComesAtOnceAndSaysWhatToDo(t *testing.T) {
	t.Parallel()
	good := testkit.Postgres(t)
	edited := func(edit func(*url.URL)) string {
		u, err := url.Parse(good)
		testkit.Must(t, err)
		edit(u)
		return u.String()
	}
	for bad, advice := range map[string]string{
		edited(func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "hunter2") }): "check the user",
		edited(func(u *url.URL) { u.Path = "/missing" }):                                     "create it",
		good + "_missing":             "weir doctor",
		good + "&sslmode=verify-full": "sslrootcert=FILE",
	} {
		config := configFor(bad, "")
		config.Patience = 0
		_, err := Open(t.Context(), config)
		if said := fmt.Sprint(err); !strings.Contains(said, advice) || strings.Contains(said, "hunter2") {
			t.Errorf("got %s, want %q", said, advice)
		}
	}
	n := newNodeAt(t, good+"&sslrootcert="+os.Getenv("WEIR_TEST_DATABASE_CA"))
	testkit.Equal(t, "connections with TLS", n.number("SELECT count(*) FROM pg_stat_ssl WHERE ssl AND pid = pg_backend_pid()"), 1)
}

func TestExamineNamesTheRightsThatAUserLacks(t *testing.T) {
	t.Parallel()
	admin := newNodeAt(t, testkit.Postgres(t))
	u, err := url.Parse(testkit.Postgres(t))
	admin.Must(err)
	user := u.Query().Get("search_path")
	admin.do(fmt.Sprintf("CREATE USER %s PASSWORD 'p'; GRANT USAGE ON SCHEMA %[1]s TO %[1]s", user))
	defer admin.do(fmt.Sprintf("DROP OWNED BY %s; DROP USER %[1]s", user))
	asAdmin := u.String()
	u.User = url.UserPassword(user, "p")
	problems := func() string {
		health, err := Examine(t.Context(), configFor(u.String(), ""))
		admin.Must(err)
		return strings.Join(health.Problems, "\n")
	}
	testkit.MustContain(t, problems(), "has no schema to make them in")

	open(t, asAdmin, "")
	testkit.MustContain(t, problems(), "grant this user SELECT on weir_schema")
	admin.do(fmt.Sprintf("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA %s TO %[1]s", user))
	testkit.MustContain(t, problems(), "grant this user DELETE on weir_entries")
	admin.do(fmt.Sprintf("GRANT DELETE ON ALL TABLES IN SCHEMA %s TO %[1]s", user))
	testkit.Equal(t, "the problems", problems(), "")
	n := newNodeAt(t, u.String())
	defer n.close()
	n.Must(n.send("one"))
	n.With(0, func(o txlog.Owner) {
		n.Reads(o, "one")
		n.Must(n.Commit(o, contents{"a": "1"}))
	})
}
