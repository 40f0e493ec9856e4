package profiles_test

import (
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

func loadLogs(t *testing.T, logs string) (*profiles.Queues, error) {
	folder := testkit.NewFolder(t)
	folder.Write("queues.yaml", `
profiles: {postgres: {main: {password: secret}}}
queues:
  a: {virtual: true, logs: `+logs+`}
  b: {virtual: true, logs: {debug: "queue://c"}}
  c: {virtual: true, logs: {failure: "queue://a"}}
  keyed: {handler: h, lock: key}
`)
	return profiles.LoadQueues(folder.Path("queues.yaml"))
}

func TestALogIsAFileAnAddressOrADestination(t *testing.T) {
	all, err := loadLogs(t, `{debug: /var/log/a.log, success: "s3://bucket/prefix", `+
		`failure: {to: "postgres://u@db/x", table: failures, postgres: main}}`)
	testkit.Must(t, err)
	logs := all.Queues["a"].Logs
	testkit.Equal(t, "the file", logs["debug"].File, "/var/log/a.log")
	testkit.Equal(t, "the credentials", logs["success"].Remote.S3.Credentials, "instance")
	testkit.Equal(t, "the format", logs["success"].Kind, "jsonl")
	testkit.Equal(t, "the table", logs["failure"].To, "postgres://u@db/x/failures")
	testkit.Equal(t, "the password", string(logs["failure"].Remote.Database.Password), "secret")
}

func TestMistakesInLogs(t *testing.T) {
	for log, want := range map[string]string{
		`"queue://a"`:                                    "queues.yaml:4: queues.a.logs.success: each line would make a job",
		`{to: "queue://b"}`:                              "a -> b -> c -> a",
		`"queue://d"`:                                    `there is no queue "d"`,
		`"queue://standard"`:                             "give a handler for the standard queue",
		`"queue://keyed"`:                                "locks by key",
		`{to: "queue://keyed", key: customer}`:           `a log has no field "customer"`,
		`{to: "queue://keyed", run_at: id}`:              "run_at takes a timestamp",
		`{to: "queue://keyed", queues: q.yaml}`:          `unknown key "queues"`,
		`{to: out, columns: [id, args]}`:                 `a log has no field "args"`,
		`{to: out, name: "{seq}"}`:                       "add {partition}",
		`{to: out, files: batch}`:                        `unknown key "files"`,
		`{inter_workflow: {topic: t}}`:                   `unknown key "inter_workflow"`,
		`"postgres://u:secret@db/x"`:                     "needs a table",
		`"ftp://host/x"`:                                 "ftp:// is not supported",
		`{format: csv}`:                                  "missing to",
		`[a.log]`:                                        "expected keys and values",
		`""`:                                             "needs a value",
		`{to: o, name: "{partition}{seq}{field:id:%Y}"}`: "is for a timestamp",
	} {
		_, err := loadLogs(t, "{success: "+log+"}")
		if err == nil {
			t.Errorf("%s was taken", log)
		} else if err := testkit.Contains(err.Error(), want); err != nil {
			t.Errorf("%s: %v", log, err)
		}
	}
}
