package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const weirEmbedded, weirOnKafka = "Weir, embedded", "Weir, on Kafka"

// report is the results so far.
type report struct {
	heats       []*heat
	brokerBytes int64 // its peak memory, and 0 until a system has used it
}

// heat is the results of one workload.
type heat struct {
	name, about string
	charted     bool
	input       *input
	inputBytes  int64
	entries     []*entry
}

// entry is one system's checked runs.
type entry struct {
	*system
	runs, startUps []figures
}

func (e *entry) wall() float64    { return medianFigures(e.runs).Wall.Seconds() }
func (e *entry) startUp() float64 { return medianFigures(e.startUps).Wall.Seconds() }

func (e *entry) label() string {
	if e.version == "" {
		return e.name
	}
	return e.name + " (" + e.version + ")"
}

func (h *heat) finished() []*entry {
	return slices.DeleteFunc(slices.Clone(h.entries), func(e *entry) bool { return len(e.runs) == 0 })
}

func (h *heat) find(name string) *entry {
	for _, e := range h.finished() {
		if e.name == name {
			return e
		}
	}
	return nil
}

// embedded returns Weir and its peers that are one process with no broker or JVM.
func (h *heat) embedded() []*entry {
	return slices.DeleteFunc(h.finished(), func(e *entry) bool { return e.onKafka || e.slow })
}

// fastestPeer returns the one that embedded Weir is set against, or nil.
func (h *heat) fastestPeer() (fastest *entry) {
	for _, e := range h.embedded() {
		if e.name != weirEmbedded && (fastest == nil || e.wall() < fastest.wall()) {
			fastest = e
		}
	}
	return fastest
}

func (h *heat) size() string {
	size := fmt.Sprintf("%s rows, %s", humanize.Comma(int64(h.input.rows)), megabytes(h.inputBytes))
	if batches := len(h.input.batches); batches > 1 {
		size += fmt.Sprintf(", in %s batches", humanize.Comma(int64(batches)))
	}
	return size
}

func (r *report) write(dir string) error {
	return errors.Join(os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "compare.md"), []byte(r.markdown()), 0o666),
		os.WriteFile(filepath.Join(dir, "compare.svg"), []byte(chart(r.heats)), 0o666))
}

func (r *report) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text,
		"Medians, on %d cores. Every output equals the reference. Wall is from starting a system to its exit, "+
			"files in to files out. "+
			"It includes start-up, which is the same job on %d rows, and is paid for each batch in batches.",
		runtime.NumCPU(), startUpRows)
	if r.brokerBytes > 0 {
		fmt.Fprintf(&text,
			" CPU and stored bytes include the broker's. Peak memory leaves out the broker, which all share, "+
				"and which peaked at %s.", megabytes(r.brokerBytes))
	}
	text.WriteString("\n" + summary(r.heats))
	for _, h := range r.heats {
		fmt.Fprintf(&text, "\n### %s\n\n%s: %s.\n\n", h.name, h.size(), h.about)
		h.table(&text, r.heats[0])
	}
	return text.String()
}

// summary sets embedded Weir's wall against the fastest peer's, and its peak memory against DuckDB's.
func summary(heats []*heat) string {
	var rows string
	for _, h := range heats {
		weir, peer := h.find(weirEmbedded), h.fastestPeer()
		if weir == nil || peer == nil {
			continue
		}
		own := medianFigures(weir.runs)
		var duckDBPeak, peakRatio string
		if duckDB := h.find(duckDBName); duckDB != nil {
			theirs := medianFigures(duckDB.runs)
			duckDBPeak = theirs.peak()
			peakRatio = fmt.Sprintf("%.2f", float64(own.PeakBytes)/float64(theirs.PeakBytes))
		}
		rows += tableRow(h.name, seconds(weir.wall()), peer.name, seconds(peer.wall()),
			fmt.Sprintf("%.2f", weir.wall()/peer.wall()), own.peak(), duckDBPeak, peakRatio)
	}
	if rows == "" {
		return ""
	}
	return "\n" + tableHead("Workload", weirEmbedded, "The fastest peer", "Its wall", "Weir's ÷ its",
		"Weir's peak memory", "DuckDB's", "Weir's ÷ DuckDB's") + rows
}

// ratio is a column that compares each entry with another, or with none.
type ratio struct {
	title  string
	base   func(*entry) *entry
	figure func(*entry) float64
}

// ratios returns those that this heat has the results for.
func (h *heat) ratios(first *heat) (ratios []ratio) {
	if peer := h.fastestPeer(); peer != nil {
		ratios = append(ratios, ratio{"Wall ÷ the fastest peer's", func(*entry) *entry { return peer }, (*entry).wall})
	}
	if weir := h.find(weirOnKafka); weir != nil {
		base := func(*entry) *entry { return weir }
		ratios = append(ratios, ratio{"÷ Weir's on Kafka", base, (*entry).wall},
			ratio{"The same, less start-up", base, func(e *entry) float64 { return e.wall() - e.startUp() }})
	}
	if h != first && first.name == "usage" && h.input.job == "usage" && !h.input.repeats &&
		h.input.rows == first.input.rows {
		ratios = append(ratios, ratio{
			"÷ its own on usage", func(e *entry) *entry { return first.find(e.name) }, (*entry).wall,
		})
	}
	return ratios
}

func (r ratio) of(e *entry) string {
	base := r.base(e)
	if base == nil || r.figure(base) <= 0 || r.figure(e) <= 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", r.figure(e)/r.figure(base))
}

func (h *heat) table(text *strings.Builder, first *heat) {
	titles := []string{"System", "Runs", "Wall", "Start-up", "CPU", "The broker's share", "Peak memory", "Stored"}
	ratios := h.ratios(first)
	for _, r := range ratios {
		titles = append(titles, r.title)
	}
	text.WriteString(tableHead(titles...))
	for _, e := range h.finished() {
		m := medianFigures(e.runs)
		share := ""
		if e.onKafka {
			share = seconds(m.brokerCPU.Seconds())
		}
		cells := []string{
			e.label(), fmt.Sprint(len(e.runs)), seconds(e.wall()), seconds(e.startUp()), seconds(m.CPU.Seconds()),
			share, m.peak(), megabytes(m.storedBytes),
		}
		for _, r := range ratios {
			cells = append(cells, r.of(e))
		}
		text.WriteString(tableRow(cells...))
	}
}

func tableHead(titles ...string) string {
	return tableRow(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func seconds(s float64) string {
	if s >= 10 {
		return fmt.Sprintf("%.1f s", s)
	}
	return fmt.Sprintf("%.2f s", s)
}
