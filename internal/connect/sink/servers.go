package sink

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/profiles"
)

// Servers is the connections that one owner holds, from batch to batch. The zero
// value is ready. It is for one goroutine.
type Servers struct {
	held   map[any]*connection
	relays map[string]txlog.Owner // by the table of their progress
}

// connections is by settings, and shared by all owners in the process: an SSH
// server turns away more than a few logins at once.
var connections = struct {
	sync.Mutex
	all map[any]*connection
}{all: map[any]*connection{}}

type connection struct {
	holders int

	sync.Mutex
	client any
	close  func()
}

// connect returns the client for some settings, and calls open if there is none.
func connect[T any](s *Servers, settings any, open func() (T, func(), error)) (client T, err error) {
	c := s.held[settings]
	if c == nil {
		connections.Lock()
		c = connections.all[settings]
		if c == nil {
			c = &connection{close: func() {}}
			connections.all[settings] = c
		}
		c.holders++
		connections.Unlock()
		if s.held == nil {
			s.held = map[any]*connection{}
		}
		s.held[settings] = c
	}
	c.Lock()
	defer c.Unlock()
	if c.client == nil {
		opened, closeIt, err := open()
		if err != nil {
			return client, err
		}
		c.client, c.close = opened, closeIt
	}
	return c.client.(T), nil
}

func (s *Servers) s3(settings *profiles.S3) (*client.S3, error) {
	return connect(s, settings, func() (*client.S3, func(), error) {
		client, err := client.NewS3(settings)
		return client, client.Close, err
	})
}

func (s *Servers) sftp(settings *profiles.SFTP) *client.SFTP {
	client, _ := connect(s, settings, func() (*client.SFTP, func(), error) { // it connects later, so cannot fail
		client := client.NewSFTP(settings)
		return client, client.Close, nil
	})
	return client
}

func (s *Servers) kafka(ctx context.Context, settings *profiles.Kafka, logger *zap.Logger) (*kafka.Log, error) {
	return connect(s, settings, func() (*kafka.Log, func(), error) {
		config := client.KafkaConfig(settings)
		config.CacheInMemory, config.Logger = true, logger
		log, err := kafka.Open(ctx, config)
		return log, func() { _ = log.Close() }, err // it holds nothing that lasts
	})
}

func (s *Servers) database(settings *profiles.Database) *database.DB {
	db, _ := connect(s, *settings, func() (*database.DB, func(), error) { // it connects later, so cannot fail
		db := database.Open(settings)
		return db, db.Close, nil
	})
	return db
}

// Close lets go of all connections.
func (s *Servers) Close() {
	for _, relay := range s.relays {
		relay.Close()
	}
	for settings, c := range s.held {
		connections.Lock()
		c.holders--
		last := c.holders == 0
		if last {
			delete(connections.all, settings)
		}
		connections.Unlock()
		if last {
			c.close()
		}
	}
	*s = Servers{}
}
