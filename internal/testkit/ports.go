package testkit

import (
	"fmt"
	"net"
	"os"
	"testing"
)

// clusterPorts is how many ports in a row scripts/kafka uses.
const clusterPorts = 20

// FreePorts returns the first of the ports that StartCluster needs. They lie below those that
// the system hands out, and the search starts from the process id, so that packages keep apart.
func FreePorts(t testing.TB) int {
	t.Helper()
	const lowest, ranges = 21000, 400
	for try := range 40 {
		first := lowest + (os.Getpid()+try)%ranges*clusterPorts
		if allFree(first) {
			return first
		}
	}
	t.Fatal("no ports are free")
	return 0
}

func allFree(first int) bool {
	for port := first; port < first+clusterPorts; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}
