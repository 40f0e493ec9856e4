package aggregate

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/testkit/chunktest"
	"example.com/weir/internal/testkit/tabletest"
)

func integer(n int64) record.Value { return record.Value{Type: record.Int, N: n} }

// runBatch takes rows through a step, which it opens anew at random commits, as a restart would.
func runBatch(
	t *testing.T, random *rand.Rand, spec Spec, state tabletest.Map, end Ending, rows [][]record.Value,
) (made map[int64][]string, flaws []error) {
	t.Helper()
	made = map[int64][]string{}
	batch := Batch{
		Number: 1, Clock: end.RecordTime, Outcome: &Outcome{}, AllowsLate: func(*record.Chunk, int) bool { return false },
	}
	batch.Emit = func(row []record.Value, flaw error) error {
		for _, v := range row[1:] {
			made[row[0].N] = append(made[row[0].N], v.String())
		}
		flaws = append(flaws, flaw)
		return nil
	}
	step, err := Open(spec, KeySpace{}, state, batch)
	commit := func() {
		step.Flush(state)
		if err == nil && random.IntN(2) == 0 {
			step, err = Open(spec, KeySpace{}, state, batch)
		}
	}
	for i := 0; err == nil && i < len(rows); i++ {
		err = addRows(step, rows[i:i+1], []record.Origin{{Line: int64(i)}})
		if random.IntN(200) == 0 {
			commit()
		}
	}
	for done := false; err == nil && !done; commit() {
		done, err = step.Close(state, 20_000, end)
	}
	if err != nil {
		t.Fatal(err)
	}
	return made, flaws
}

func TestSumsAreExactInAnyOrderAndAcrossRestarts(t *testing.T) {
	spec := Spec{
		By:   []int{0},
		Time: -1,
		Values: []Call{
			{Function: "count", Field: -1}, {Function: "sum", Field: 1, Type: record.Decimal},
			{Function: "sum", Field: 2, Type: record.Float},
		}}
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		type sums struct {
			n              int
			decimal, float big.Rat
		}
		var rows [][]record.Value
		groups := map[int64]*sums{}
		for range 3000 {
			key := random.Int64N(700)
			cents := random.Int64() - math.MaxInt64/2
			f := math.Ldexp(random.NormFloat64(), random.IntN(200)-100)
			rows = append(rows, []record.Value{
				integer(key), {Type: record.Decimal, N: 2 * cents, Scale: 2}, record.FloatValue(f),
			})
			if groups[key] == nil {
				groups[key] = &sums{}
			}
			g := groups[key]
			g.n++
			g.decimal.Add(&g.decimal, big.NewRat(2*cents, 100))
			g.float.Add(&g.float, new(big.Rat).SetFloat64(f))
		}
		want := map[int64][]string{}
		for key, g := range groups {
			f, _ := g.float.Float64()
			sum := record.FloatValue(f)
			want[key] = []string{fmt.Sprint(g.n), g.decimal.FloatString(2), sum.String()}
		}
		state := tabletest.Map{}
		if got, _ := runBatch(t, random, spec, state, Ending{}, rows); !maps.EqualFunc(got, want, slices.Equal) || len(state) > 0 {
			t.Errorf("seed %d: %d keys are left in state, and the rows are\n%v, want\n%v", seed, len(state), got, want)
		}
	}
}

func TestOnlyAFinalIntSumCanOverflow(t *testing.T) {
	spec := Spec{By: []int{0}, Time: -1, Values: []Call{{Function: "sum", Field: 1, Type: record.Int}}}
	for _, c := range []struct {
		terms []int64
		sum   string
		flaw  error
	}{
		{[]int64{math.MaxInt64, math.MaxInt64, -math.MaxInt64}, "9223372036854775807", nil},
		{[]int64{-math.MaxInt64, -1}, "-9223372036854775808", nil},
		{[]int64{math.MaxInt64, 1}, "9223372036854775808", errOverflow},
	} {
		var rows [][]record.Value
		for _, term := range c.terms {
			rows = append(rows, []record.Value{integer(0), integer(term)})
		}
		got, flaws := runBatch(t, rand.New(rand.NewPCG(1, 0)), spec, tabletest.Map{}, Ending{}, rows)
		if got[0][0] != c.sum || !errors.Is(flaws[0], c.flaw) {
			t.Errorf("%v: %s and %v, want %s and %v", c.terms, got[0][0], flaws[0], c.sum, c.flaw)
		}
	}
}

func TestEachSessionClosesOnceAndLeavesNothingBehind(t *testing.T) {
	const open = 2000
	spec := Spec{
		By:     []int{0},
		Time:   1,
		Values: []Call{{Function: "count", Field: -1}},
		Rules:  &Rules{Ends: -1, Joins: -1, Idle: time.Hour},
	}
	random := rand.New(rand.NewPCG(1, 0))
	state := tabletest.Map{}
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	var rows [][]record.Value
	for i := range int64(open) {
		rows = append(rows, []record.Value{integer(i), record.TimeValue(start.Add(time.Duration(i) * time.Second))})
	}
	var closed int64
	for _, due := range []int64{0, 1, 700, 700, open} {
		got, _ := runBatch(t, random, spec, state, Ending{RecordTime: start.Add(time.Hour + time.Duration(due)*time.Second)}, rows)
		want := map[int64][]string{}
		for rows = nil; closed < due; closed++ {
			want[closed] = []string{"1"}
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("with %d due: %v, want %v", due, got, want)
		}
	}
	delete(state, string(KeySpace{}.watermarkKey()))
	if len(state) > 0 {
		t.Errorf("%d keys are left in state", len(state))
	}
}

func TestSessionsWhoseKeysShareAHashStayApart(t *testing.T) {
	var twins []int64
	for n, seen := int64(0), map[uint32]int64{}; len(twins) < 8; n++ {
		hash := hashKey(record.AppendKey(nil, []record.Value{integer(n)}, []int{0}))
		if other, found := seen[hash]; found {
			twins = append(twins, other, n)
		}
		seen[hash] = n
	}
	spec := Spec{
		By:     []int{0},
		Time:   1,
		Values: []Call{{Function: "count", Field: -1}},
		Rules:  &Rules{Ends: -1, Joins: -1, Idle: time.Hour},
	}
	random := rand.New(rand.NewPCG(1, 0))
	state := tabletest.Map{}
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	want := map[int64][]string{}
	for range 3 {
		var rows [][]record.Value
		for i, key := range twins {
			want[key] = []string{fmt.Sprint(3 * (i + 1))}
			rows = append(rows, slices.Repeat([][]record.Value{{integer(key), record.TimeValue(start)}}, i+1)...)
		}
		random.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
		runBatch(t, random, spec, state, Ending{RecordTime: start}, rows)
	}
	if got, _ := runBatch(t, random, spec, state, Ending{RecordTime: start, Flush: true}, nil); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func addRows(step Step, rows [][]record.Value, origins []record.Origin) (err error) {
	for len(rows) > 0 && err == nil {
		c := chunktest.Of(rows[:min(len(rows), record.ChunkRows)], origins)
		err, rows, origins = step.Add(c, c.All()), rows[c.Len:], origins[c.Len:]
	}
	return err
}
