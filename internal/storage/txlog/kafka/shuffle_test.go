package kafka

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/rig"
)

func TestTicketsGiveTheirMessagesUntilTheyAreDiscarded(t *testing.T) {
	n := newNode(t)
	random := rand.NewChaCha8([32]byte{})
	var messages []txlog.Message
	for i, size := range []int{1, 100, pieceBytes, 5, pieceBytes + 1, 3 * pieceBytes, 300_000, 300_000, 7} {
		data := make([]byte, size)
		_, _ = random.Read(data)
		messages = append(messages, txlog.Message{Stream: n.Stream, Partition: i % 2, Data: data})
	}
	tickets, err := connect(t).Put(t.Context(), messages)
	n.Must(err)
	for _, i := range rand.New(random).Perm(len(tickets)) {
		if got, err := n.log.Get(t.Context(), n.Stream, tickets[i]); !bytes.Equal(got, messages[i].Data) {
			t.Errorf("message %d has %d bytes, %v", i, len(got), err)
		}
	}

	forged := tickets[3]
	forged.Hash++
	_, err = n.log.Get(t.Context(), n.Stream, forged)
	n.wantError(err, "does not hold what was written")

	n.log.Discard(t.Context(), n.Stream, 0, tickets[8].Offsets[0])
	n.Must(rig.Until(t.Context(), time.Minute, func() error {
		if _, err := n.log.Get(t.Context(), n.Stream, tickets[6]); !isOutOfRange(err) {
			return errors.Join(err, errors.New("it is still there"))
		}
		return nil
	}))
	_, err = n.log.Get(t.Context(), n.Stream, tickets[8])
	n.Must(err)
}
