package workflow

// The types of this package are copies of internal ones, so that those can change and these
// need not. Where two have the same fields, a Go conversion carries them over, and stops compiling
// once they differ. The others have a function beside them, and convert_test.go checks them all.

// convertAll converts each item. A nil slice stays nil and an empty one empty, since JSON tells them apart.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
