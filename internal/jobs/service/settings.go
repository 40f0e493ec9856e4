package service

import (
	"maps"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/suggest"
	"example.com/weir/profiles"
)

// definitionOf returns the control that has created a queue, or that overrides the settings of one in the
// files. It is zero if there is none.
func (s *Service) definitionOf(name string, m controls) Control { return m[s.definitionKey(name)] }

func (s *Service) definitionKey(name string) string {
	if s.config.Queues[name] != nil {
		return overriddenPrefix + name
	}
	return definedPrefix + name
}

// settings returns a queue's settings: from its file with any that override those, or from the control that created it.
func (s *Service) settings(name string, m controls) (*profiles.Queue, error) {
	definition, defined := m[s.definitionKey(name)]
	inFile := s.config.Queues[name]
	switch {
	case isLockGroup(name):
		return lockGroupSettings(name), nil
	case inFile != nil && defined:
		overridden, err := s.config.Override(name, definition.Text)
		if err == nil {
			return overridden, nil
		}
		// The file has changed since. Were this an error, nobody could take the settings back.
		s.logger.Warn("a queue has the settings of its file, as those that were given since no longer fit",
			zap.String("queue", name), zap.Error(err))
		return inFile, nil
	case inFile != nil:
		return inFile, nil
	case defined:
		return s.config.Define(name, definition.Text)
	}
	nearest := suggest.Nearest(name, s.queueNames(m))
	return nil, errs.Newf(errs.ErrNotFound, "there is no queue %q; the nearest is %q", name, nearest)
}

// queueNames lists the queues that have settings, in order.
func (s *Service) queueNames(m controls) []string {
	names := slices.AppendSeq(m.namesUnder(definedPrefix), maps.Keys(s.config.Queues))
	slices.Sort(names)
	return slices.Compact(names)
}

// names lists all that a worker may have to run: the queues, and the lock groups of those that are open.
func (conn *connection) names(m controls) []string {
	names := conn.queueNames(m)
	conn.eachQueue(func(q *queue) {
		if q.LockGroup != "" {
			names = append(names, lockGroupPrefix+q.LockGroup)
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}
