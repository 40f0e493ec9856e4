package kafka

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/storage/txlog"
)

// permanent marks an error that trying again cannot mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func permanentf(format string, args ...any) error { return permanent{fmt.Errorf(format, args...)} }

// mendable are the errors that Kafka does not call retriable, as the same request
// would fail again, but that pass with a new producer, a new place in the group, or time.
var mendable = []*kerr.Error{
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
	kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber, kerr.InvalidTxnState, kerr.TransactionAbortable,
	kerr.ConcurrentTransactions, kerr.TransactionCoordinatorFenced, kerr.TransactionalIDNotFound,
	kerr.OperationNotAttempted,

	kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.RebalanceInProgress, kerr.MemberIDRequired, kerr.GroupIDNotFound,
	kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.UnreleasedInstanceID,

	kerr.UnknownServerError, kerr.StaleControllerEpoch, kerr.StaleBrokerEpoch, kerr.ReassignmentInProgress,
	kerr.NewLeaderElected, kerr.RebootstrapRequired, kerr.OffsetOutOfRange, // which a fetch judges for itself
}

func isPermanent(err error) bool {
	if errors.As(err, &permanent{}) || refusedByTLS(err) {
		return true
	}
	answer, isKafkas := errors.AsType[*kerr.Error](err)
	return isKafkas && !answer.Retriable && !slices.Contains(mendable, answer)
}

// lost turns what went wrong for an owner into what txlog promises.
func lost(s slot, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusedRecord{}):
		return err
	case isPermanent(err):
		return fmt.Errorf("%s: %w", s, Explain(err))
	case errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch):
		return fmt.Errorf("%s: %w", s, txlog.ErrReplaced)
	}
	return fmt.Errorf("%s: %w: %w", s, txlog.ErrLost, err)
}

// refusedRecord is a permanent error that names its own topic, which may not be the owner's.
type refusedRecord struct {
	error
	topic string
}

func (r refusedRecord) Unwrap() error { return permanent{r.error} }

// produceError prefers a refusal to the failures that follow from it, and names the topic that refused.
func produceError(results kgo.ProduceResults) error {
	for _, r := range results {
		keyless := func(other kgo.ProduceResult) bool { // one record fails all of its batch
			return other.Err != nil && other.Record.Topic == r.Record.Topic && other.Record.Key == nil
		}
		switch {
		case r.Err == nil || !isPermanent(r.Err):
		case errors.Is(r.Err, kerr.InvalidRecord) && slices.ContainsFunc(results, keyless):
			return refusedRecord{fmt.Errorf("topic %s refuses a message with no key, as a compacted topic does: %w; "+
				"finish the batch "+
				"with `to` naming a topic that is not compacted, "+
				"and then give every row a `key` that is not null", r.Record.Topic, r.Err), r.Record.Topic}
		default:
			at := slot{r.Record.Topic, r.Record.Partition}
			return refusedRecord{fmt.Errorf("%s: %w", at, Explain(r.Err)), at.topic}
		}
	}
	return results.FirstErr()
}

// withReason adds the broker's own words to its error.
func withReason(err error, reason string) error {
	if err == nil || reason == "" {
		return err
	}
	return fmt.Errorf("%w (the broker says: %s)", err, reason)
}
