// Package connect chooses a workflow's sources. The packages below it reach all that is outside the engine:
//
//   - source is the seam for input, and says how to add a kind. Files, Kafka topics, tables
//     and posts implement it in the packages below that one.
//   - sink is the seam for output, and says how to add a kind.
//   - chain is both ends of the topic between two workflows.
//   - client makes the connections to servers, for sources and sinks alike, and database those to databases.
package connect

import (
	"strings"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/connect/source/rows"
	"example.com/weir/internal/connect/source/topic"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/profiles"
)

// SourceConfig is what all kinds of source are given, and then what single kinds need to know of the engine.
type SourceConfig struct {
	source.Config
	Own        files.Own
	PostTables upload.Tables
	// ChainTopic returns the name that an inter-workflow topic has in the log.
	ChainTopic  func(name string) string
	CheckFeeder chain.Check
	Rows        rows.Config
}

// Sources is where one workflow's input comes from.
type Sources struct {
	// From is what collect.from names.
	From source.Source
	// Posts is nil for a workflow that cannot be posted to.
	Posts *upload.Source
}

// NewSources chooses the kind of source that a workflow's collect.from names.
func NewSources(config SourceConfig) (s Sources) {
	collect := &config.Workflow.Collect
	switch {
	case collect.Topic != nil:
		s.From = chain.NewSource(config.Config, config.ChainTopic(collect.Topic.Topic), config.CheckFeeder)
	case isKafka(collect):
		s.From = topic.New(config.Config)
	case collect.Remote.IsDatabase():
		s.From = rows.New(config.Config, config.Rows)
	default:
		s.From = files.New(config.Config, config.Own)
	}
	if TakesPosts(collect) {
		s.Posts = upload.NewSource(config.Config, config.PostTables)
	}
	return s
}

// TakesPosts reports whether a workflow can be posted to. One that collects from other workflows cannot.
func TakesPosts(collect *profiles.Collect) bool { return collect.Topic == nil }

// Covers reports whether collect.from could give a unit of some name. It goes by the name alone.
func Covers(collect *profiles.Collect, name string) bool {
	if isKafka(collect) {
		return strings.HasPrefix(name, topic.Name(collect.Remote)+"/")
	}
	if collect.Remote.IsDatabase() {
		return strings.HasPrefix(name, collect.Remote.RowsName()+"/")
	}
	// An inter-workflow topic has no From, and keeps to its reader's name by itself.
	return files.Covers(collect.From, name)
}

func isKafka(collect *profiles.Collect) bool {
	return collect.Remote != nil && collect.Remote.Kafka != nil
}

// All returns the sources in the order in which a batch reads them.
func (s Sources) All() []source.Source {
	if s.Posts == nil {
		return []source.Source{s.From}
	}
	return []source.Source{s.From, s.Posts}
}

// Of returns the source of the unit that has some name.
func (s Sources) Of(name string) source.Source {
	if s.Posts != nil && upload.Is(name) {
		return s.Posts
	}
	return s.From
}
