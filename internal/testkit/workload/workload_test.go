package workload

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func folderWith(t *testing.T, rows string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.csv"), []byte(rows), 0o666); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestExpectedEqualsTheReference(t *testing.T) {
	for _, u := range []Usage{{}, {Spelling: QuotedCSV}, {Spelling: WideCSV}, {Skewed: true}} {
		u.Seed = 1
		u.RowsPerFile = 1000
		u.Subscribers = 100
		dir := t.TempDir()
		if err := u.WriteFiles(dir, 0, 2); err != nil {
			t.Fatal(err)
		}
		got, err := Reference(dir, false)
		if err != nil || !maps.Equal(got, u.Expected(2, true)) {
			t.Errorf("%+v: the totals differ, with error %v", u, err)
		}
		if hot := got[[2]string{"46700000000", "voice"}][0]; (hot > 900 && hot < 1100) != u.Skewed {
			t.Errorf("%+v: the first group has %d records", u, hot)
		}
	}
}

func TestAHotSubscriberHasItsShare(t *testing.T) {
	u := Usage{Seed: 1, RowsPerFile: 2000, Subscribers: 1000, HotPercent: 90}
	totals := u.Expected(1, false)
	var records int64
	for _, service := range services {
		records += totals[[2]string{"46700000000", service}][0]
	}
	if records < 1750 || records > 1850 {
		t.Errorf("the first subscriber has %d records of 2000", records)
	}
}

func TestCheckOnceFindsWrongOutput(t *testing.T) {
	const header = "subscriber,service,records,seconds,bytes,charge\n"
	want := Totals{{"1", "sms"}: {2, 4, 6, 8}}
	if err := want.CheckOnce(folderWith(t, header+"1,sms,2,4,6,0.0008\n")); err != nil {
		t.Error(err)
	}
	for fault, rows := range map[string]string{
		"no rows":          "",
		"a wrong charge":   "1,sms,2,4,6,0.0009\n",
		"another group":    "1,sms,2,4,6,0.0008\n2,sms,1,1,1,0.0001\n",
		"a group in parts": "1,sms,1,2,3,0.0004\n1,sms,1,2,3,0.0004\n",
	} {
		if want.CheckOnce(folderWith(t, header+rows)) == nil {
			t.Errorf("output with %s passed", fault)
		}
	}
}

func TestSessionsCloseWithTheBatchOfTheirStop(t *testing.T) {
	const header = "session_id,subscriber,status,ts,duration_s,bytes,charge\n"
	got, err := SessionsReference([]string{
		folderWith(t, header+"a,,Interim,2025-03-01T00:05:00Z,300,10,0.0001\n"+
			"b,2,Start,2025-03-01T00:00:00Z,0,0,0.0001\n"),
		folderWith(t, header+"a,,Stop,2025-03-01T00:10:00Z,600,20,0.0002\na,1,Start,2025-03-01T00:00:00Z,0,0,0.0004\n"),
	})
	if want := (Totals{{"a", "1"}: {3, 600, 20, 7}}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestRatingReferenceTakesTheLongestPrefix(t *testing.T) {
	rates := t.TempDir()
	const table = "prefix,destination,per_minute,increment\n46,Sweden,0.0100,60\n467,Sweden mobile,0.0500,1\n"
	if err := os.WriteFile(filepath.Join(rates, "rates.csv"), []byte(table), 0o666); err != nil {
		t.Fatal(err)
	}
	want, err := RatingReference(folderWith(t, "call_id,caller,called,answered,seconds,result\n"+
		"a,+1,+46701,,125,ANSWERED\nb,+1,+46801,,0,BUSY\nb,+1,+46801,,61,ANSWERED\na,+1,+46701,,125,ANSWERED\n"), rates)
	if err != nil {
		t.Fatal(err)
	}
	const header, fixed = "caller,destination,calls,billed_seconds,charge\n", "+1,Sweden,1,120,0.0200\n"
	const mobile = "+1,\"Sweden mobile\",1,125,0.1042\n"
	if err := want.Check(folderWith(t, header+mobile+fixed)); err != nil {
		t.Error(err)
	}
	for fault, rows := range map[string]string{
		"a row missing":  mobile,
		"a row twice":    mobile + fixed + fixed,
		"a wrong charge": mobile + "+1,Sweden,1,120,0.0201\n",
	} {
		if want.Check(folderWith(t, header+rows)) == nil {
			t.Errorf("output with %s passed", fault)
		}
	}
}
