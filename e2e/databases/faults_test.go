package databases

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
)

func TestEachRowGoesFromTableToTableOnceThroughKills(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do(events)
		s.addEvents(1, 20_000, 1)
		s.workflow(fromEvents + toTable)
		s.KillUntilDone(func() *rig.Process { return s.start(testkit.CommitOften...) }, 0)
		s.Must(s.hasEachOnce(20_000))
		s.db.Want(wholeRows, "20000")
	})
}

// afterProgress returns a meddler that gives some of the commits which follow a write to weir_progress a fault.
func afterProgress(fault servertest.Fault, pick func(n int) bool) (meddle func([]byte) servertest.Fault, met *int) {
	armed, n := false, 0
	met = new(int)
	return func(sent []byte) servertest.Fault {
		armed = armed || bytes.Contains(sent, []byte("rows_done = ")) || bytes.Contains(sent, []byte("(batch, clock"))
		if !armed || !bytes.Contains(sent, []byte("COMMIT")) || bytes.Contains(sent, []byte("COMMITTED")) {
			return servertest.NoFault
		}
		armed = false
		n++
		if !pick(n) {
			return servertest.NoFault
		}
		*met++
		return fault
	}, met
}

func TestALostReplyToACommitDoublesNothing(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do("CREATE TABLE usage_lines (id int CHECK (id <= 3000), customer text, amount decimal(9,2))")
		proxy := s.proxied()
		meddle, lost := afterProgress(servertest.LoseReply, func(n int) bool { return n%2 == 1 })
		proxy.Meddle(meddle)
		s.workflow(fromFiles + toTable)
		s.Write("in/a.csv", records(1, 2000))
		s.Write("in/b.csv", records(2001, 3006))
		s.run(3)
		s.Must(s.hasEachOnce(3000))
		testkit.Equal(s, "rejects", len(s.openRejects()), 6)
		proxy.Meddle(nil)
		s.Assert(*lost > 0, "no reply was lost")

		meddle, lost = afterProgress(servertest.LoseReply, func(n int) bool { return n == 1 })
		proxy.Meddle(meddle)
		s.command(0, "back-out", "in/b.csv")
		s.Must(s.hasEachOnce(2000))
		proxy.Meddle(nil)
		s.Assert(*lost > 0, "the correction's reply was not lost")
	})
}

// The state may be several transactions behind the table, of which the last has refused a row.
func TestAKillAfterACommitLosesNoRefusal(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do("CREATE TABLE usage_lines (id int CHECK (id <> 2999), customer text, amount decimal(9,2))")
		s.Write(file, "name: usage\npartition: {max_scale_factor: 1}\n"+fromFiles+toTable)
		s.Write("in/a.csv", strings.ReplaceAll(records(1, 3000), "customer-", strings.Repeat("c", 4000)))
		proxy, started, commits, isRefused := s.proxied(), make(chan *rig.Process, 1), 0, false
		meddle, _ := afterProgress(servertest.LoseReply, func(n int) bool {
			if commits = n; isRefused {
				(<-started).Signal(syscall.SIGKILL)
			}
			return isRefused
		})
		proxy.Meddle(func(sent []byte) servertest.Fault {
			isRefused = isRefused || bytes.Contains(sent, []byte("ROLLBACK TO"))
			return meddle(sent)
		})
		killed := s.start()
		started <- killed
		s.Wait(killed)
		proxy.Meddle(nil)
		s.Assert(commits > 1, "all rows went in one transaction")
		s.Until(func() error { return s.db.Has("SELECT COUNT(*) FROM usage_lines", "2999") })

		s.run(3)
		s.db.Want("SELECT COUNT(*), COUNT(DISTINCT id) FROM usage_lines", "2999,2999")
		open := s.openRejects()
		testkit.Equal(s, "rejects", len(open), 1)
		testkit.MustContain(s, open[0].Raw, `{"id":2999,`)
		testkit.Equal(s, "exported lines", strings.Count(s.command(0, "export"), "\n"), 3000)
	})
}

