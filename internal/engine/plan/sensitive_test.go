package plan

import "testing"

// An element passes through as its XML, and so with any value that a sensitive field is read from.
func TestAColumnThatMayHoldASensitivePathIsSensitive(t *testing.T) {
	for from, want := range map[string]bool{
		"party.card": true, "party[@role=payer].card": true, "**.card": true, "*.card": true, "other.card": false,
	} {
		p, err := load(t, `{name: w, collect: {from: in, fields: {card: {from: "`+from+`", sensitive: true}}}, forward: {to: out}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := p.IsSensitive("party", nil); got != want {
			t.Errorf("with %s, party is sensitive: %t", from, got)
		}
	}
}
