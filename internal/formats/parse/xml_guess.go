package parse

import (
	"maps"
	"slices"
	"strings"
)

// xmlTally is how many elements a path leads to, and their bytes.
type xmlTally struct{ count, size int }

// tallyXML goes by the elements that end within the top of a file.
func tallyXML(top []byte) map[string]xmlTally {
	const mostPaths = 10_000
	tallies := map[string]xmlTally{}
	var names []string
	var starts []int
	for at := 0; at < len(top) && len(names) < maxXMLDepth && len(tallies) < mostPaths; {
		p := nextXMLPiece(top[at:], true)
		if p.size == 0 || len(p.name) > maxCachedKeyBytes {
			break
		}
		if p.kind == xmlStart || p.kind == xmlEmpty {
			names, starts = append(names, string(localName(p.name))), append(starts, at)
		}
		at += p.size
		if last := len(names) - 1; last >= 0 && (p.kind == xmlEnd || p.kind == xmlEmpty) {
			path := strings.Join(names, ".")
			tallies[path] = xmlTally{tallies[path].count + 1, tallies[path].size + at - starts[last]}
			names, starts = names[:last], starts[:last]
		}
	}
	return tallies
}

// GuessXMLRecords returns the path that most likely leads to the records, from the top of a file, or nothing.
// Of the elements that repeat, it picks those that take the most room.
func GuessXMLRecords(top []byte) (path string) {
	var best []int
	for other, t := range tallyXML(top) {
		if t.size < len(top)/4 { // such as a list in a header
			t.count = 1
		}
		// If nothing repeats, a child of the root is likelier than the root.
		score := []int{min(t.count, 2), min(strings.Count(other, "."), 1), t.size}
		if order := slices.Compare(score, best); order > 0 || (order == 0 && other < path) {
			path, best = other, score
		}
	}
	return path
}

// XMLBesideRecords returns the paths of the outermost elements that the path to the records leaves out.
func XMLBesideRecords(top []byte, records string) []string {
	leadsToRecords := func(path string) bool { return strings.HasPrefix(records+".", path+".") }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tallyXML(top))), func(path string) bool {
		parent := path[:max(0, strings.LastIndexByte(path, '.'))]
		return leadsToRecords(path) || parent == records || !leadsToRecords(parent)
	})
}
