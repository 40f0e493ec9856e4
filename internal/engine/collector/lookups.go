package collector

import (
	"fmt"
	"maps"
	"slices"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/steps/lookup"
	"example.com/weir/internal/storage/txlog"
)

// A commit holds this many pieces of a large reference file.
const piecesPerCommit = 16

// badReference is for a reference file that cannot be used. As with a source that is out of
// reach, no batch can begin until it is put right.
func badReference(r *lookup.Reference, err error) error {
	return source.Unavailable(fmt.Errorf("%s: %w", r.Step(), err))
}

// readReferences takes the lookups' files as they are now, for the whole batch.
// It may commit, so call it before the catalog is changed.
func (c *Collector) readReferences(d *batchPlan) error {
	stored, err := c.catalog.LookupFiles()
	if err != nil {
		return err
	}
	for _, r := range c.Plan.References {
		content, err := c.readReference(r.Reference, stored)
		if err != nil {
			return err
		}
		d.references = append(d.references, content)
	}
	return c.keepInUse(stored, d.references)
}

func (c *Collector) readReference(r *lookup.Reference, stored catalog.LookupFiles) (frame.Reference, error) {
	file, err := r.Open(c.lifetime)
	if err != nil {
		return frame.Reference{}, badReference(r, err)
	}
	defer file.Close()
	// Half a rate plan can look whole. If its writer has left since, the hash no longer fits.
	if r.Fetch == nil && fsutil.HasWriter(r.Path) {
		return frame.Reference{}, badReference(r, fmt.Errorf("%s is still being written; "+
			"run again when its writer has closed it", r.Name))
	}
	// Storing makes garbage, which would pile up higher beside the table.
	content, err := c.takeReference(file, stored)
	if err != nil {
		return content, err
	}
	if _, err := file.Check(); err != nil {
		return content, badReference(file.Reference, err)
	}
	return content, nil
}

// takeReference returns a small file with its text. A large one it stores in pieces.
func (c *Collector) takeReference(file *lookup.File, stored catalog.LookupFiles) (frame.Reference, error) {
	content := frame.Reference{Hash: file.Hash}
	if file.Size <= catalog.LookupPieceBytes {
		err := file.Pieces(catalog.LookupPieceBytes, func(_ int64, text []byte) error {
			content.Text = slices.Clone(text)
			return nil
		})
		if err != nil {
			return content, badReference(file.Reference, err)
		}
		return content, nil
	}
	content.Size = file.Size
	if stored[file.Hash].Whole {
		return content, nil
	}
	return content, c.storePieces(file, stored)
}

func (c *Collector) storePieces(file *lookup.File, stored catalog.LookupFiles) error {
	var txn txlog.Txn
	var failed error
	commit := func(whole bool) error {
		stored[file.Hash] = catalog.LookupFile{Size: file.Size, Whole: whole}
		stored.Save(&txn)
		failed = c.commit(c.lifetime, &txn)
		txn = txlog.Txn{}
		return failed
	}
	err := file.Pieces(catalog.LookupPieceBytes, func(offset int64, text []byte) error {
		catalog.SaveLookupPiece(&txn, file.Hash, offset, text)
		if len(txn.Writes) < piecesPerCommit {
			return nil
		}
		return commit(false)
	})
	switch {
	case failed != nil:
		return failed
	case err != nil:
		return badReference(file.Reference, err)
	}
	return commit(true)
}

// keepInUse stores the workflow and the small files for history, and retires what no batch will begin with again.
func (c *Collector) keepInUse(stored catalog.LookupFiles, references []frame.Reference) error {
	var txn txlog.Txn
	current := append(slices.Clone(references), frame.Reference{Hash: c.Plan.Stored.Hash, Text: c.Plan.Stored.Text})
	for _, r := range current {
		if r.Size == 0 && !stored[r.Hash].Whole && c.Plan.Audit.Keep > 0 {
			stored.Add(&txn, r.Hash, r.Text)
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(stored)) {
		if slices.ContainsFunc(current, func(r frame.Reference) bool { return r.Hash == hash }) {
			continue
		}
		needed, err := c.catalog.NeedsLookupFile(hash, len(references))
		if err != nil {
			return err
		}
		if !needed {
			c.catalog.Retire(&txn, stored, hash)
		}
	}
	if len(txn.Writes) == 0 {
		return nil
	}
	return c.commit(c.lifetime, &txn)
}

// saveReferences saves those that have changed, and returns what partitions need of them.
func (c *Collector) saveReferences(txn *txlog.Txn, references []frame.Reference) (announced []frame.Reference) {
	sent := make([]string, len(references))
	copy(sent, c.catalog.Head.References)
	for i, r := range references {
		segment := c.Plan.References[i].Segment
		tag := fmt.Sprint(segment, " ", r.Hash)
		if r.Size > 0 {
			tag += " in pieces"
		}
		if tag != sent[i] {
			c.catalog.SaveReference(txn, i, r)
		}
		if tag == sent[i] || segment == 0 {
			r.Text = nil
		}
		sent[i], announced = tag, append(announced, r)
	}
	c.catalog.Head.References = sent
	return announced
}
