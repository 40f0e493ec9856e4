package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"example.com/weir/internal/testkit/rig"
)

type pgoCommand struct {
	Workloads []string `default:"usage,rating,metering,gzip,parquet,sessions,quoted,jsonl" help:"Those of compare to profile."`
	Runs      int      `default:"5" help:"Of each. From one, what the compiler inlines is left to chance."`
}

func (c *pgoCommand) Run(ctx context.Context, b *bench) error {
	// In the place of weir, and with none of the inlining that the last profile led to.
	build := rig.Start(ctx, rig.Root(), nil,
		"go", "build", "-trimpath", "-o", b.path("bin", "weir"), "./benchmarks/profiled")
	profiles := b.path("profiles")
	if err := errors.Join(build.Succeed(), os.Mkdir(profiles, 0o777), os.Setenv("PROFILES", profiles)); err != nil {
		return err
	}
	for _, w := range contests {
		if !slices.Contains(c.Workloads, w.name) {
			continue
		}
		in, err := w.generate(ctx, b.path("input"), w.rows)
		for run := 0; err == nil && run < c.Runs; run++ {
			_, err = b.try(ctx, b.weirSystem(weirEmbedded, false), in, nil)
		}
		if err := errors.Join(err, os.RemoveAll(b.path("input"))); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	merged, err := mergeProfiles(ctx, profiles, b.dir)
	if err != nil {
		return err
	}
	for _, program := range []string{"weir", "collector", "worker"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(rig.Root(), "cmd", program, "default.pgo"), merged, 0o666))
	}
	return err
}

// mergeProfiles makes one of those in a folder, and blanks out where the program lay.
func mergeProfiles(ctx context.Context, dir, private string) ([]byte, error) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.pprof"))
	packed, err := exec.CommandContext(ctx, "go", append([]string{"tool", "pprof", "-proto"}, files...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go tool pprof: %w", err)
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	profile, err := io.ReadAll(r)
	var merged bytes.Buffer
	w := gzip.NewWriter(&merged)
	_, writeErr := w.Write(bytes.ReplaceAll(profile, []byte(private), bytes.Repeat([]byte{'_'}, len(private))))
	err = errors.Join(err, writeErr, w.Close())
	return merged.Bytes(), err
}
