package collector

import (
	"context"
	"fmt"
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
)

// HeldVersion is one text of a held file.
type HeldVersion struct{ File, Version string }

// Substitute is a held file that is ready to take the place of the one that it was held for.
type Substitute struct {
	// Replacements is empty if it has done so already.
	Replacements []*Replacement

	looker *Collector // which owns nothing, and commits nothing
}

// NewSubstitute reads a held file, as a view of the catalog has it. Unless it is for a dry run,
// it keeps any copy that history needs. It must be closed.
func NewSubstitute(
	ctx context.Context, config Config, view table.Ranger, held HeldVersion, dryRun bool,
) (_ *Substitute, err error) {
	config.Watching, config.Readers, config.Progress = false, nil, func(string, int64, int64) {}
	c := &Collector{Config: config, reader: newReader(ctx, config), lifetime: ctx}
	s := &Substitute{looker: c}
	if c.catalog, err = catalog.Load(view); err == nil && !c.hasCollected(held.File, held.Version) {
		s.Replacements, err = c.replacementsBy(ctx, held)
	}
	if err == nil && !dryRun {
		err = c.storeCopies(&findings{replacements: s.Replacements})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Open opens the held file.
func (s *Substitute) Open(unit source.Unit) (*source.Text, error) { return s.looker.reader.open(unit) }

// Close lets go of the sources.
func (s *Substitute) Close() { s.looker.reader.close() }

func (c *Collector) replacementsBy(ctx context.Context, held HeldVersion) ([]*Replacement, error) {
	entry, err := c.heldAs(held.File, held.Version)
	if err != nil {
		return nil, err
	}
	var old *catalog.KnownFile
	for _, known := range c.catalog.Known.Versions(entry.Hold.Earlier) {
		if !known.Withdrawn && (old == nil || old.Batch != entry.Hold.Batch) {
			old = known
		}
	}
	if old == nil || c.reader.mutable(held.File) == nil {
		return nil, refused(fmt.Errorf("%s cannot take the place of %s: that does not count, or this is no file",
			held.File, entry.Hold.Earlier))
	}
	listing, err := c.reader.sources.From.List(ctx, c.cursor())
	if err != nil {
		return nil, err
	}
	units := listing.Units
	at := slices.IndexFunc(units, func(u source.Unit) bool { return u.Name == held.File })
	if at < 0 {
		return nil, refused(fmt.Errorf("%s is not there any more, or this node cannot see it", held.File))
	}
	s := c.prescan(ctx, units[at], nil, c.sortOut(units).present)
	if s.err != nil {
		return nil, refused(s.err)
	}
	r := &Replacement{Old: []Known{{old.Name, old.Content}}, Overwrites: old.Name == held.File}
	if s.file == nil || s.file.Hash != held.Version || !r.take([]*prescanned{s}) {
		return nil, errOtherVersion(held.File)
	}
	c.markDuplicates([]*Replacement{r})
	return []*Replacement{r}, nil
}
