package parse

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"testing"

	"example.com/weir/profiles"
)

// settingsOf returns the settings that some keys of collect give.
func settingsOf(t testing.TB, keys string) Settings {
	t.Helper()
	path := filepath.Join(t.TempDir(), "w.yaml")
	if err := os.WriteFile(path, []byte("name: w\nforward: {to: out}\ncollect: {from: in, "+keys+"}\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	w, err := profiles.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return SettingsFor(&w.Collect.Format, w.Collect.Fields)
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// checkAnyInput checks what holds for any bytes in any format: memory follows their
// size, the size of blocks changes nothing, no two records share a position, and a
// record's raw text gives the same cells when it is replayed.
func checkAnyInput(t *testing.T, text string, s Settings, blockBytes int) (Layout, []row, error) {
	t.Helper()
	s.MaxRecordBytes = cmp.Or(s.MaxRecordBytes, 4<<20)
	before := allocatedBytes()
	layout, rows, err := read(t, text, s, 0, BlockBytes)
	if used := allocatedBytes() - before; used > uint64(16<<20+4000*len(text)+100*len(rows)*len(layout.Columns)) {
		t.Fatalf("%q took %d bytes", text, used)
	}
	inBlocks, rowsInBlocks, errInBlocks := read(t, text, s, 0, blockBytes)
	if (err == nil) != (errInBlocks == nil) || (err == nil && show(layout, rows, nil) != show(inBlocks, rowsInBlocks, nil)) {
		t.Fatalf("%q in blocks of %d gives\n%q, and whole\n%q",
			text, blockBytes, show(inBlocks, rowsInBlocks, errInBlocks), show(layout, rows, err))
	}
	var raws [][]byte
	for i, r := range rows {
		raws = append(raws, []byte(r.raw))
		if r.line < 1 || (i > 0 && r.line <= rows[i-1].line) {
			t.Fatalf("%q gives positions out of order: %q", text, show(layout, rows, err))
		}
	}
	if len(rows) == 0 {
		return layout, rows, err
	}
	again, replayErr := layout.ForReplay(s, raws)
	if replayErr != nil || !slices.Equal(again.Columns, layout.Columns) {
		t.Fatalf("%q is replayed with %+v, %v; it was read with %+v", text, again, replayErr, layout)
	}
	scanner := NewScanner(again, s.MaxRecordBytes)
	for i, r := range rows {
		scanner.Reset(Block{Line: r.line}, raws[i])
		if r.err == nil && (!scanner.Scan() || scanner.Err != nil || scanner.Line != r.line ||
			!slices.EqualFunc(scanner.Cells, r.cells, func(a []byte, b string) bool { return string(a) == b })) {
			t.Fatalf("%q of %q is replayed as %q, %v; it was %q", r.raw, text, scanner.Cells, scanner.Err, r.cells)
		}
	}
	return layout, rows, err
}

// checkGenerated checks a generated file against its rows, and then checks a damaged copy.
func checkGenerated(t *testing.T, r *rand.Rand, text string, s Settings, want []row) {
	t.Helper()
	layout, rows, err := checkAnyInput(t, text, s, 1+r.IntN(200))
	if got, want := show(layout, rows, err), show(layout, want, nil); got != want {
		t.Fatalf("%q gives\n%q, want\n%q", text, got, want)
	}
	if damaged := []byte(text); len(damaged) > 0 {
		damaged[r.IntN(len(damaged))] = damaged[r.IntN(len(damaged))]
		_, _, _ = checkAnyInput(t, string(damaged[:len(damaged)-r.IntN(2)]), s, 1+r.IntN(200))
	}
}

// fuzz runs checkAnyInput with one of some settings.
func fuzz(f *testing.F, settings []Settings, seeds []string, more func(t *testing.T, text string)) {
	for i := range settings {
		for _, seed := range seeds {
			f.Add(seed, uint8(i), uint8(5))
		}
	}
	f.Fuzz(func(t *testing.T, text string, choice, blockBytes uint8) {
		_, _, _ = checkAnyInput(t, text, settings[int(choice)%len(settings)], 1+int(blockBytes))
		if more != nil {
			more(t, text)
		}
	})
}

func TestFramedFilesThatGrow(t *testing.T) {
	for _, c := range []struct {
		old, more, want string
		settings        Settings
	}{
		{"{\n\"n\":1\n}", "\n{\n\"n\":2\n}", "n 4:2", Settings{Kind: "jsonl", Wanted: []string{"n"}}},
		{"date\n\tn = 1\n\n", "date\n\tn = 2\n\n", "n 4:2", Settings{Kind: "radius", Wanted: []string{"n"}}},
		{
			"date\n\tn = 1\n", "\tm = 2\n\n", "n 3!" + errNoDateLine.Error(),
			Settings{Kind: "radius", Wanted: []string{"n"}},
		},
		{"1122", "33", "n 3:33", settingsOf(t, "format: fixed, record_length: 2, positions: {n: 1-2}")},
		{"\x02\x01\x05", "\x02\x01\x06", "n 2:6", settingsOf(t, "format: ber, tags: {n: {path: ., as: integer}}")},
	} {
		for _, blockBytes := range []int{1, 5, BlockBytes} {
			if got := show(read(t, c.old+c.more, c.settings, int64(len(c.old)), blockBytes)); got != c.want {
				t.Errorf("%q and %q give %q, want %q", c.old, c.more, got, c.want)
			}
		}
	}
}
