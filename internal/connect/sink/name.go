package sink

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/itchyny/timefmt-go"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

var outputName = regexp.MustCompile(`^[0-9a-f]{12}-b\d+(-p\d+)?(-[\w-]+)?\.\w+(\.gz|\.zst)?$`)

// IsOutputOf reports whether a file's name is one that the workflow would give by default.
func IsOutputOf(workflow, name string) bool {
	rest, found := strings.CutPrefix(name, workflow+"-")
	return found && outputName.MatchString(rest)
}

// seriesOf is the same for outputs that are named alike, which count their {seq} together.
// The server is left out, as its address may change.
func seriesOf(to *profiles.Forward) string {
	folder := to.To
	if to.Remote != nil {
		folder = to.Remote.Path
	}
	return path.Clean(folder) + "/" + strings.TrimSuffix(to.Name.Name, "."+to.Extension())
}

// RaiseSequence raises an output's last {seq} to the highest among some files, spelled as in a manifest.
func RaiseSequence(sequences map[string]int64, to *profiles.Forward, files []string) {
	if to.Name == nil {
		return
	}
	folder := path.Clean(to.To)
	if to.Remote != nil {
		folder = to.Remote.Root + path.Join(to.Remote.Path)
	}
	pattern := to.Name.Pattern(folder, to.Extension())
	series := seriesOf(to)
	for _, name := range files {
		if folder == "." {
			name = "./" + name
		}
		if parts := pattern.FindStringSubmatch(name); parts != nil {
			seq, _ := strconv.ParseInt(parts[1], 10, 64) // it is all digits
			sequences[series] = max(sequences[series], seq)
		}
	}
}

// name returns a file's path within the destination. It uses up a {seq}.
func (w *fileSink) name(f *file) string {
	if w.Signed {
		return Corrections + "/" + w.defaultName(f) + "." + w.Extension()
	}
	if w.Name == nil {
		return w.defaultName(f) + "." + w.Extension()
	}
	series := seriesOf(&w.Forward)
	w.Sequences[series]++
	var name []byte
	values := f.Values
	numbers := map[string]any{"seq": w.Sequences[series], "batch": w.Number, "partition": w.Partition}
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
			name = append(name, values[0]...)
			values = values[1:]
		default:
			name = fmt.Appendf(name, "%0*d", part.Width, numbers[part.Kind])
		}
	}
	return string(name) + "." + w.Extension()
}

// defaultName has the workflow's id in it, so that one started afresh reuses no name.
func (w *fileSink) defaultName(f *file) string {
	name := fmt.Sprintf("%s-%s-b%06d", w.Workflow, w.WorkflowID, w.Number)
	if w.Partition != WholeBatch && !w.PerBatch && !w.Signed {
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
func (w *fileSink) appendValues(dst []byte, row []record.Value) []byte {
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
		slots = slots[1:]
		if len(slots) > 0 {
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
		rest = rest[size:]
		switch {
		case len(dst)-start <= profiles.MaxNameValueBytes-hashBytes:
			cut = len(dst)
		case len(dst)-start > profiles.MaxNameValueBytes:
			return fmt.Appendf(dst[:cut], "~%016x", xxh3.Hash(value))
		}
	}
	return dst
}
