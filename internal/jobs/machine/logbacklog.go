package machine

// LogBacklog is what one of a queue's logs has yet to deliver.
type LogBacklog struct {
	Log     string `json:"log" jsonschema:"success, failure or debug"`
	Lines   int64  `json:"lines" jsonschema:"that wait"`
	Trouble string `json:"trouble,omitempty" jsonschema:"why the last try to deliver them failed"`
}
