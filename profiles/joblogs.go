package profiles

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// The kinds of log that a queue can have.
const (
	SuccessLog = "success"
	FailureLog = "failure"
	DebugLog   = "debug"
)

// LogKinds lists those.
var LogKinds = []string{SuccessLog, FailureLog, DebugLog}

// LogFields are the fields of a log's line, in the order of its columns.
var LogFields = []string{
	"at", "event", "queue", "id", "key", "label", "handler", "attempt", "worker", "seconds", "error", "result",
}

const defaultLogFileAge = time.Minute

// JobLogs are a queue's logs, by kind.
type JobLogs map[string]*JobLog

// JobLog says where a log goes: to the end of a File, or else as a workflow's rows would.
type JobLog struct {
	File string
	Forward
	Dir string // that a local folder is relative to

	settings node // kept only until checkLogs, for a log to a queue
}

// Place names the destination to people.
func (l *JobLog) Place() string {
	if l.File != "" {
		return l.File
	}
	return l.To
}

func (n node) jobLogs() JobLogs {
	logs := JobLogs{}
	known := keys{}
	for _, kind := range LogKinds {
		known[kind] = func(n node) { logs[kind] = n.jobLog() }
	}
	if n.inFile() {
		n.read(known)
	}
	return logs
}

func (n node) jobLog() *JobLog {
	if n.isText() {
		if !strings.Contains(n.text(), "://") {
			return &JobLog{File: Resolve(n.dir, n.localPath())}
		}
		n = n.asDestination()
	}
	l := &JobLog{Dir: n.dir}
	if name, found := n.queueName(); found {
		l.Forward = queueForward(name)
		l.settings = n
		n.read(jobKeys(&l.Forward))
	} else {
		l.Forward = n.forwardAs("jsonl", keys{}, "inter_workflow", "files", "corrections")
	}
	if l.IsFiles() && l.MaxFileAge == 0 {
		l.MaxFileAge = defaultLogFileAge
	}
	if n.shape == nil {
		n.checkLog(&l.Forward)
	}
	return l
}

// asDestination returns an address as if it were written under `to`. S3 is then reached by the machine's role.
func (n node) asDestination() node {
	text := func(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: n.at.Line} }
	mapping := func(content ...*yaml.Node) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: content} }
	settings := mapping(text("to"), n.yaml)
	if strings.HasPrefix(strings.ToLower(n.text()), "s3://") {
		settings.Content = append(settings.Content, text("s3"), mapping(text("credentials"), text("instance")))
	}
	n.yaml = settings
	return n
}

// checkLog notes fields that a line lacks, and names that would be used twice.
func (n node) checkLog(f *Forward) {
	for _, field := range slices.Concat(f.Columns, f.Fields()) {
		if !slices.Contains(LogFields, field.Name) {
			n.failf("a log has no field %q; it has %s", field.Name, strings.Join(LogFields, ", "))
		}
	}
	if f.Jobs != nil && f.Jobs.RunAt != nil && f.Jobs.RunAt.Name != "at" {
		n.failf("run_at takes a timestamp, and a log's only one is `at`")
	}
	if f.Name == nil {
		return
	}
	if !f.Name.Has("partition") {
		n.failf("each partition counts its own {seq}, so add {partition} to the name")
	}
	for _, part := range f.Name.Parts {
		if part.Kind == "field" && part.Layout != "" && part.Text != "at" {
			n.failf("a layout in the name is for a timestamp, and a log's only one is `at`")
		}
	}
}

// checkLogs notes logs to a queue that could not take their lines, or that would go round for ever.
func (all *Queues) checkLogs() {
	for _, name := range slices.Sorted(maps.Keys(all.Queues)) {
		for _, kind := range LogKinds {
			l := all.Queues[name].Logs[kind]
			if l == nil || l.Jobs == nil {
				continue
			}
			n := l.settings
			l.settings = node{}
			if all.Queues[l.Jobs.Queue] == nil {
				n.failf("there is no queue %q in the queue files", l.Jobs.Queue)
				continue
			}
			n.checkJobs(&l.Forward, all.Queues[l.Jobs.Queue])
			if way := all.logsLead(l.Jobs.Queue, name, map[string]bool{}); way != nil {
				n.failf("each line would make a job that makes another line, for ever: %s -> %s; "+
					"send one of those logs elsewhere", name, strings.Join(way, " -> "))
			}
		}
	}
}

// logsLead returns the queues by whose logs one queue leads to another, with both ends, or nil if it does not.
func (all *Queues) logsLead(from, to string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	if seen[from] || all.Queues[from] == nil {
		return nil
	}
	seen[from] = true
	for _, kind := range LogKinds {
		if l := all.Queues[from].Logs[kind]; l != nil && l.Jobs != nil {
			if way := all.logsLead(l.Jobs.Queue, to, seen); way != nil {
				return append([]string{from}, way...)
			}
		}
	}
	return nil
}
