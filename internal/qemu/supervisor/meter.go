package supervisor

import (
	"errors"
	"net"
	"runtime/metrics"
)

// heapLimit is above what every stream's full window takes together.
const heapLimit = 100 << 20

var errOverfull = errors.New("the guest made the supervisor hold too much memory")

// meteredLink ends a link that fills the heap. Windows bound the bytes that
// wait in a stream, but not the overhead of a guest that sends them one by one.
type meteredLink struct {
	net.Conn
	limit      uint64
	unmeasured int
}

func (m *meteredLink) Read(p []byte) (int, error) {
	if m.unmeasured > 256<<10 {
		m.unmeasured = 0
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		if metrics.Read(sample); sample[0].Value.Uint64() > m.limit {
			return 0, errOverfull
		}
	}
	n, err := m.Conn.Read(p)
	m.unmeasured += n
	return n, err
}