func TestConnectionsThatAreCutLoseNothing(t *testing.T) {
	onAll(t, func(s *site) {
		s.db.Do(events)
		s.addEvents(1, 20_000, 1)
		proxy, cuts := s.proxied(), []int64{500, 3000, 200_000, 600_000, 1_600_000, 1_900_000, 2_200_000}
		proxy.CutIf(func(passed int64) bool {
			isDue := len(cuts) > 0 && passed >= cuts[0]
			if isDue {
				cuts = cuts[1:]
			}
			return isDue
		})
		s.workflow(fromEvents + toTable)
		s.run(0)
		s.Must(s.hasEachOnce(20_000))
		proxy.CutIf(nil)
		s.Assert(len(cuts) < 3, "the cuts at %v were not reached", cuts)
	})
}

// hangInFirstWrite has the first connection that sends a row hang, with its transaction open on the server.
func hangInFirstWrite(proxy *servertest.Proxy) (hung chan struct{}) {
	hung = make(chan struct{})
	var once sync.Once
	proxy.Meddle(func(sent []byte) (fault servertest.Fault) {
		if bytes.Contains(sent, []byte("customer-")) {
			once.Do(func() {
				fault = servertest.Hang
				close(hung)
			})
		}
		return fault
	})
	return hung
}

const keyedTable = "CREATE TABLE usage_lines (id int PRIMARY KEY, customer text, amount decimal(9,2))"

func (s *site) toTableWithTimeout(timeout string) string {
	return strings.Replace(toTable, "}\n", ", "+s.db.Kind+": {timeout: "+timeout+"}}\n", 1)
}

func TestAConnectionThatHangsIsGivenUp(t *testing.T) {
	onEach(t, func(s *site) {
		s.db.Do(keyedTable)
		hangInFirstWrite(s.proxied())
		s.workflow(fromFiles + s.toTableWithTimeout("1s"))
		s.Write("in/a.csv", records(1, 300))
		s.run(1, "the server has been silent")
		s.workflow(fromFiles + toTable)
		s.run(0)
		s.Must(s.hasEachOnce(300))
	})
}

func TestAStatementMayTakeLongerThanTheTimeout(t *testing.T) {
	onEach(t, func(s *site) {
		s.workflow("collect: {from: in}\nforward: {to: out}\nsteps:\n  - lookup:\n      from: ${DB}\n" +
			"      query: SELECT 'a' AS k, 1 AS v, " + s.db.Pick("pg_sleep", "SLEEP") + "(3) AS z\n" +
			"      " + s.db.Kind + ": {timeout: 2s}\n      match: {k: k}\n      fields: {v: int}\n")
		s.Write("in/a.csv", "k,n\na,x\n")
		s.run(0)
		s.WantRows("out", "a,x,1")
	})
}

func TestAFrozenWorkerWritesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) {
			s := newSite(testkit.OnKafka(t), servertest.NewDatabase(t, kind))
			s.workflow(fromFiles + toTable)
			s.Write("in/a.csv", records(1, 3000))
			s.Ends(s.Start("collector", file), 0)

			// It freezes with rows in an open transaction, on a connection that stays good.
			proxy, started := s.proxied(), make(chan *rig.Process, 1)
			var frozen atomic.Bool
			proxy.Meddle(func(sent []byte) servertest.Fault {
				if bytes.Contains(sent, []byte("customer-")) && frozen.CompareAndSwap(false, true) {
					(<-started).Signal(syscall.SIGSTOP)
				}
				return servertest.NoFault
			})
			worker := s.Start("worker", file, "--data", "a", "--session-timeout", "6s")
			started <- worker
			s.Until(func() error { return testkit.Expect(frozen.Load(), "the worker has sent no row") })
			successor := s.Start("worker", file, "--data", "b", "--session-timeout", "6s")
			s.Until(func() error { return s.db.Has(wholeRows, "3000") })

			worker.Signal(syscall.SIGCONT)
			s.Write("in/b.csv", records(3001, 4000))
			s.Ends(s.Start("collector", file, "--wait"), 0)
			s.Stop(worker)
			s.Stop(successor)
			s.Must(s.hasEachOnce(4000))
		})
	}
}

