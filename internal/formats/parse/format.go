package parse

import (
	"path"
	"strings"
)

// format is all that differs from one input format to another.
type format struct {
	// readTop fills in the layout from the start of a file, and returns where the records begin. It may be nil.
	readTop func(l *Layout, top []byte, eof bool, s Settings) (start int, err error)
	// declare takes the columns from the workflow file. It is nil where the file names them itself.
	declare func(l *Layout, s Settings) error
	// framer returns what finds the records. It is nil, or returns nil, where each is a line.
	framer func(l *Layout) framer
	// splitter returns what finds a record's cells. It is nil for CSV, which the Scanner splits itself, for speed.
	splitter func(l *Layout) splitter
	// inspector returns what checks the file as a whole.
	inspector func(l *Layout, s Settings) inspector

	// binary means that the file is not text. It has no lines, and people see its records in hex.
	binary bool
	// tabular means that every record has every column, and that numbers are spelt as people write them.
	tabular bool
}

// formatOf describes the format with a name, which is that of Settings.Kind.
func formatOf(kind string) format {
	switch kind {
	case "jsonl":
		return format{
			readTop:   (*Layout).readJSONTop,
			framer:    newJSONFramer,
			splitter:  func(l *Layout) splitter { return newJSONSplitter(l) },
			inspector: newKeyFinder,
		}
	case "fixed":
		return format{
			readTop:   (*Layout).readFixedTop,
			declare:   (*Layout).declarePositions,
			framer:    func(l *Layout) framer { return fixedFramer{l} },
			splitter:  newFixedSplitter,
			inspector: newControls,
			tabular:   true,
		}
	case "radius":
		return format{
			readTop:   (*Layout).readDetailTop,
			framer:    func(l *Layout) framer { return detailFramer{l.Newline} },
			splitter:  newDetailSplitter,
			inspector: newKeyFinder,
		}
	case "avro":
		return format{readTop: (*Layout).readAvroTop, splitter: newAvroSplitter, inspector: newAvroInspector}
	case "xml":
		return format{
			readTop:   (*Layout).readXMLTop,
			framer:    func(l *Layout) framer { return xmlFramer{l.Records} },
			splitter:  func(l *Layout) splitter { return newXMLSplitter(l) },
			inspector: newXMLInspector,
		}
	case "ber":
		return format{
			readTop:   (*Layout).readBERTop,
			declare:   (*Layout).declareTags,
			framer:    newBERFramer,
			splitter:  func(l *Layout) splitter { return newBERSplitter(l) },
			inspector: newBERInspector,
			binary:    true,
		}
	}
	return format{readTop: (*Layout).readHeader, inspector: newHeaderFinder, tabular: true} // CSV
}

// IsBinary reports whether a format's files are bytes, and so have no encoding.
func IsBinary(kind string) bool { return formatOf(kind).binary }

// TellsNumbers reports whether a file's format tells a number from a string that spells one, as JSON does.
func (l *Layout) TellsNumbers() bool { return l.Kind == "jsonl" || l.Kind == "avro" }

// KindOf returns the format that a file's extension stands for, if any.
func KindOf(name string) string {
	switch path.Ext(strings.ToLower(name)) {
	case ".csv", ".tsv":
		return "csv"
	case ".jsonl", ".ndjson", ".json":
		return "jsonl"
	case ".parquet":
		return "parquet"
	case ".avro":
		return "avro"
	case ".xlsx", ".xlsm":
		return "xlsx"
	case ".xml":
		return "xml"
	}
	return ""
}
