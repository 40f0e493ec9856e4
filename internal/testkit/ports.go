package testkit

import (
	"fmt"
	"net"
	"os"
	"testing"
)

// FreePorts returns the first of the 20 ports that scripts/kafka needs, below those that the system hands out.
func FreePorts(t testing.TB) int {
	const count = 20
	allFree := func(first int) bool {
		for port := first; port < first+count; port++ {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil || listener.Close() != nil {
				return false
			}
		}
		return true
	}
	for try := range 40 {
		if first := 21000 + (os.Getpid()+try)%400*count; allFree(first) {
			return first
		}
	}
	t.Fatal("no ports are free")
	return 0
}
