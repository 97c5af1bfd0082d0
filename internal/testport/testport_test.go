package testport_test

import (
	"fmt"
	"net"
	"testing"

	"agentbox/internal/assert"
	"agentbox/internal/testport"
)

func TestAReservedPortGoesOnlyToWhoeverNamesIt(t *testing.T) {
	// Among this many ports that were merely free, some would come up twice.
	const reservations = 500
	reserved := map[uint16]bool{}
	for range reservations {
		port, err := testport.Reserve(t.Cleanup)
		assert.NoError(t, err)
		reserved[port] = true
	}
	assert.Equal(t, "distinct ports", len(reserved), reservations)
	for port := range reserved {
		unnamed, err := net.Listen("tcp4", "127.0.0.1:0")
		assert.NoError(t, err)
		if got := uint16(unnamed.Addr().(*net.TCPAddr).Port); reserved[got] {
			t.Errorf("the reserved port %d went to another listener", got)
		}
		assert.NoError(t, unnamed.Close())
		named, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
		assert.NoError(t, err)
		assert.NoError(t, named.Close())
	}
}
