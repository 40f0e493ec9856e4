package testkit

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
)

// Patience limits every wait. It allows for a machine under load: no test that passes waits this long.
const Patience = 2 * time.Minute

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	Must(t, compare(what, got, want))
}

// MustContain ends the test unless the text has all the phrases.
func MustContain(t testing.TB, text string, phrases ...string) {
	t.Helper()
	Must(t, Contains(text, phrases...))
}

// Until waits for a condition to return nil. If Patience runs out, the test ends with its last error.
func Until(t testing.TB, condition func() error) {
	t.Helper()
	Must(t, rig.Until(t.Context(), Patience, condition))
}

// Eventually waits until get returns want.
func Eventually[T comparable](t testing.TB, what string, get func() T, want T) {
	t.Helper()
	Until(t, func() error { return compare(what, get(), want) })
}

// Expect returns an error with the message unless the claim holds. It makes a condition for Until.
func Expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func compare[T comparable](what string, got, want T) error {
	return Expect(got == want, "%s: got %#v, want %#v", what, got, want)
}

// Contains returns an error unless the text has all the phrases.
func Contains(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
	return nil
}

// EachOnce returns an error unless the ids are the numbers from first to last, each once, in any order.
func EachOnce(ids []string, first, last int) error {
	times := map[string]int{}
	for _, id := range ids {
		times[id]++
	}
	want := last - first + 1
	for id := first; id <= last; id++ {
		if n := times[strconv.Itoa(id)]; n != 1 {
			return fmt.Errorf("id %d came %d times, among %d ids where %d are wanted", id, n, len(ids), want)
		}
	}
	return compare("ids", len(ids), want)
}

// Decode returns the value of a JSON text.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

// DecodeLines decodes each line that is a JSON object. It leaves out a last line that is still being written.
func DecodeLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			values = append(values, Decode[T](t, line))
		}
	}
	return values
}
