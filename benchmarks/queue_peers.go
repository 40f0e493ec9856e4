package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/weir/internal/testkit/rig"
)

// queuePeers runs River and Asynq, each time on a new server.
type queuePeers struct {
	*bench
	postgres string // the folder of its programs
	port     string
}

func (b *bench) buildQueuePeers(ctx context.Context) (*queuePeers, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if _, err := exec.LookPath("redis-server"); err != nil || len(found) == 0 {
		return nil, errors.New("this needs Debian's servers: apt-get install postgresql redis-server")
	}
	build := rig.Start(ctx, filepath.Join(rig.Root(), "benchmarks", "peers", "queues"), nil, "go", "build", "-o",
		b.path("bin", "peers"), ".")
	return &queuePeers{b, found[len(found)-1], fmt.Sprint(commands.Port + 38)}, build.Succeed()
}

func (p *queuePeers) river(ctx context.Context, jobs int) (jobTimes, error) {
	return p.onPostgres(ctx, func(url string) (jobTimes, error) { return p.drive(ctx, "river", url, jobs) })
}

// onPostgres runs a system on a new server. That syncs every commit, as it does by default.
func (p *queuePeers) onPostgres(ctx context.Context, run func(url string) (jobTimes, error)) (jobTimes, error) {
	dir := p.path("postgres")
	start := func(program string, args ...string) *rig.Process {
		args = append([]string{filepath.Join(p.postgres, program), "-D", filepath.Join(dir, "data")}, args...)
		if os.Getuid() == 0 { // which PostgreSQL refuses to be
			args = append([]string{"setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups"}, args...)
		}
		return rig.Start(ctx, dir, nil, args[0], args[1:]...)
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777), os.Chmod(dir, 0o777), os.Chmod(p.dir, 0o755),
		start("initdb", "-U", "postgres", "-A", "trust").Succeed()); err != nil {
		return jobTimes{}, err
	}
	server := start("postgres", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-c", "shared_buffers=2GB", "-c",
		"max_wal_size=8GB")
	return whileServing(ctx, server, func() (jobTimes, error) { return run("postgres://postgres@127.0.0.1:" + p.port) })
}

// asynq has Redis sync once a second, so it can lose what the others cannot.
func (p *queuePeers) asynq(ctx context.Context, jobs int) (jobTimes, error) {
	dir := p.path("redis")
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o777)); err != nil {
		return jobTimes{}, err
	}
	server := rig.Start(ctx, dir, nil, "redis-server", "--bind", "127.0.0.1", "--port", p.port, "--save", "",
		"--appendonly", "yes", "--appendfsync", "everysec")
	address := "127.0.0.1:" + p.port
	return whileServing(ctx, server, func() (jobTimes, error) { return p.drive(ctx, "asynq", address, jobs) })
}

// whileServing calls run once a server is ready, and then stops that.
func whileServing(ctx context.Context, server *rig.Process, run func() (jobTimes, error)) (times jobTimes, err error) {
	defer func() {
		server.Signal(syscall.SIGINT)
		err = errors.Join(err, server.Succeed())
	}()
	err = rig.Until(ctx, patience, func() error {
		log := server.Stdout.String() + server.Stderr.String()
		if !strings.Contains(log, "eady to accept connections") {
			return errors.New(log)
		}
		return nil
	})
	if err != nil {
		return times, err
	}
	return run()
}

func (p *queuePeers) drive(ctx context.Context, system, address string, jobs int) (times jobTimes, err error) {
	driver := rig.Start(ctx, "", nil, p.path("bin", "peers"), "-system", system, "-address", address,
		"-jobs", fmt.Sprint(jobs), "-threads", fmt.Sprint(jobThreads), "-batch", fmt.Sprint(jobsPerBatch))
	if err = driver.Succeed(); err == nil {
		_, err = fmt.Sscan(driver.Stdout.String(), &times.add, &times.work)
	}
	return times, err
}
