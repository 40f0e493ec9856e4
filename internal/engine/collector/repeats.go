package collector

import (
	"cmp"
	"errors"
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
)

// dedupCovers reports whether dedup would catch an earlier file's records if they came again.
func (c *Collector) dedupCovers(earlier *catalog.KnownFile) bool {
	if c.Plan.Dedup == nil || earlier.Keyless {
		return false
	}
	return earlier.KeysUntil.IsZero() || c.Now().Before(earlier.KeysUntil)
}

// shouldHold reports whether a file is held. That is the default where dedup cannot take care of it.
func (c *Collector) shouldHold(covered bool) bool {
	if changed := c.Plan.Collect.Changed; changed == "hold" || changed == "new" {
		return changed == "hold"
	}
	return !covered
}

// findRepeats holds the files that may repeat earlier ones, and marks those that are only a part of another.
// It goes from the longest down, so that neither names nor batches decide which of two is read.
func (c *Collector) findRepeats(results []*prescanned) error {
	results = slices.DeleteFunc(slices.Clone(results), func(s *prescanned) bool {
		return s.file == nil || s.file.DuplicateOf != "" || len(s.file.Opening) == 0 || len(s.file.Blocks) == 0
	})
	slices.SortStableFunc(results, func(a, b *prescanned) int { return cmp.Compare(b.file.Size, a.file.Size) })
	batch := map[uint64][]*catalog.KnownFile{} // by first record
	for _, s := range results {
		f := s.file
		first := f.Opening[0]
		latestInBatch := batch[first][max(0, len(batch[first])-catalog.MostCompared):]
		others := slices.Concat(c.catalog.Known.OpeningLike(f.Opening), latestInBatch)
		err := c.checkVersions(s, others)
		if err == nil && !c.Plan.UsesFileName() {
			err = c.checkOthers(f, others)
		}
		if err == nil && !c.Plan.UsesFileName() {
			err = c.checkCorrections(f, slices.Concat(c.catalog.Known.OpeningNear(f.Opening), others))
		}
		switch {
		case errors.Is(err, source.ErrUnavailable):
			return err
		case err != nil && !c.isReleased(f.Name, err):
			s.file, s.err = nil, err
		case f.DuplicateOf == "":
			batch[first] = append(batch[first], &catalog.KnownFile{
				Name: f.Name, Content: f.Content, Opening: f.Opening,
			})
		}
	}
	return nil
}

// checkVersions compares a file with those that have had its name.
func (c *Collector) checkVersions(s *prescanned, others []*catalog.KnownFile) error {
	f := s.file
	if s.torn != nil && c.shouldHold(c.dedupCovers(s.torn)) {
		return errHeld(f, s.torn,
			"%s was collected in batch %d, and ended in the middle of a record that goes on in this file",
			s.torn.Name, s.torn.Batch)
	}
	isCopy := slices.ContainsFunc(others, func(other *catalog.KnownFile) bool {
		return other.Content == f.Content && other.ResumeAt == 0
	})
	if f.Follows != (source.Content{}) || (isCopy && !c.Plan.UsesFileName()) {
		return nil
	}
	if s.replaces != nil && c.shouldHold(c.Plan.Dedup != nil && !s.replaces.Keyless) {
		return errHeld(f, s.replaces,
			"it was collected in batch %d, and has since changed other than by growing", s.replaces.Batch)
	}
	for _, earlier := range slices.Backward(c.catalog.Known.Versions(f.Name)) {
		if !earlier.Withdrawn && earlier.Opening.Resembles(f.Opening) && c.shouldHold(c.dedupCovers(earlier)) {
			return errHeld(f, earlier, "it starts with records that a file of its name had in batch %d", earlier.Batch)
		}
	}
	return nil
}

// checkOthers compares a file with those that have its first record.
func (c *Collector) checkOthers(f *catalog.File, others []*catalog.KnownFile) (doubt error) {
	for _, other := range slices.Backward(others) {
		if other.Content == f.Content && other.ResumeAt == 0 {
			return nil // a plain duplicate
		}
		if !other.Opening.StartsWith(f.Opening) && !f.Opening.StartsWith(other.Opening) {
			continue
		}
		covered := c.dedupCovers(other)
		if !covered && other.Size > f.Size && other.ResumeAt == 0 {
			d, err := c.reader.identify(other.Name, f.Size, other.Size)
			if errors.Is(err, source.ErrUnavailable) {
				return err
			}
			if err == nil && len(d.prefixes) == 2 && d.prefixes[0].Content == f.Content &&
				d.prefixes[1].Content == other.Content {
				f.DuplicateOf, f.PartOf = other.Name, other.Content
				return nil
			}
		}
		if f.Follows == (source.Content{}) && c.shouldHold(covered) {
			doubt = errHeld(f, other, "it starts with the same records as %s, and is not a copy of it", other.Name)
		}
	}
	return doubt
}

// checkCorrections holds a file that is another but for a few of its first records.
func (c *Collector) checkCorrections(f *catalog.File, others []*catalog.KnownFile) error {
	isCopy := slices.ContainsFunc(others, func(other *catalog.KnownFile) bool { return other.Content == f.Content })
	if isCopy || f.DuplicateOf != "" || f.Follows != (source.Content{}) {
		return nil
	}
	for _, other := range others {
		if f.Opening.Corrects(other.Opening) && c.shouldHold(c.dedupCovers(other)) {
			return errHeld(f, other, "it starts with nearly the same records as %s", other.Name)
		}
	}
	return nil
}
