package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

var writeTAP3 = flag.Bool("write-tap3", false, "make the input of examples/tap3 again")

// tagged returns a BER value with an application tag.
func tagged(tag int, constructed bool, content string) string {
	header := []byte{0x5f}
	switch {
	case tag < 0x1f:
		header[0] = 0x40 | byte(tag)
	case tag < 0x80:
		header = append(header, byte(tag))
	default:
		header = append(header, 0x80|byte(tag>>7), byte(tag&0x7f))
	}
	if constructed {
		header[0] |= 0x20
	}
	if len(content) >= 0x80 {
		header = append(header, 0x82, byte(len(content)>>8))
	}
	return string(append(header, byte(len(content)))) + content
}

func tapGroup(tag int, values ...string) string { return tagged(tag, true, strings.Join(values, "")) }
func tapText(tag int, text string) string       { return tagged(tag, false, text) }

// tapNumber takes one below 32768.
func tapNumber(tag, n int) string {
	if n < 0x80 {
		return tapText(tag, string([]byte{byte(n)}))
	}
	return tapText(tag, string([]byte{byte(n >> 8), byte(n)}))
}

func tapCharge(chargeType string, units int) string {
	return tapGroup(63, tapText(71, chargeType), tapNumber(62, units))
}

func tapItem(charges ...string) string {
	return tapGroup(69, tapText(66, "D"), tapGroup(64, charges...))
}

// tapCall returns a MobileOriginatedCall of a subscriber on the test network 001 01.
func tapCall(localTime string, offsetCode int, service ...string) string {
	subscriber := tapGroup(427, tapGroup(199, tapText(129, "\x00\x10\x10\x00\x00\x00\x00\x1f")))
	start := tapGroup(44, tapText(16, localTime), tapNumber(232, offsetCode))
	return tapGroup(9, tapGroup(147, subscriber, start), tapGroup(38, tapGroup(39, service...)))
}

func tapBatch(sequence string, places, totalCharge int, events ...string) string {
	offset := func(code int, text string) string { return tapGroup(233, tapNumber(232, code), tapText(231, text)) }
	return tapGroup(1,
		tapGroup(4, tapText(196, "AAA01"), tapText(182, "BBB02"), tapText(109, sequence), tapNumber(201, 3), tapNumber(189, 12)),
		tapGroup(5, tapText(135, "EUR"), tapNumber(244, places)),
		tapGroup(6, tapGroup(234, offset(0, "+0200"), offset(1, "-0530"))),
		tapGroup(3, events...),
		tapGroup(15, tapNumber(415, totalCharge), tapNumber(43, len(events))))
}

var tap3Input = map[string]string{
	"CDAAA01BBB0200001": tapBatch("00001", 5, 1500+700+50+25,
		tapCall("20260701013000", 0, tapGroup(70, tapItem(tapCharge("00", 1500), tapCharge("01", 1000), tapCharge("03", 500)))),
		tapCall("20260630220000", 1, tapGroup(70, tapItem(tapCharge("01", 700), tapCharge("00", 700)), tapItem(tapCharge("00", 50))), tapNumber(422, 25)),
		tapCall("20260701090000", 0)),
	"CDAAA01BBB0200002": tapBatch("00002", 2, 1500,
		tapCall("20260702120000", 0, tapGroup(70, tapItem(tapCharge("00", 1500))))),
}

func TestTAP3Example(t *testing.T) {
	for name, want := range tap3Input {
		path := filepath.Join(rig.Root(), "examples", "tap3", "in", name)
		if *writeTAP3 {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Fatalf("%s is not as this test makes it; run with -write-tap3: %v", path, err)
		}
	}
	onBoth(t, func(h *harness) {
		h.copyExample("tap3")
		testkit.Equal(h, "summary", h.run(), workflow.Summary{Files: 2, Read: 4, Accepted: 4, Written: 6})
		h.WantRows("out/events",
			"AAA01,00001,1,a9,001010000000001,2026-06-30T23:30:00Z,0.01500",
			"AAA01,00001,2,a9,001010000000001,2026-07-01T03:30:00Z,0.00775",
			"AAA01,00001,3,a9,001010000000001,2026-07-01T07:00:00Z,0.00000",
			"AAA01,00002,1,a9,001010000000001,2026-07-02T10:00:00Z,15.00")
		h.WantRows("out/totals", "AAA01,BBB02,00001,3,0.02275,3,0.02275", "AAA01,BBB02,00002,1,15.00,1,15.00")
	})
}

