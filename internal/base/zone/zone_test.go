package zone

import (
	"testing"
	"time"
)

func TestRulesAreCurrent(t *testing.T) {
	at := time.Date(2026, time.December, 1, 7, 30, 0, 0, time.UTC)
	for name, want := range map[string]string{
		"America/Vancouver":   "2026-12-01 00:30:00", // it has kept summer time since 2026
		"America/Los_Angeles": "2026-11-30 23:30:00",
		"Asia/Calcutta":       "2026-12-01 13:00:00",
		"UTC":                 "2026-12-01 07:30:00",
	} {
		z, err := Load(name)
		if err != nil {
			t.Fatal(err)
		}
		if got := at.In(z).Format(time.DateTime); got != want || z.String() != name {
			t.Errorf("%s gives %s in %s, want %s", name, got, z, want)
		}
	}
}

func TestNamesThatDependOnTheHostAreRefused(t *testing.T) {
	for _, name := range []string{
		"localtime", "Local", "posixrules", "Factory", "", ".", "Europe", "/etc/localtime", "../../../etc/localtime",
		"right/Europe/Berlin", "posix/Europe/Berlin",
	} {
		if _, err := Load(name); err == nil {
			t.Errorf("%q is a zone", name)
		}
	}
}
