package frame

// Shape says which slots of a chunk travel to a stage in a batch.
type Shape struct {
	Width int   // of the chunk
	Slots []int // the others arrive as null

	// In the first stage, dedup needs these besides its key. They come after the slots of a row.
	Sums    []int // an int for each of the batch's Bases
	Undated int   // in a Dated batch, true if the record lacks its timestamp; otherwise -1

	// Rows is the slots of each record in a frame of KindRows. If there are Relayed
	// ones too, those are packed in the slot Relay, after two bytes.
	Rows, Relayed []int
	Relay         int
}
