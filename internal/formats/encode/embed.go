package encode

import "slices"

// EmbedJSON says that the text in a slot is JSON on one line. JSON Lines then has it as it is, and not as a string.
func (e *Encoder) EmbedJSON(slot int) { e.embedded = append(e.embedded, slot) }

func (e *Encoder) appendJSONText(dst []byte, slot int, text []byte) []byte {
	if slices.Contains(e.embedded, slot) {
		return append(dst, text...)
	}
	return appendJSONString(dst, text)
}
