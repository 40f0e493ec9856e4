package parse

import "bytes"

// lastBoundary returns where the last complete record of data ends.
func lastBoundary(layout *Layout, data []byte) int {
	split := csvSplitter{delimiter: layout.Delimiter, newline: layout.Newline, escape: layout.Escape}
	for start := 0; ; {
		quote := -1
		if layout.Escape != 0 {
			quote = bytes.IndexAny(data[start:], string([]byte{'"', layout.Escape}))
		} else if layout.Kind == "csv" {
			quote = bytes.IndexByte(data[start:], '"')
		}
		if quote < 0 {
			return start + bytes.LastIndexByte(data[start:], layout.Newline) + 1
		}
		start += bytes.LastIndexByte(data[start:start+quote], layout.Newline) + 1
		if layout.Escape == 0 {
			start += regularRows(layout, data[start:])
		}
		size, _ := split.quoted(data[start:], false)
		if size == 0 {
			return start
		}
		start += size
	}
}
