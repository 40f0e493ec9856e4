package dedup

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/testkit/tabletest"
)

// disk makes scratch files in memory, and counts their use.
type disk struct {
	files []*tabletest.Scratch
	reads int
}

type countedFile struct {
	*tabletest.Scratch
	disk *disk
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.reads++
	return f.Scratch.ReadAt(p, offset)
}

func (d *disk) config(keep time.Duration, limit int) Config {
	return Config{Keep: keep, Limits: Limits{limit, limit}, Scratch: func() (File, error) {
		d.files = append(d.files, new(tabletest.Scratch))
		return countedFile{d.files[len(d.files)-1], d}, nil
	}}
}

func (d *disk) open() (files []*tabletest.Scratch) {
	for _, f := range d.files {
		if !f.Closed {
			files = append(files, f)
		}
	}
	return files
}

func load(t *testing.T, store table.Reader, config Config) *Set {
	t.Helper()
	s, err := Open(t.Context(), store, config)
	must(t, err)
	must(t, s.Load())
	return s
}

// storeOf has the keys from 0 up to a count.
func storeOf(t *testing.T, count int) tabletest.Map {
	t.Helper()
	store := tabletest.Map{}
	s := open(t, store, time.Hour)
	for n := range count {
		must(t, s.Keep(keyOf(n), 0))
	}
	s.Flush(store)
	return store
}

// The model is a map from each key to its stamp and digest. Whatever befalls the Set or its files,
// it gives the model's answer, or an error after which a new Set does.
func TestSpilledSetMatchesAMap(t *testing.T) {
	type held struct {
		stampMillis int64
		digest      Digest
	}
	const keep = 64 * time.Millisecond
	seen := map[string]int{}
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 3))
		limits := []int{3000, 6000, 20_000, 60_000}
		d, store, model := new(disk), tabletest.Map{}, map[Key]held{}
		config := d.config(keep, limits[seed%4])
		s, standby := load(t, store, config), new(Loader)
		damaged := false

		batch := func(now int64) error {
			a := &Arrivals{Basis: r.Uint32N(2)}
			for range r.IntN([]int{20, 1200, 9000}[r.IntN(21)/10]) {
				k := keyOf(r.IntN(40_000))
				if seed%2 == 0 && k[0]%16 == 0 { // so that some share a tag, at both ends of the table
					binary.LittleEndian.PutUint64(k[:], -uint64(k[1]%2))
				}
				a.Keys, a.AtMillis, a.Sums = append(a.Keys, *k), append(a.AtMillis, now), append(a.Sums, r.Int64())
			}
			if !s.FullyLoaded() {
				seen["a scan"]++
				if err := s.LoadMatching(a.Keys); err != nil {
					return err
				}
			}
			changes := map[Key]*held{}
			for i, newUpTo := 0, 0; i < len(a.Keys); i++ {
				k, own := a.Keys[i], held{stampMillis: Stamp(now, keep)}
				if a.Basis != 0 {
					own.digest = Digest{Basis: a.Basis, Sum: uint32(a.Sums[i])}
				}
				want, known := model[k]
				if change, changed := changes[k]; changed {
					want, known = held{}, change != nil
					if known {
						want = *change
					}
				}
				var got Digest
				var found, fresh bool
				var err error
				if i >= newUpTo && r.IntN(4) > 0 {
					newUpTo, err = s.AddNew(a, i, len(a.Keys))
				}
				switch {
				case err != nil:
				case i < newUpTo:
					fresh = true
				case r.IntN(8) == 0:
					if got, found, err = s.Find(&k); err == nil {
						err = s.Free(&k)
					}
					changes[k] = nil
				default:
					got, fresh, err = s.AddWithDigest(&k, own.digest, now)
					found = !fresh
				}
				if err != nil {
					return err
				}
				if found != known || got != want.digest {
					t.Fatalf("seed %d, time %d: %x gives %v, %v; want %v, %v", seed, now, k, got, found, want, known)
				}
				if fresh {
					changes[k] = &own
				}
			}
			if err := s.Fit(config.Limits); err != nil {
				return err
			}
			s.Flush(store)
			for k, change := range changes {
				delete(model, k)
				if change != nil {
					model[k] = *change
				}
			}
			runs, before := len(s.runs), now-keep.Milliseconds()
			if _, err := s.ExpireSome(before, math.MaxInt); err != nil {
				return err
			}
			if len(s.runs) < runs && len(s.files) > 0 {
				seen["files renumbered"]++
			}
			s.Flush(store)
			for k, h := range model {
				if h.stampMillis < before {
					delete(model, k)
				}
			}
			return nil
		}

		for now := int64(0); now < 300; now += r.Int64N(8) {
			err := batch(now)
			if err != nil && (!damaged || !errors.Is(err, errDamagedPage)) {
				t.Fatalf("seed %d, time %d: %v", seed, now, err)
			}
			if len(s.files) > mostFiles {
				t.Fatalf("seed %d, time %d: %d files", seed, now, len(s.files))
			}
			if len(s.files) > 2 {
				seen["several files"]++
			}
			switch event := r.IntN(16); {
			case err != nil:
				seen["damage found"]++
				s.Close()
				s, damaged = load(t, store, config), false
			case event == 0 && len(s.files) > 0:
				data := s.files[r.IntN(len(s.files))].file.(countedFile).Data
				data[r.IntN(len(data))] ^= 1 << r.IntN(8)
				damaged = true
			case event == 1:
				config = d.config(keep, limits[r.IntN(4)])
			case event == 2:
				if standby.set != nil && len(standby.set.files) > 0 {
					seen["a standby's files taken over"]++
				}
				s.Close()
				s, err = standby.Open(t.Context(), store, config)
				must(t, err)
				damaged = false
			case event < 8:
				must(t, standby.Load(t.Context(), store, config))
			}
		}
		s.Close()
		standby.Close()
		if left := d.open(); len(left) > 0 {
			t.Errorf("seed %d: %d of %d files are still open", seed, len(left), len(d.files))
		}
	}
	for _, event := range []string{
		"a scan", "files renumbered", "several files", "damage found", "a standby's files taken over",
	} {
		if seen[event] == 0 {
			t.Errorf("no seed had %s", event)
		}
	}
}

