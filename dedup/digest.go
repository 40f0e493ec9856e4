package dedup

// Digest stands for a record's values, so that a duplicate can be compared with the
// record that was kept. The zero Digest says nothing of them.
type Digest struct {
	// Basis names the fields that went into Sum. Sums of two bases cannot be compared.
	Basis uint32
	Sum   uint32

	// Batch is the one that the record came in, if a later record may take its place. It needs a Basis.
	Batch uint32
}
