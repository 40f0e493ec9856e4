package parse

// WholeRecords returns how much of a file's last block is whole records, whatever its writer may add.
func (l *Layout) WholeRecords(block Block, data []byte) int {
	if IsBinary(l.Kind) || l.Stream || block.Oversize {
		return len(data) // Prescan rejects such a file if it ends inside a record
	}
	f := newFramer(l)
	if f == nil {
		return lastBoundary(l, data)
	}
	at := cursor{offset: block.Offset, line: block.Line, last: block.Last}
	size := 0
	for size < len(data) {
		p, err := f.next(data[size:], false, &at)
		if err != nil || p.size == 0 {
			break
		}
		at.pass(p, data[size:], l.Newline)
		size += p.size
	}
	return size
}

// EndedWithRecord reports whether a file that was read whole at this size must have
// ended with a record, though not with a line. unbroken means that it still has no line ends.
func (s Settings) EndedWithRecord(size int64, unbroken bool) bool {
	return IsBinary(s.Kind) || (unbroken && s.RecordLength > 0 && size >= int64(s.RecordLength))
}
