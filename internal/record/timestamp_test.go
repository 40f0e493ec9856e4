package record

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	zones "example.com/weir/internal/base/zone"
)

func randomTime(r *rand.Rand) time.Time {
	const day = 86400 // of room for an offset
	return time.Unix(minUnix+day+r.Int64N(maxUnix-minUnix-2*day), r.Int64N(1e9)*r.Int64N(2))
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	z, err := zones.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func TestISOTimestamps(t *testing.T) {
	const at, refused = "2026-03-01T09:15:00Z", "!set the field's layout"
	checkCells(t, Parser{Type: Timestamp}, map[string]string{
		at:                            at,
		"2026-03-01 09:15":            at,
		"2026/03/01 9:15:00":          at,
		"2026-03-01 09:15:00 UTC":     at,
		"2026-03-01T14:45:00+05:30":   at,
		"2026-03-01T04:15:00-0500":    at,
		"2026-03-01 10:15:00+01":      at,
		"2026/3/1 9:15":               at,
		"2026-3-01T09:15Z":            at,
		"2026/2/30":                   refused,
		"2026/3/123":                  refused,
		"2024-02-29":                  "2024-02-29T00:00:00Z",
		"2026-03-01 09:15:00,1234567": "2026-03-01T09:15:00.1234567Z",
		"2026-02-29":                  refused,
		"2026-04-31":                  refused,
		"2026-13-01":                  refused,
		"2026-03-01T24:00":            refused,
		"2026-03-01T":                 refused,
		"01/02/2026":                  refused,
		"1772356500":                  refused,
		"2026-03-01 09:15:00 CET":     refused,
		"2026-03-01T09:15+24:00":      refused,
		"0000-01-01":                  "!outside the years",
		"9999-12-31T23:59:59-01:00":   "!outside the years",
	})
}

func TestTimestampsMatchPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for range 10_000 {
		want := randomTime(r).In(time.FixedZone("", (r.IntN(105)-48)*900))
		nanos := new(big.Int).Add(new(big.Int).Mul(big.NewInt(want.Unix()), big.NewInt(1e9)), big.NewInt(int64(want.Nanosecond())))
		check := func(layout, cell string, want time.Time) {
			if v := mustParse(t, Parser{Type: Timestamp, Layout: layout}, cell); v.String() != want.UTC().Format(time.RFC3339Nano) {
				t.Fatalf("%s in layout %q gives %s, want %s", cell, layout, v, want.UTC())
			}
		}
		check("", want.Format(time.RFC3339Nano), want)
		check("", want.UTC().Format("2006-01-02 15:04:05.000000000"), want)
		check("unix", new(big.Rat).SetFrac(nanos, big.NewInt(1e9)).FloatString(9), want)
		check("unix_ms", new(big.Rat).SetFrac(nanos, big.NewInt(1e6)).FloatString(6), want)
		check("%d/%m/%Y %I:%M:%S %p %z", want.Format("02/01/2006 03:04:05 PM -0700"), want.Truncate(time.Second))
	}
}

func TestLayoutsRefuseWhatTheyWouldMisread(t *testing.T) {
	const refused = "!in the field's layout"
	for layout, cells := range map[string]map[string]string{
		"%d/%m/%Y": {
			"1/2/2026":         "2026-02-01T00:00:00Z",
			"29/02/2024":       "2024-02-29T00:00:00Z",
			"01/01/2026":       "2026-01-01T00:00:00Z",
			"29/02/2026":       refused,
			"31/04/2026":       refused,
			"01/02/26":         refused,
			"01/13/2026":       refused,
			"01/02/2026 10:00": refused,
		},
		"%D":   {"02/01/26": "2026-02-01T00:00:00Z", "02/30/26": refused},
		"%v":   {"1-Feb-2026": "2026-02-01T00:00:00Z", "30-Feb-2026": refused},
		"%Y%j": {"2024366": "2024-12-31T00:00:00Z", "2026001": "2026-01-01T00:00:00Z", "2026366": refused},
		"%Y%m%d%H%M%S": {
			"20261111015000": "2026-11-11T01:50:00Z", "2026111101500": refused, "20261111015060": refused,
		},
		"%Y%m%d %H:%M%z": {"20261101 1:05+0200": "2026-10-31T23:05:00Z", "2026111 01:05+0200": refused},
		"unix": {
			"-1.5":               "1969-12-31T23:59:58.5Z",
			"999999999999999999": "!nanoseconds",
			"300000000000":       "!outside the years",
			"1e30":               refused,
			"soon":               refused,
		},
		"unix_ms": {"1772356500123": "2026-03-01T09:15:00.123Z"},
	} {
		if err := CheckLayout(layout); err != nil {
			t.Errorf("%q: %v", layout, err)
		}
		checkCells(t, Parser{Type: Timestamp, Layout: layout}, cells)
	}
}

func TestUnusableLayouts(t *testing.T) {
	for layout, want := range map[string]string{
		"%H:%M": "needs a year", "yyyy-MM-dd": "needs a year", "%Y-%M-%d": "needs a year",
		"%F %H:%m": "%M the minute", "%F %H:%M:%s": "write %S", "%F %I:%M": "needs %p", "%-d/%-m/%Y": "leave out the -",
	} {
		if err := CheckLayout(layout); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", layout, err, want)
		}
	}
}

