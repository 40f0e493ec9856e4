package sink

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

const (
	bufferBytes = 256 << 10
	// With fields in the name there is a file for each value. Past this many, the oldest is sealed.
	maxOpenFiles = 1000
	// A sealed file counts as this much, so that few wait for one commit.
	sealedWeight = 16 << 10
)

type filesState struct {
	Begun     int            `json:"begun,omitempty"`
	Open      []*file        `json:"open,omitempty"`
	Sealed    []*file        `json:"sealed,omitempty"`
	Untidy    []*intent      `json:"spent,omitempty"` // published, with leftovers at the destination
	Published []tally.Output `json:"published,omitempty"`
}

// file is an output file that is yet to be published.
type file struct {
	Batch  uint64    `json:"batch,omitempty"`  // 0 if its draft is not to be kept
	Number int       `json:"number"`           // within the batch, from 1
	Values []string  `json:"values,omitempty"` // of the fields in its name
	Rows   int64     `json:"rows"`
	Size   int64     `json:"size"` // of the draft, with buf
	Begun  time.Time `json:"begun,omitzero"`

	// The draft is the pieces and then the chunks.
	Fragments []fragment `json:"pieces,omitempty"`
	Chunks    int        `json:"chunks,omitempty"`

	Name   string  `json:"name,omitempty"` // once it is sealed
	Intent *intent `json:"intent,omitempty"`

	buf []byte
}

// fileSink is the Sink for a folder, S3 and SFTP.
type fileSink struct {
	*Batch
	Output
	state     *filesState
	publisher publisher
	local     *localDrafts // nil if drafts go to the log
	byGroup   map[string]*file
	group     []byte
	pending   int
	staged    int // names given out by stagedName
}

func openFiles(b *Batch, o Output, state *filesState) (w *fileSink, err error) {
	o.MaxFileBytes = min(o.MaxFileBytes, o.Encoder.MaxDraftBytes())
	w = &fileSink{Batch: b, Output: o, state: state, byGroup: map[string]*file{}}
	for _, f := range state.Open {
		w.byGroup[f.group()] = f
	}
	return w, w.openPublisher()
}

// No value in a name holds a zero byte.
func (f *file) group() string { return strings.Join(f.Values, "\x00") }

func (w *fileSink) Write(row []record.Value) error {
	f, err := w.fileFor(row)
	if err != nil {
		return err
	}
	start := len(f.buf)
	if f.Rows == 0 {
		f.buf = w.Encoder.AppendHeader(f.buf)
	}
	f.buf = w.Encoder.AppendRow(f.buf, row)
	added := len(f.buf) - start
	if f.Rows > 0 && f.Size+int64(added) > w.MaxFileBytes {
		f.buf = f.buf[:start]
		if err := w.seal(f); err != nil {
			return err
		}
		return w.Write(row)
	}
	f.Rows, f.Size = f.Rows+1, f.Size+int64(added)
	if !w.onDisk(f) {
		w.pending += added
	}
	switch {
	case w.MaxFileRows > 0 && f.Rows >= w.MaxFileRows:
		return w.seal(f)
	case len(f.buf) >= bufferBytes:
		return w.explain(w.flush(f))
	}
	return nil
}

func (w *fileSink) fileFor(row []record.Value) (*file, error) {
	if len(w.Slots) == 0 && len(w.state.Open) > 0 {
		return w.state.Open[0], nil
	}
	w.group = w.appendValues(w.group[:0], row)
	if f := w.byGroup[string(w.group)]; f != nil {
		return f, nil
	}
	if len(w.state.Open) >= maxOpenFiles {
		if err := w.seal(w.state.Open[0]); err != nil {
			return nil, err
		}
	}
	w.state.Begun++
	f := &file{Batch: w.Number, Number: w.state.Begun}
	if len(w.Slots) > 0 {
		f.Values = strings.Split(string(w.group), "\x00")
	}
	if w.MaxFileAge > 0 {
		f.Begun = time.Now()
	}
	w.state.Open, w.byGroup[f.group()] = append(w.state.Open, f), f
	return f, nil
}

func (w *fileSink) PendingBytes() int { return w.pending + sealedWeight*len(w.state.Sealed) }

func (w *fileSink) Due() time.Time {
	if w.MaxFileAge == 0 || len(w.state.Open) == 0 {
		return time.Time{}
	}
	return w.state.Open[0].Begun.Add(w.MaxFileAge)
}

func (w *fileSink) Sync() error {
	for due := w.Due(); !due.IsZero() && !time.Now().Before(due); due = w.Due() {
		if err := w.seal(w.state.Open[0]); err != nil {
			return err
		}
	}
	for _, f := range w.state.Open {
		if err := w.sync(f); err != nil {
			return w.explain(err)
		}
	}
	w.pending = 0
	return nil
}

func (w *fileSink) Seal() (err error) {
	for err == nil && len(w.state.Open) > 0 {
		err = w.seal(w.state.Open[0])
	}
	return err
}

// seal names a file. One whose draft is in the log is staged after that is committed.
func (w *fileSink) seal(f *file) error {
	err := w.sync(f)
	f.Name = w.name(f)
	f.buf = nil
	if err == nil && w.onDisk(f) {
		err = w.stageLocal(f)
	}
	delete(w.byGroup, f.group())
	w.state.Open = slices.DeleteFunc(w.state.Open, func(open *file) bool { return open == f })
	w.state.Sealed = append(w.state.Sealed, f)
	return w.explain(err)
}

func (w *fileSink) Publish(ctx context.Context) ([]tally.Output, error) {
	// A commit here may seal more by age.
	for len(w.state.Sealed)+len(w.state.Untidy) > 0 {
		if err := w.publishSealed(ctx); err != nil {
			return nil, err
		}
	}
	return w.state.Published, nil
}

func (w *fileSink) Close() {
	if w.local != nil {
		_ = w.local.close() // what matters was synced
	}
}
