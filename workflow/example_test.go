package workflow_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"example.com/weir/workflow"
)

func Example() {
	dir, err := os.MkdirTemp("", "usage-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	check(os.CopyFS(dir, os.DirFS("testdata/run")))

	ctx := context.Background()
	embedded := workflow.Options{}
	w, err := workflow.Load(filepath.Join(dir, "workflow.yaml"))
	check(err)
	summary, err := w.Run(ctx, embedded, workflow.Batches{})
	check(err)
	fmt.Println("accepted", summary.Accepted, "of", summary.Read)

	// Repair what was rejected, and count it.
	texts := map[string][]byte{}
	check(w.Rejects(ctx, embedded, workflow.Filter{}, func(r workflow.Reject) error {
		fmt.Printf("line %d: %s\n", r.Line, r.Raw)
		texts[r.ID] = []byte("3,0047,0.05")
		return nil
	}))
	check(w.Correct(ctx, embedded, texts, "asked the carrier"))
	_, _, err = w.Replay(ctx, embedded, workflow.Filter{}, "")
	check(err)

	audit, err := w.Audit(ctx, embedded, 0)
	check(err)
	for _, batch := range audit.Batches {
		fmt.Println("batch", batch.Batch, "of", batch.Kind, "billed", batch.Totals[0].Written)
	}
	// Output:
	// accepted 2 of 4
	// line 5: 3,0047,free
	// batch 1 of files billed 0.3
	// batch 2 of replay billed 0.05
}

func network(settings map[string]string) (workflow.Step, error) {
	bits, err := strconv.Atoi(settings["bits"])
	return workflow.Step{
		Reads:  []workflow.Field{{Name: "address", Type: workflow.String}},
		Writes: []workflow.Field{{Name: "network", Type: workflow.String}},
		Run: func(r workflow.Record) error {
			address := netip.MustParseAddr(r["address"].(string)) // a panic rejects only this record
			if address.IsLoopback() {
				return workflow.ErrFiltered
			}
			prefix, err := address.Prefix(bits)
			r["network"] = prefix.String()
			return err
		},
	}, err
}

// The workflow file has the step `network: {bits: 24}`.
func ExampleRegisterStep() {
	workflow.RegisterStep("network", network)
	tryOut("testdata/step/workflow.yaml")
	// Output:
	// address,bytes,network
	// 192.0.2.17,300,192.0.2.0/24
	// 198.51.100.2,9,198.51.100.0/24
	// flows.csv:4: network: panic: ParseAddr("unknown"): unable to parse IP
}

// The workflow file has the value `billed: median(mbps)`, in monthly windows.
func ExampleRegisterAggregator() {
	workflow.RegisterAggregator("median", workflow.Aggregator[[]int64]{
		Result: workflow.Int,
		Start:  func(value any) ([]int64, error) { return []int64{value.(int64)}, nil },
		Merge:  func(a, b []int64) []int64 { return append(a, b...) },
		Finish: func(all []int64) any {
			slices.Sort(all)
			return all[len(all)/2]
		},
	})
	tryOut("testdata/aggregator/workflow.yaml")
	// Output:
	// port,billed
	// ge-0,35
}

// The workflow file has `format: meter_xml`, and makes kwh a decimal.
func ExampleRegisterFormat() {
	workflow.RegisterFormat("meter_xml", func(file io.Reader, emit func(workflow.Record) error) error {
		var document struct {
			Readings []struct {
				Meter string `xml:"meter,attr"`
				KWh   string `xml:"kwh,attr"`
			} `xml:"reading"`
		}
		if err := xml.NewDecoder(file).Decode(&document); err != nil {
			return err
		}
		for _, r := range document.Readings {
			if err := emit(workflow.Record{"meter": r.Meter, "kwh": r.KWh}); err != nil {
				return err
			}
		}
		return nil
	})
	tryOut("testdata/format/workflow.yaml")
	// Output:
	// meter,charge
	// 007,3.100
	// readings.xml:2: kwh: "none" is not a decimal; if it means no value, list it in collect.null_values
}

// tryOut prints a workflow's rows and rejects, and stores nothing.
func tryOut(file string) {
	w, err := workflow.Load(file)
	check(err)
	_, err = w.DryRun(context.Background(), workflow.Options{}, "",
		func(_ string, rows io.Reader) error {
			_, err := io.Copy(os.Stdout, rows)
			return err
		},
		func(r workflow.Reject) error {
			_, err := fmt.Println(r)
			return err
		})
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
