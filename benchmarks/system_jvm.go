package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"example.com/weir/internal/testkit/rig"
)

// The parallel collector has the most throughput, and a heap that starts large is not collected while it grows.
var javaFlags = []string{
	"-XX:+UseParallelGC", "-Xms2g", "-Xmx3g", "-Djava.io.tmpdir=.", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
}

func streamsSystem(ctx context.Context) (*system, error) {
	java, version, err := buildJavaPeer(ctx, "streams", "kafka-streams")
	return &system{name: "Kafka Streams", version: version, slow: true, onKafka: true,
		commands: func(t *trial) ([]invocation, error) {
			return []invocation{{args: slices.Concat(java, []string{t.job, t.brokers, t.id}, t.batches)}}, nil
		}}, err
}

// flinkSystem runs the usage job in a mode, which is batch or streaming.
func flinkSystem(ctx context.Context, mode string) (*system, error) {
	java, version, err := buildJavaPeer(ctx, "flink", "flink-runtime")
	return &system{name: "Flink, " + mode, version: version, slow: true, transient: mode == "streaming",
		commands: func(t *trial) ([]invocation, error) {
			return []invocation{{args: slices.Concat(java, []string{mode}, t.batches)}}, nil
		}}, err
}

// buildJavaPeer builds a Maven module. It returns the command that runs it, and the version of one of its libraries.
func buildJavaPeer(ctx context.Context, module, library string) (command []string, version string, err error) {
	dir := filepath.Join(rig.Root(), "benchmarks", "peers")
	maven := rig.Start(ctx, dir, nil, "mvn", "-q", "-B", "-pl", module, "-am", "compile", "dependency:build-classpath",
		"-Dmdep.outputFile=target/classpath")
	if err := maven.Succeed(); err != nil {
		return nil, "", fmt.Errorf("building the %s peer, which needs a JDK 17 and Maven: %w%s",
			module, err, maven.Stdout.String())
	}
	libraries, err := os.ReadFile(filepath.Join(dir, module, "target", "classpath"))
	if match := regexp.MustCompile(library + `-([\d.]+)\.jar`).FindSubmatch(libraries); match != nil {
		version = string(match[1])
	}
	classPath := filepath.Join(dir, module, "target", "classes") + ":" + string(libraries)
	return slices.Concat([]string{"java"}, javaFlags, []string{"-cp", classPath, "peer.Main"}), version, err
}
