package profiles

import (
	"strings"
	"testing"
)

func TestSettingsThatYAMLWouldMisreadAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		`{cron: 0 8 * * MON,FRI}`: `"FRI" is read as a key with no value; put quotes around a value that has a comma`,
		`{priority:5}`:            `"priority:5" is read as a key with no value`,
		`{cron: */5 * * * *}`:     "put quotes around a value that starts with *",
		`{cron: @daily}`:          "put quotes around a value that starts with *",
	} {
		_, changing := ChangeSchedule("s", `{cron: "0 8 * * *"}`, settings)
		_, adding := (&Queues{}).DefineSchedule("s", settings, func(string) *Queue { return nil })
		for _, err := range []error{changing, adding} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", settings, err, want)
			}
		}
	}
}

func TestNullRestoresADefault(t *testing.T) {
	for _, changes := range []string{`{label: null}`, `{"label":null}`, `{label: ~}`, "label:"} {
		got, err := ChangeSchedule("s", `{label: a, priority: 1}`, changes)
		if want := "priority: 1\n"; err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", changes, got, err, want)
		}
	}
}

func TestAMisspeltKeyCannotBeRestored(t *testing.T) {
	_, err := ChangeQueue("q", `{rate: 1/h}`, `{rtae: null}`)
	if err == nil || !strings.Contains(err.Error(), `unknown key "rtae"; the nearest valid key is "rate"`) {
		t.Errorf("a queue: got %v", err)
	}
	_, err = ChangeSchedule("s", `{label: a}`, `{lable: null}`)
	if err == nil || !strings.Contains(err.Error(), `the nearest valid key is "label"`) {
		t.Errorf("a schedule: got %v", err)
	}
	if got, err := ChangeQueue("q", `{rate: 1/h}`, `{threads: null, lock_group: null}`); err != nil || got != "rate: 1/h\n" {
		t.Errorf("keys that have their defaults: got %q, %v", got, err)
	}
}

func TestNoMissedTickIsSkippedWhereAllAreToRun(t *testing.T) {
	for settings, want := range map[string]string{
		"missed: once": "skip", "missed: all": "queue", "missed: all, overlap: allow": "allow", "missed: all, overlap: skip": "",
	} {
		s, err := (&Queues{}).DefineSchedule("s", `{cron: "@daily", queue: q, `+settings+"}", NewQueue)
		refused := err != nil && strings.Contains(err.Error(), "needs overlap")
		if want == "" && !refused || want != "" && (err != nil || s.Overlap != want) {
			t.Errorf("%s: got %q, %v, want %q", settings, s.Overlap, err, want)
		}
	}
}
