package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Refusal is the body of every response that is not a success.
type Refusal struct {
	Error string `json:"error"`
}

// RefusalOf reads the reason from such a response.
func RefusalOf(response *http.Response) error {
	refusal := Refusal{Error: "the server answered " + response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal) // or else it is not from Weir
	return errors.New(refusal.Error)
}

// failure is an error and its status.
type failure struct {
	status int
	error
}

func invalid(format string, args ...any) error {
	return failure{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

var errSearch = failure{
	http.StatusForbidden, errors.New("that search could show sensitive values, so it needs the role admin"),
}

var statuses = map[int][]error{
	http.StatusBadRequest:            {service.ErrInvalid, inspect.ErrCursor},
	http.StatusNotFound:              {service.ErrNotFound, inspect.ErrNotFound},
	http.StatusConflict:              {service.ErrConflict, collector.ErrRefused, collector.ErrMoving},
	http.StatusRequestEntityTooLarge: {service.ErrTooLarge},
	http.StatusServiceUnavailable:    {service.ErrUnavailable, collector.ErrSource, txlog.ErrLost, ErrStopped},
}

func explain(err error) (int, Refusal) {
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return http.StatusRequestEntityTooLarge, Refusal{
			"the request is over the limit of " + humanize.Bytes(uint64(tooLarge.Limit)),
		}
	}
	f := failure{status: http.StatusInternalServerError}
	if errors.As(err, new(backend.Mistake)) || errors.As(err, new(*profiles.Error)) {
		f.status = http.StatusBadRequest
	}
	for status, kinds := range statuses {
		for _, kind := range kinds {
			if errors.Is(err, kind) {
				f.status = status
			}
		}
	}
	errors.As(err, &f)
	return f.status, Refusal{err.Error()}
}
