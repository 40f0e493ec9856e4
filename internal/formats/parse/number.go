package parse

// IsNumber reports whether a cell of the record that looks like a number is one, and not text.
// Only JSON can tell them apart.
func (s *Scanner) IsNumber(column int) bool {
	_, isJSON := s.splitter.(*jsonSplitter)
	return isJSON && column >= 0 && isJSONNumber(s.Cells[column])
}