func TestZones(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	checkCells(t, Parser{Type: Timestamp, Zone: berlin}, map[string]string{
		"2026-01-01 12:00":  "2026-01-01T11:00:00Z",
		"2026-07-01 12:00":  "2026-07-01T10:00:00Z",
		"2026-07-01T12:00Z": "2026-07-01T12:00:00Z",
		"2026-10-25 02:30":  "!repeated_hour",
		"2026-03-29 02:30":  "!the clocks skipped it",
		"2026-10-25 01:59":  "2026-10-24T23:59:00Z",
		"2026-10-25 03:00":  "2026-10-25T02:00:00Z",
	})
	// These change their clocks at midnight.
	checkCells(t, Parser{Type: Timestamp, Zone: zone(t, "America/Havana")}, map[string]string{
		"2026-11-01": "2026-11-01T04:00:00Z", "2026-03-08": "2026-03-08T05:00:00Z", "2026-03-08 00:00": "!skipped",
	})
	checkCells(t, Parser{Type: Timestamp, Zone: zone(t, "America/Santiago"), Layout: "%d/%m/%Y"}, map[string]string{"06/09/2026": "2026-09-06T04:00:00Z"})
	checkCells(t, Parser{Type: Timestamp, Zone: berlin, Layout: "unix"}, map[string]string{"0": "1970-01-01T00:00:00Z"})
	checkCells(t, Parser{Type: Timestamp, Zone: berlin, Layout: "%F %R%:z"}, map[string]string{"2026-07-01 12:00+05:00": "2026-07-01T07:00:00Z"})
}

func TestEveryWallClockOfAYearIsRead(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu"} {
		p := Parser{Type: Timestamp, Zone: zone(t, name), RepeatedHour: FirstHour}
		first := map[string]time.Time{}
		for at := time.Date(2011, 1, 2, 0, 0, 0, 0, time.UTC); at.Before(time.Date(2012, 1, 3, 0, 0, 0, 0, time.UTC)); at = at.Add(30 * time.Minute) {
			wall := at.In(p.Zone).Format(time.DateTime)
			if first[wall].IsZero() {
				first[wall] = at
			}
			if v := mustParse(t, p, wall); !v.Time().Equal(first[wall]) {
				t.Fatalf("%s in %s gives %s, want %s", wall, name, v, first[wall])
			}
			if !first[wall].Equal(at) {
				checkCells(t, Parser{Type: Timestamp, Zone: p.Zone}, map[string]string{wall: "!came twice"})
				checkCells(t, Parser{Type: Timestamp, Zone: p.Zone, RepeatedHour: LastHour}, map[string]string{wall: at.Format(time.RFC3339)})
			}
			named := at.In(p.Zone).Format(time.DateTime + " MST")
			checkCells(t, Parser{Type: Timestamp, Zone: p.Zone, Layout: "%F %T %Z"}, map[string]string{named: at.Format(time.RFC3339)})
		}
	}
}

func TestAbbreviations(t *testing.T) {
	const layout = "%b %e %Y %H:%M:%S %Z"
	checkCells(t, Parser{Type: Timestamp, Layout: layout, Zone: zone(t, "Europe/Berlin")}, map[string]string{
		"Oct 25 2026 02:10:00 CET":   "2026-10-25T01:10:00Z",
		"Oct 25 2026 02:10:00 CEST":  "2026-10-25T00:10:00Z",
		"Oct 25 2026 02:10:00 UTC":   "2026-10-25T02:10:00Z",
		"Oct  5 2026 02:10:00 +0545": "2026-10-04T20:25:00Z",
		"Jul  1 2026 12:00:00 CET":   "!Europe/Berlin was in CEST",
		"Jul  1 2026 12:00:00 EDT":   "!check the field's zone",
		"Mar 29 2026 02:30:00 CET":   "!skipped",
		"Feb 30 2026 12:00:00 CET":   "!layout",
		"Feb 30 2026 12:00:00 +03":   "!layout",
	})
	checkCells(t, Parser{Type: Timestamp, Layout: "%+"}, map[string]string{
		"Sun Mar  1 09:15:00 GMT 2026": "2026-03-01T09:15:00Z", "Sun Mar  1 09:15:00 CST 2026": "!set the field's zone",
	})
	checkCells(t, Parser{Type: Timestamp, Layout: "%F %R %z (%Z)"}, map[string]string{"2026-03-01 10:15 +0100 (CET)": "2026-03-01T09:15:00Z"})
}

func TestACountInAnotherUnitIsRefused(t *testing.T) {
	counts := map[string]string{
		"unix":    "1772356500",
		"unix_ms": "1772356500000",
		"unix_us": "1772356500000000",
		"unix_ns": "1772356500000000000",
	}
	for layout := range counts {
		cells := map[string]string{"0": "1970-01-01T00:00:00Z"}
		for unit, count := range counts {
			cells[count] = "!the layout is " + unit
		}
		cells[counts[layout]] = "2026-03-01T09:15:00Z"
		checkCells(t, Parser{Type: Timestamp, Layout: layout}, cells)
	}
	checkCells(t, Parser{Type: Timestamp, Layout: "%s"}, map[string]string{"1772356500": "2026-03-01T09:15:00Z", "1772356500000": "!unix_ms"})
	checkCells(t, Parser{Type: Timestamp, Layout: "unix"}, map[string]string{"1.77236E+09": "!spreadsheet", "1.772356500E9": "2026-03-01T09:15:00Z"})
	checkCells(t, Parser{Type: Timestamp, Layout: "unix", Literal: true}, map[string]string{"1.7723565E9": "2026-03-01T09:15:00Z"})
}
