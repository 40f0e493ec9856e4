package collector

import (
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// decoding is all that a decoder needs of a batch and the catalog. Readers are sent it with each split.
type decoding struct {
	Batch    uint64            `json:"batch"`
	Begin    frame.Begin       `json:"begin"`
	Extras   []string          `json:"extras,omitempty"`
	Compared [][]plan.Compared `json:"compared,omitempty"`
	// Unchecked is the dates of records that are too old.
	Unchecked catalog.Periods `json:"unchecked,omitempty"`

	// As in catalog.Settings:
	Seed           uint64 `json:"seed"`
	ShortNumerals  bool   `json:"short_numerals,omitempty"`
	TrimmedKeys    bool   `json:"trimmed_keys,omitempty"`
	TrimmedLookups bool   `json:"trimmed_lookups,omitempty"`

	sieve *Sieve // on a scratch log, which has no readers
}

// decodingOf takes the latest batch.
func (c *Collector) decodingOf(b *catalog.Batch) *decoding {
	settings, head := &c.catalog.Settings, &c.catalog.Head
	how := &decoding{
		Batch:          b.Number,
		Begin:          b.Begin,
		Extras:         b.Extras,
		Compared:       head.Compared(c.Plan, b),
		Seed:           settings.Seed,
		ShortNumerals:  settings.ShortNumerals,
		TrimmedKeys:    settings.TrimmedKeys,
		TrimmedLookups: settings.TrimmedLookups,
	}
	if b.Begin.Unchecked {
		how.Unchecked = slices.Clone(head.Unchecked())
	}
	return how
}

// openReference reads a lookup's file as the batch has it, by its index in the plan.
type openReference func(index int) (*io.SectionReader, error)

// stepEnv returns what the first segment's steps need.
func (how *decoding) stepEnv(p *plan.Plan, open openReference) (_ *steps.Env, err error) {
	env := &steps.Env{Clock: how.Begin.Clock, References: make([]*lookup.Table, len(p.References))}
	for i, r := range p.References {
		if err == nil && r.Segment == 0 {
			env.References[i], err = how.table(r.Reference, i, open)
		}
	}
	if err == nil && !how.TrimmedLookups {
		env.AsStored, err = how.untrimmedTables(p, env.References, open)
	}
	return env, err
}

func (how *decoding) table(r *lookup.Reference, index int, open openReference) (*lookup.Table, error) {
	return r.Table(how.Begin.References[index].Hash, func() (*io.SectionReader, error) { return open(index) })
}

// references is the same for two batches whose lookups have the same tables.
func (how *decoding) references() string {
	if len(how.Begin.References) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", xxh3.HashString(fmt.Sprint(how.Begin.References, how.TrimmedLookups)))
}