func TestAServerThatIsKilledShowsAsStuckUntilItIsBack(t *testing.T) {
	t.Parallel()
	servertest.NewDatabase(t, "postgres") // or else the servers may not be installed
	servers, err := servertest.StartDatabaseServers(testkit.FreePorts(t))
	t.Cleanup(func() { testkit.Must(t, servers.Script("stop")) })
	testkit.Must(t, err)
	for _, kind := range servertest.DatabaseKinds {
		t.Run(kind, func(t *testing.T) {
			s := newSite(testkit.Embedded(t), servers.NewDatabase(t, kind))
			s.Env = append(s.Env, "WEIR_OBSERVER_TOKEN=look")
			s.db.Do(events)
			s.addEvents(1, 5000, 1)
			s.workflow(fromEvents + toTable)
			proxy := s.proxied()
			var once sync.Once
			proxy.Meddle(func(sent []byte) servertest.Fault {
				if bytes.Contains(sent, []byte("customer-")) { // in the middle of the batch
					once.Do(func() { _ = servers.Script("kill", kind) })
				}
				return servertest.NoFault
			})
			server := s.Start("weir", "serve", file, "--listen", "127.0.0.1:0")
			s.AwaitLog(server, "will keep trying")
			s.Until(func() error { return testkit.Contains(s.command(0, "status"), "Stuck") })

			s.Must(servers.Script("restart", kind))
			s.Until(func() error { return s.hasEachOnce(5000) })
			s.addEvents(5001, 6000, 1)
			s.Until(func() error { return s.db.Has(wholeRows, "6000") })
			s.Until(func() error { return testkit.Expect(!strings.Contains(s.command(0, "status"), "Stuck"), "stuck") })
			s.Stop(server)
			s.Must(s.hasEachOnce(6000))
		})
	}
}

func TestTLSIsVerified(t *testing.T) {
	onEach(t, func(s *site) {
		ca, proxy := os.Getenv("WEIR_TEST_DATABASE_CA"), s.proxied()
		inClear := false
		proxy.Meddle(func(sent []byte) servertest.Fault {
			inClear = inClear || bytes.Contains(sent, []byte("customer-"))
			return servertest.NoFault
		})
		with := func(address, settings string) {
			s.workflow(fromFiles + "forward: {to: \"" + address + "\", table: usage_lines, " + s.db.Kind + ": {" + settings + "}}\n")
		}
		s.Write("in/a.csv", records(1, 3))
		with("${DB}", "tls: verify")
		s.run(1, "certificate is not trusted", "ca_file")
		otherName := strings.Replace(s.db.URL.String(), "127.0.0.1", "localhost", 1)
		with(otherName, "ca_file: "+ca)
		s.run(1, "certificate is not trusted", "localhost")
		with(otherName+"?sslmode=verify-ca&sslrootcert="+ca, "")
		s.run(0)
		s.Write("in/b.csv", records(4, 6))
		with("${DB}", "ca_file: "+ca)
		s.run(0)
		s.Must(s.hasEachOnce(6))
		proxy.Meddle(nil)
		s.Assert(!inClear, "rows were sent in the clear")
	})
}

func TestAPasswordIsNeitherShownNorStored(t *testing.T) {
	onEach(t, func(s *site) {
		const password = "Hunter2xyzzy"
		user, address := "u"+s.db.URL.Path[1:], s.db.URL
		s.db.Do(events + "; " + s.db.Pick(
			"CREATE USER "+user+" SUPERUSER PASSWORD '"+password+"'",
			"CREATE USER "+user+" IDENTIFIED BY '"+password+"'; GRANT ALL ON "+address.Path[1:]+".* TO "+user))
		s.addEvents(1, 2, 1)
		s.workflow(fromEvents + toTable)
		var said string
		for _, try := range []struct {
			password string
			status   int
		}{{password + "/@", 2}, {password + "wrong", 1}, {password, 0}} {
			s.Env = append(s.Env, "DB="+s.db.Kind+"://"+user+":"+try.password+"@"+address.Host+address.Path)
			said += s.command(try.status, "run") + s.command(min(try.status, 1), "doctor")
		}
		said += s.command(0, "check") + s.command(0, "audit", "--json") + s.command(0, "rerun")
		s.Assert(!strings.Contains(said, password), "the password is in:\n%s", said)
		for _, name := range s.Names() {
			s.Assert(!strings.Contains(s.Read(name), password), "the password is in %s", name)
		}
		s.Must(s.hasEachOnce(2))
	})
}