func TestTAP3ExampleRejectsWhatItCannotPrice(t *testing.T) {
	h := embedded(t)
	h.copyExample("tap3")
	h.RemoveAll("in")
	h.Write("in/CDAAA01BBB0200003", tapBatch("00003", 2, 600,
		tapCall("20260703120000", 0, tapGroup(70, tapItem(tapCharge("00", 100)))),
		tapCall("20260703120000", 0, tapGroup(70, tapItem(tapCharge("01", 200)))),  // no total
		tapCall("20260703120000", 7, tapGroup(70, tapItem(tapCharge("00", 300)))))) // no such offset
	h.Ends(h.Start("weir", "run", workflowFile), 3)
	testkit.MustContain(h, h.Weir("rejects", "list", workflowFile), "no total of type 00", `offset_code is "7"`, "do not add up")
	h.WantRows("out/events", "AAA01,00003,1,a9,001010000000001,2026-07-03T10:00:00Z,1.00")
	h.WantRows("out/totals")
}

// These files are made to test parsers, and none adds up to its own audit total. The XML
// twin of the first has charges of 2300, 2300 and 66600, and states a total of 2300.
func TestTAP3ExampleOnPublicFiles(t *testing.T) {
	const totals = `"events":%d,"charge":%s,"stated_events":4,"stated_charge":2.300`
	for file, rejected := range map[string]string{
		"tap3-libxfsx/tap_3_12_valid.ber":            fmt.Sprintf(totals, 4, "71.200"),
		"tap3-libxfsx/tap_3_12_valid_most_indef.ber": fmt.Sprintf(totals, 4, "71.200"),
		"tap3-libxfsx/tap_3_12_timestamps.ber":       fmt.Sprintf(totals, 5, "71.200"),
		"tap3-libxfsx/tap_3_12_negative_volume.ber":  fmt.Sprintf(totals, 1, "66.600"),
		"tap3-asn1c/sample-DataInterChange-1.ber":    `"events":5,"charge":0.000,"stated_events":null,"stated_charge":null`,
		"tap3-libxfsx/tap_notification.ber":          "",
	} {
		t.Run(file, func(t *testing.T) {
			path := filepath.Join(testkit.PublicData(t, filepath.Dir(file)), filepath.Base(file))
			h := embedded(t)
			h.copyExample("tap3")
			h.RemoveAll("in")
			h.Write("in/batch", h.Read(path))
			status := 3
			if rejected == "" {
				status = 0
			}
			h.Ends(h.Start("weir", "run", workflowFile), status)
			listed := h.Weir("rejects", "list", workflowFile, "--json")
			testkit.Equal(h, "whether there are rejects", listed != "", rejected != "")
			testkit.MustContain(h, h.Weir("rejects", "list", workflowFile), rejected)
			h.WantRows("out/totals")
			if filepath.Base(file) == "tap_3_12_valid.ber" {
				h.WantRows("out/events",
					"WERFD,31707,1,a10,133713371337133,2014-03-01T12:03:42Z,2.300",
					"WERFD,31707,2,a9,232323232323232,2014-03-01T13:02:00Z,2.300",
					"WERFD,31707,3,a14,232323232323232,2014-03-01T13:08:00Z,66.600",
					"WERFD,31707,4,a11,133713371337133,2014-03-02T13:08:00Z,0.000")
			}
		})
	}
}