func TestTheIndexKeepsToItsLimitAndSeldomReads(t *testing.T) {
	const keys, fresh = 300_000, 20_000
	d, store := new(disk), tabletest.Map{}
	s := load(t, store, d.config(time.Hour, 2*keys))
	for n := range keys {
		add(t, s, keyOf(n), 0)
		if n%1000 == 999 {
			s.Flush(store)
			if size := s.SizeBytes(); !s.FullyLoaded() || size > 2*keys+2*valueBytes {
				t.Fatalf("%d keys take %d bytes, and loaded is %v", n, size, s.FullyLoaded())
			}
		}
	}
	for _, c := range []struct{ limit, mostReads int }{
		{2 * keys, fresh / 50}, {keys, fresh / 4}, {keys / 2, fresh * 2}, {3 * keys, fresh / 100},
	} {
		for how, s := range map[string]*Set{"fitted": s, "loaded": load(t, store, d.config(time.Hour, c.limit))} {
			must(t, s.Fit(Limits{c.limit, c.limit}))
			s.Flush(store)
			d.reads = 0
			for n := range fresh {
				if _, held, err := s.Find(keyOf(keys + n)); held || err != nil {
					t.Fatalf("a new key gives %v, %v", held, err)
				}
			}
			if d.reads > c.mostReads || s.SizeBytes() > c.limit+2*valueBytes {
				t.Errorf("%s to %d bytes, it takes %d and reads %d times", how, c.limit, s.SizeBytes(), d.reads)
			}
			for n := 0; n < keys; n += 97 {
				if add(t, s, keyOf(n), 0) {
					t.Fatalf("%s to %d bytes, it has lost key %d", how, c.limit, n)
				}
			}
		}
	}
}

func TestATagMayFillSeveralPages(t *testing.T) {
	store := tabletest.Map{}
	s := load(t, store, new(disk).config(time.Hour, 4000))
	for _, want := range []bool{true, false} {
		for n := range 3 * 2 * entriesPerPage {
			k := Key{7: byte(n % 2)}
			binary.LittleEndian.PutUint32(k[8:], uint32(n+1))
			if add(t, s, &k, 0) != want || !s.FullyLoaded() {
				t.Fatalf("key %d: fresh is not %v", n, want)
			}
		}
		s.Flush(store)
	}
}

func TestAFailingDiskIsAnError(t *testing.T) {
	store, d := storeOf(t, 5000), new(disk)
	s := load(t, store, d.config(time.Hour, 10_000))
	d.open()[0].Data = nil
	if fresh, err := s.Add(keyOf(0), 0); !errors.Is(err, io.EOF) {
		t.Errorf("with the file emptied, fresh is %v, and the error %v", fresh, err)
	}
	s.Close()

	config := d.config(time.Hour, 10_000)
	scratch := config.Scratch
	config.Scratch = func() (File, error) {
		if len(d.open()) == 3 {
			return nil, syscall.ENOSPC
		}
		return scratch()
	}
	if err := new(Loader).Load(t.Context(), store, config); !errors.Is(err, syscall.ENOSPC) || len(d.open()) > 0 {
		t.Errorf("a full disk gives %v, and leaves %d files open", err, len(d.open()))
	}
}

func TestOnlyLongWorkAndLoadsEndWithTheContext(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	d := new(disk)
	store, config := storeOf(t, 5000), d.config(time.Hour, 10_000)
	s, err := Open(ctx, store, d.config(time.Hour, 2<<20))
	must(t, err)
	must(t, s.Load())
	stop()
	if err := new(Loader).Load(ctx, store, config); !errors.Is(err, context.Canceled) {
		t.Errorf("a load gives %v", err)
	}
	n := 5000
	for ; err == nil && n < 4_000_000; n++ {
		_, err = s.Add(keyOf(n), 0)
	}
	if n < 1_000_000 || !errors.Is(err, context.Canceled) {
		t.Errorf("after %d keys, the error is %v", n, err)
	}
	s.Close()
	if len(d.open()) > 0 {
		t.Errorf("%d files are still open", len(d.open()))
	}
}

func TestAFileThatIsSentAgainReadsAPageForEachRun(t *testing.T) {
	const keys, resent = 100_000, 40 * keysPerRun
	d := new(disk)
	s := load(t, storeOf(t, keys), d.config(time.Hour, 3*keys))
	a := &Arrivals{AtMillis: make([]int64, resent)}
	for n := range resent {
		a.Keys = append(a.Keys, *keyOf(1000 + n))
	}
	d.reads = 0
	for i := range a.Keys {
		if stop, err := s.AddNew(a, i, resent); stop != i || err != nil || add(t, s, &a.Keys[i], 0) {
			t.Fatalf("key %d is taken for new: %v", i, err)
		}
	}
	if len(s.files) == 0 || d.reads > 2*resent/keysPerRun {
		t.Errorf("%d reads of %d files", d.reads, len(s.files))
	}
}
