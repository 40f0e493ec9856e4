package collector

import (
	"cmp"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/storage/txlog"
)

// position is where a block stands in a batch's plan. A file with no blocks has one position.
type position struct{ file, block int }

func (p position) before(other position) bool {
	return cmp.Or(cmp.Compare(p.file, other.file), cmp.Compare(p.block, other.block)) < 0
}

func (p position) next(files []*catalog.File) position {
	if p.block+1 < len(files[p.file].Blocks) {
		return position{p.file, p.block + 1}
	}
	return position{file: p.file + 1}
}

// part is some blocks of a planned file that follow each other, or a file that has none.
type part struct {
	File  *catalog.File `json:"file"`
	Index int           `json:"index"` // of the file, in the plan
	First int           `json:"first,omitempty"`
	End   int           `json:"end,omitempty"`
	// Shipped has the text of each block, for a reader that cannot read the file. That one fetches them into texts.
	Shipped []txlog.Ticket `json:"shipped,omitempty"`
	texts   [][]byte
}

func (p *part) blocks() []parse.Block { return p.File.Blocks[p.First:p.End] }

// partsBetween returns a plan's blocks from one position up to another.
func partsBetween(files []*catalog.File, from, to position) (parts []part) {
	for ; from.before(to); from = (position{file: from.file + 1}) {
		p := part{File: files[from.file], Index: from.file, First: from.block, End: len(files[from.file].Blocks)}
		if from.file == to.file {
			p.End = to.block
		}
		parts = append(parts, p)
	}
	return parts
}

func textBytes(parts []part) (bytes int64) {
	for i := range parts {
		for _, block := range parts[i].blocks() {
			bytes += int64(block.Size)
		}
	}
	return bytes
}
