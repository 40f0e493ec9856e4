package service

import (
	"strings"

	"example.com/weir/internal/storage/txlog"
)

// After the TopicBase, each queue has its name and these.
const (
	commandsSuffix = ".commands" // the stream
	stateSuffix    = ".state"    // the table
	workersSuffix  = ".workers"  // the group
)

// After the TopicBase, all queues share these.
const (
	controlName = "control"
	noticesName = "notices"
)

// TopicBase starts the names of the queues' topics. No workflow's name starts with an underscore.
func TopicBase(prefix string) string { return prefix + "._queues." }

// Lasting returns those of the queues' topics that hold more than notices.
func Lasting(names []string) (topics []txlog.Topic) {
	for _, name := range names {
		if !strings.HasSuffix(name, "."+noticesName) {
			topics = append(topics, txlog.Topic{Name: name, Table: !strings.HasSuffix(name, commandsSuffix)})
		}
	}
	return topics
}
