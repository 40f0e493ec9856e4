package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// body is without a byte order mark and the space around it.
func (r *request) body() ([]byte, error) {
	body, err := r.bytes()
	return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))), err
}

func (r *request) bytes() ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		return nil, invalid(
			"the request did not arrive whole within the limit of %s and a second for each megabyte: %w",
			transferTime, err)
	}
	_ = http.NewResponseController(r.w).SetReadDeadline(time.Time{}) // or it would end a long call
	return body, err
}

// number reads a whole number from the query or the path.
func (r *request) number(name string, absent, least, most int) (int, error) {
	text := cmp.Or(r.PathValue(name), r.query.Get(name))
	n, err := strconv.Atoi(text)
	if text == "" {
		return absent, nil
	} else if err != nil || n < least || n > most {
		return 0, invalid("%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

func (r *request) limit() (int, error) { return r.number("limit", 100, 1, 1000) }

func (r *request) flag(name string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(r.query.Get(name), "false"))
	if err != nil {
		return false, invalid("%s must be true or false", name)
	}
	return value, nil
}

// time reads one from the query, or returns zero if that has none.
func (r *request) time(name string) (time.Time, error) {
	if !r.query.Has(name) {
		return time.Time{}, nil
	}
	return parseTime(name, r.query.Get(name))
}

func parseTime(name, text string) (time.Time, error) {
	var v record.Value
	if (&record.Parser{Type: record.Timestamp}).Parse([]byte(text), &v) != nil || v.Type == record.Null {
		return time.Time{}, invalid("%s: %.100q is not a time written like 2026-03-01T09:30:00+01:00", name, text)
	}
	return v.Time(), nil
}

// decode reads the body, which may be empty.
func (r *request) decode(into any) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	return decode(body, into)
}

func decode(body []byte, into any) error {
	if len(body) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		err = fmt.Errorf("%s cannot be a JSON %s", strings.TrimSpace("the value "+mismatch.Field), mismatch.Value)
	} else if err == nil && decoder.InputOffset() < int64(len(body)) {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return invalid("the request is not the JSON that this route takes: %s",
			strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// When is a time or a delay, as users write them.
type When struct {
	RunAt string `json:"run_at,omitempty"`
	Delay string `json:"delay,omitempty"`
}

// time returns zero if neither is given.
func (w When) time(now time.Time) (time.Time, error) {
	if w.RunAt != "" && w.Delay != "" {
		return time.Time{}, invalid("give either run_at or delay")
	}
	if w.RunAt != "" {
		return parseTime("run_at", w.RunAt)
	}
	delay, err := duration("delay", w.Delay)
	if w.Delay == "" {
		return time.Time{}, nil
	}
	return now.Add(delay), err
}

// duration returns 0 for no text.
func duration(name, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := profiles.ParseDuration(text, 0)
	if err != nil {
		return 0, invalid("%s: %w", name, err)
	}
	return d, nil
}
