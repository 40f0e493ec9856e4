package brokers

import (
	"testing"

	"example.com/weir/internal/testkit"
)

const properties = `auto.leader.rebalance.enable=false
transactional.id.expiration.ms=1500
transaction.remove.expired.transaction.cleanup.interval.ms=200
transaction.abort.timed.out.transaction.cleanup.interval.ms=3600000
`

type cluster struct{ *testkit.Cluster }

func TestOnTwoBrokers(t *testing.T) {
	c := &cluster{testkit.StartCluster(t, 2, testkit.FreePorts(t), properties)}
	t.Run("reads follow a new leader", c.readsFollowANewLeader)
	t.Run("work goes on after transactional ids expire", c.workGoesOnAfterIDsExpire)
	t.Run("a dead sender's transaction is aborted", c.aDeadSendersTransactionIsAborted)
}
