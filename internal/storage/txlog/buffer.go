package txlog

import "sync"

// Large messages are made in buffers that are reused, as fresh ones would
// have every byte zeroed and collected. Their sizes are multiples of this.
const bufferStep = 4 << 10

var buffers [64 + 1]sync.Pool

// NewBuffer returns an empty one with room for at least that many bytes, for a Message that is Given.
func NewBuffer(size int) []byte {
	steps := (size + bufferStep - 1) / bufferStep
	if size < bufferStep || steps >= len(buffers) {
		return make([]byte, 0, size)
	}
	if buffer, _ := buffers[steps].Get().(*[]byte); buffer != nil {
		return (*buffer)[:0]
	}
	return make([]byte, 0, steps*bufferStep)
}

// FreeBuffer takes any slice that nothing points into any more.
func FreeBuffer(buffer []byte) {
	if steps := cap(buffer) / bufferStep; steps > 0 && steps < len(buffers) {
		buffers[steps].Put(&buffer)
	}
}

// FreeGiven is for a log that has committed a Txn, and keeps none of its messages' memory.
func (t *Txn) FreeGiven() {
	for _, m := range t.Messages {
		if m.Given {
			FreeBuffer(m.Data)
		}
	}
}
