package record

import "testing"

func TestAMentionIsWholeWordsAndNoPartOfANumber(t *testing.T) {
	for _, c := range []struct {
		text, in string
		want     bool
	}{
		{"acme", "1,ACME,2", true}, {" Åsa ", `{"user":"åsa"}`, true}, {"ana", "ana@example.com", true}, {"ana", "banana,ana", true},
		{"ana", "banana", false}, {"c-1", "c-17", false}, {"17", `"id":17}`, true}, {"17", "0.17", false}, {"17", "10:17:00", false},
		{"17", "17.5", false}, {"17", "2026-02-17", false}, {"+4670", "a,+4670,b", true}, {"4670", "+4670", true}, {"a", "", false},
		{"acme", "acme-eu", false}, {"acme", "Acme Europe", true}, {`"acme"`, "1,Acme Europe", false}, {`"acme"`, "1, Acme ,2", true},
	} {
		if got := NewMention(c.text).In([]byte(c.in)); got != c.want {
			t.Errorf("%q in %q is %t", c.text, c.in, got)
		}
	}
}
