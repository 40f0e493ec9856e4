package forward

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/itchyny/timefmt-go"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

var outputName = regexp.MustCompile(`^[0-9a-f]{12}-b\d+(-p\d+)?(-[a-z]+\d*)?(-\d+)?\.\w+(\.gz|\.zst)?$`)

// IsOutputOf reports whether a file's name is one that the workflow would give by default.
func IsOutputOf(workflow, name string) bool {
	rest, found := strings.CutPrefix(name, workflow+"-")
	return found && outputName.MatchString(rest)
}

// name returns a file's path within the destination. It uses up a {seq}.
func (w *files) name(f *file) string {
	if w.Name == nil {
		return w.defaultName(f) + "." + w.Extension()
	}
	// Outputs that are named alike count together. The server is left out, as its address may change.
	series := path.Clean(w.To)
	if w.Remote != nil {
		series = path.Clean(w.Remote.Path)
	}
	series += "/" + strings.TrimSuffix(w.Name.Name, "."+w.Extension())
	w.Sequences[series]++
	var name []byte
	values, numbers := f.Values, map[string]any{"seq": w.Sequences[series], "batch": w.Number, "partition": w.Partition}
	for _, part := range w.Name.Parts {
		switch part.Kind {
		case "":
			name = append(name, part.Text...)
		case "workflow":
			name = append(name, w.Workflow...)
		case "id":
			name = append(name, w.WorkflowID...)
		case "time":
			name = timefmt.AppendFormat(name, w.Clock.UTC(), part.Layout)
		case "field":
			name, values = append(name, values[0]...), values[1:]
		default:
			name = fmt.Appendf(name, "%0*d", part.Width, numbers[part.Kind])
		}
	}
	return string(name) + "." + w.Extension()
}

// defaultName has the workflow's id in it, so that one started afresh reuses no name.
func (w *files) defaultName(f *file) string {
	name := fmt.Sprintf("%s-%s-b%06d", w.Workflow, w.WorkflowID, w.Number)
	if w.Partition != WholeBatch {
		name += fmt.Sprintf("-p%03d", w.Partition)
	}
	if w.Label != "" {
		name += "-" + w.Label
	}
	if f.Number > 1 {
		name += fmt.Sprintf("-%04d", f.Number)
	}
	return name
}

// appendValues appends what a row's fields put in a name, with zero bytes between them.
func (w *files) appendValues(dst []byte, row []record.Value) []byte {
	for i, slots := 0, w.Slots; len(slots) > 0; i++ {
		part := &w.Name.Parts[i]
		if part.Kind != "field" {
			continue
		}
		var scratch [64]byte
		switch v := &row[slots[0]]; {
		case v.Type == record.Timestamp && part.Layout != "":
			dst = timefmt.AppendFormat(dst, v.Time(), part.Layout)
		case v.Type == record.Decimal:
			trimmed := v.Trimmed()
			dst = appendEscaped(dst, trimmed.AppendText(scratch[:0]))
		default:
			dst = appendEscaped(dst, v.AppendText(scratch[:0]))
		}
		if slots = slots[1:]; len(slots) > 0 {
			dst = append(dst, 0)
		}
	}
	return dst
}

// appendEscaped appends a value that is not empty, holds no separator, and starts
// as neither a hidden name nor a command's option.
func appendEscaped(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, "null"...)
	}
	const hashBytes = len("~0123456789abcdef")
	start, cut := len(dst), len(dst)
	for rest := value; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || (len(dst) > start && (r == '.' || r == '-')) {
			dst = append(dst, rest[:size]...)
		} else {
			for _, c := range rest[:size] {
				dst = fmt.Appendf(dst, "%%%02X", c)
			}
		}
		switch rest = rest[size:]; {
		case len(dst)-start <= profiles.MaxNameValueBytes-hashBytes:
			cut = len(dst)
		case len(dst)-start > profiles.MaxNameValueBytes:
			return fmt.Appendf(dst[:cut], "~%016x", xxh3.Hash(value))
		}
	}
	return dst
}
