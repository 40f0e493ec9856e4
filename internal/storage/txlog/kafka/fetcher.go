package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker answers a connection's requests one by one, and holds a fetch until it has records. So all
// cursors of a process share three connections to each broker, which differ in how long a fetch is held.
const (
	laneAtOnce = iota // for a first look
	laneLong          // for those that found nothing
	laneBrief         // for those that came too late for the long fetch under way
	lanes
)

var laneWaits = [lanes]time.Duration{0, 500 * time.Millisecond, 20 * time.Millisecond}

// A request costs the broker time for each partition in it. So after one with more than a few,
// a lane that waits takes a rest, and more of them have records by the next.
const (
	fewFetches       = 64
	restPerPartition = 200 * time.Microsecond
)

// fetcher joins the fetches of many partitions into few requests.
type fetcher struct {
	log *Log

	mu      sync.Mutex
	clients [lanes]*kgo.Client
	brokers map[int32]*brokerFetches
	closed  bool
}

// fetch is what a cursor asks for.
type fetch struct {
	slot     slot
	at       location
	offset   int64
	maxBytes int32
}

// answer has a partition of nil if the request failed, or the broker left it out.
type answer struct {
	partition *kmsg.FetchResponseTopicPartition
	err       error
}

func (a answer) isEmpty() bool {
	return a.err == nil && (a.partition == nil || (a.partition.ErrorCode == 0 && len(a.partition.RecordBatches) == 0))
}

// waiters has those who wait for each fetch.
type waiters map[fetch][]chan answer

// brokerFetches is what is asked of one broker.
type brokerFetches struct {
	id               int32
	looking, waiting waiters
	sent             [lanes]map[slot]fetch // nil while the lane is free
}

// ask returns where the answer comes. With wait, it comes only once it is not empty. Call leave in any case.
func (f *fetcher) ask(one fetch, wait bool) (_ <-chan answer, leave func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.brokers == nil {
		f.brokers = map[int32]*brokerFetches{}
	}
	b := f.brokers[one.at.leader]
	if b == nil {
		b = &brokerFetches{id: one.at.leader, looking: waiters{}, waiting: waiters{}}
		f.brokers[b.id] = b
	}
	among := b.looking
	if wait {
		among = b.waiting
	}
	answered := make(chan answer, 1)
	among[one] = append(among[one], answered)
	f.fillLanes(b)
	return answered, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		among[one] = slices.DeleteFunc(among[one], func(other chan answer) bool { return other == answered })
		if len(among[one]) == 0 {
			delete(among, one)
		}
	}
}

// fillLanes sends a request on each lane that is free and has something to ask. It needs f.mu.
func (f *fetcher) fillLanes(b *brokerFetches) {
	for lane := range lanes {
		if b.sent[lane] != nil {
			continue
		}
		from := b.waiting
		if lane == laneAtOnce {
			from = b.looking
		}
		fetches := map[slot]fetch{} // a request can name a partition only once
		for one := range from {
			if lane != laneBrief || b.sent[laneLong][one.slot] != one {
				fetches[one.slot] = one
			}
		}
		if len(fetches) == 0 {
			continue
		}
		// One who looks later must not be given what was true before.
		looking := waiters{}
		if lane == laneAtOnce {
			for _, one := range fetches {
				looking[one] = b.looking[one]
				delete(b.looking, one)
			}
		}
		b.sent[lane] = fetches
		go f.send(b, lane, fetches, looking)
	}
}

func (f *fetcher) send(b *brokerFetches, lane int, fetches map[slot]fetch, looking waiters) {
	partitions, err := f.request(b.id, lane, fetches)
	f.deliver(b, lane, fetches, looking, partitions, err)
	if lane != laneAtOnce && len(fetches) > fewFetches {
		time.Sleep(time.Duration(len(fetches)) * restPerPartition)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	b.sent[lane] = nil
	f.fillLanes(b)
}

func (f *fetcher) deliver(
	b *brokerFetches, lane int, fetches map[slot]fetch, looking waiters,
	partitions map[slot]*kmsg.FetchResponseTopicPartition, err error,
) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s, one := range fetches {
		a := answer{partitions[s], err}
		for _, to := range looking[one] {
			to <- a
		}
		if lane == laneAtOnce || a.isEmpty() {
			continue
		}
		for _, to := range b.waiting[one] {
			to <- a
		}
		delete(b.waiting, one)
	}
}

func (f *fetcher) request(
	broker int32, lane int, fetches map[slot]fetch,
) (map[slot]*kmsg.FetchResponseTopicPartition, error) {
	client, err := f.client(lane)
	if err != nil {
		return nil, err
	}
	request := newFetchRequest(fetches)
	request.MaxWaitMillis = int32(laneWaits[lane].Milliseconds())
	request.MaxBytes = 2 * f.log.config.fetchBytes()
	response, err := request.RequestWith(context.Background(), client.Broker(int(broker)))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	partitions := map[slot]*kmsg.FetchResponseTopicPartition{}
	total := 0
	for _, topic := range response.Topics {
		// An answer has the topic's name or its id, by its version.
		asked := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool {
			return t.Topic == topic.Topic || (topic.Topic == "" && t.TopicID == topic.TopicID)
		})
		if asked < 0 {
			return nil, fmt.Errorf("broker %d answers for a topic that was not asked for", broker)
		}
		for _, p := range topic.Partitions {
			partitions[slot{request.Topics[asked].Topic, p.Partition}] = &p
			total += len(p.RecordBatches)
		}
	}
	for _, p := range partitions {
		if len(p.RecordBatches) < total/16 { // or else it would keep all of the response in memory
			p.RecordBatches = bytes.Clone(p.RecordBatches)
		}
	}
	return partitions, nil
}

func newFetchRequest(fetches map[slot]fetch) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes = 1
	request.IsolationLevel = 1 // read committed
	topics := map[[16]byte]int{}
	for s, one := range fetches { // in random order, so that each gets its turn at MaxBytes
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition = s.partition
		partition.FetchOffset = one.offset
		partition.PartitionMaxBytes = one.maxBytes
		// Without the epoch a former leader would go on answering, as a follower that may lag.
		partition.CurrentLeaderEpoch = one.at.epoch
		i, found := topics[one.at.topicID]
		if !found {
			i = len(request.Topics)
			topics[one.at.topicID] = i
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: s.topic, TopicID: one.at.topicID})
		}
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, partition)
	}
	return request
}

var errClosed = permanent{errors.New("the log is closed")}

func (f *fetcher) client(lane int) (_ *kgo.Client, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	if f.clients[lane] == nil {
		f.clients[lane], err = kgo.NewClient(f.log.options...)
	}
	return f.clients[lane], err
}

// close ends the requests under way.
func (f *fetcher) close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	for _, client := range f.clients {
		if client != nil {
			client.Close()
		}
	}
}
