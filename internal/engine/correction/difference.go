package correction

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"
)

// difference is the same for the same signed rows, in any order.
type difference struct{ sum uint64 }

func (d *difference) add(to string, row signedRow) {
	d.sum += xxh3.HashSeed(row.packed, xxh3.HashStringSeed(to, uint64(row.sign)))
}

// describeDifference returns what stands for a correction, so that one which was previewed is made or none is.
// Open sessions may go on taking records meanwhile, so it has what changes them, and not their figures.
func (p *pass) describeDifference(unheld []string) string {
	text := binary.BigEndian.AppendUint64(nil, p.difference.sum)
	text = fmt.Append(text, p.catalog.Settings.Seed, p.first, p.a.backedOut, p.a.correction.Promoted)
	text = fmt.Append(text, unheld)
	for _, r := range p.a.request.replacements {
		text = fmt.Append(text, r.Old)
	}
	if p.a.request.Rerun {
		text = append(text, p.Plan.Stored.Hash...)
		for _, reference := range p.today {
			text = append(text, reference.Hash...)
		}
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:12])
}
