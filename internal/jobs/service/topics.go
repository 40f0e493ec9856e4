package service

import (
	"strings"

	"example.com/weir/internal/storage/txlog"
)

const commandsSuffix = ".commands"

// TopicBase starts the names of the queues' topics. No workflow's name starts with an underscore.
func TopicBase(prefix string) string { return prefix + "._queues." }

// Lasting returns those of the queues' topics that hold more than notices.
func Lasting(names []string) (topics []txlog.Topic) {
	for _, name := range names {
		if !strings.HasSuffix(name, ".notices") {
			topics = append(topics, txlog.Topic{Name: name, Table: !strings.HasSuffix(name, commandsSuffix)})
		}
	}
	return topics
}
