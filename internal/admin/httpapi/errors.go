package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog"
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

// statuses gives each class of error its status. Of an error's classes, the last in the list counts.
var statuses = []struct {
	class  error
	status int
}{
	{errs.ErrMistake, http.StatusBadRequest},
	{errs.ErrInvalid, http.StatusBadRequest},
	{errs.ErrNotFound, http.StatusNotFound},
	{errs.ErrConflict, http.StatusConflict},
	{errs.ErrTooLarge, http.StatusRequestEntityTooLarge},
	{errs.ErrUnavailable, http.StatusServiceUnavailable},
	{txlog.ErrLost, http.StatusServiceUnavailable},
}

// refusalFor returns the status and the body of the response to a request that failed.
func refusalFor(err error) (int, Refusal) {
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return http.StatusRequestEntityTooLarge, Refusal{
			"the request is over the limit of " + humanize.Bytes(uint64(tooLarge.Limit)),
		}
	}
	f := failure{status: http.StatusInternalServerError}
	for _, s := range statuses {
		if errors.Is(err, s.class) {
			f.status = s.status
		}
	}
	errors.As(err, &f)
	return f.status, Refusal{err.Error()}
}
