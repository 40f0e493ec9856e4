package httpapi

import (
	"errors"
	"mime"
	"net/http"
	"strings"

	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/collector"
)

const keyHeader = "Idempotency-Key"

func post(r *request, w Workflow) (any, error) {
	extension, err := r.extension(w.Plan().Collect.Kind != "")
	if err != nil {
		return nil, err
	}
	key, err := r.idempotencyKey()
	if err != nil {
		return nil, err
	}
	content, err := r.bytes()
	if err != nil {
		return nil, err
	}
	receipt, err := w.Post(r.Context(), key, extension, content)
	switch {
	case errors.Is(err, collector.ErrRefused):
		return nil, invalid("%w", err)
	case errors.Is(err, upload.ErrKeyReused):
		return nil, failure{http.StatusConflict, err}
	case !receipt.Repeat:
		r.status = http.StatusCreated
	}
	return receipt, err
}

// idempotencyKey refuses an empty one, as from a variable that is not set, or alike posts would count once.
func (r *request) idempotencyKey() (string, error) {
	keys := r.Header.Values(keyHeader)
	if keys == nil {
		return "", nil
	}
	key := strings.Trim(keys[0], `"`) // some clients quote it
	if len(keys) > 1 || key == "" {
		return "", invalid("%s needs exactly one value; or leave the header out", keyHeader)
	}
	return key, nil
}

const (
	avroType = "application/avro"
	xlsxType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

// extension returns what tells the collector the body's format and compression.
func (r *request) extension(formatIsSet bool) (extension string, _ error) {
	switch kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case kind == "application/zip" || kind == "application/x-tar":
		return "", failure{http.StatusUnsupportedMediaType,
			errors.New("a post is one file, so post each member of an archive by itself")}
	case formatIsSet:
	case kind == "text/csv" || kind == "text/tab-separated-values":
		extension = ".csv"
	case strings.HasSuffix(kind, "json") || kind == "application/jsonl":
		extension = ".jsonl"
	case kind == "application/xml" || kind == "text/xml" || strings.HasSuffix(kind, "+xml"):
		extension = ".xml"
	case kind == avroType:
		extension = ".avro"
	case kind == xlsxType:
		extension = ".xlsx"
	default:
		return "", failure{http.StatusUnsupportedMediaType,
			errors.New("the workflow has no collect.format, so send its Content-Type, such as text/csv")}
	}
	if encoding := r.Header.Get("Content-Encoding"); strings.EqualFold(encoding, "gzip") {
		extension += ".gz"
	} else if encoding != "" {
		return "", failure{http.StatusUnsupportedMediaType, errors.New("the only Content-Encoding is gzip")}
	}
	return extension, nil
}
