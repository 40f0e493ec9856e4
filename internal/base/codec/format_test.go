package codec

import (
	"errors"
	"strings"
	"testing"
)

func TestOlderIsReadAndNewerRefusedByName(t *testing.T) {
	old := Format{Name: "a plan", Version: 1}
	current := Format{Name: "a plan", Version: 2}
	if got := string(old.Marshal([]int{7})); got != "\x01[7]" {
		t.Errorf("stored as %q", got)
	}
	var n int
	if err := current.Unmarshal(old.Marshal(7), &n); err != nil || n != 7 {
		t.Errorf("read %d, %v", n, err)
	}
	err := old.Unmarshal(current.Marshal(8), &n)
	const want = "a plan has format version 2, and this Weir reads up to version 1; upgrade Weir to read it"
	if !errors.Is(err, ErrNewer) || err.Error() != want || n != 7 {
		t.Errorf("read %d, %v", n, err)
	}
}

func TestAVersionBeforeTheOldestIsRefused(t *testing.T) {
	_, err := Format{Name: "a plan", Version: 3, Oldest: 2}.Open([]byte("\x01[7]"))
	if err == nil || !strings.HasPrefix(err.Error(), "a plan has format version 1, which no release") {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNamed(t *testing.T) {
	for _, data := range []string{"", "\x007", "\x01", "\x01[7", "\x01\"seven\""} {
		if err := (Format{Name: "a plan", Version: 1}).Unmarshal([]byte(data), new(int)); err == nil || !strings.HasPrefix(err.Error(), "a plan is damaged") {
			t.Errorf("%q gives %v", data, err)
		}
	}
}
