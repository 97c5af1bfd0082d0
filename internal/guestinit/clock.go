package guestinit

import (
	"time"

	"golang.org/x/sys/unix"
)

// followClock steps the clock to the host's. A request can be slow to arrive,
// so the clock goes back only when it is far ahead.
func followClock(host time.Time) {
	if behind := time.Until(host); !host.IsZero() && (behind > 500*time.Millisecond || behind < -30*time.Second) {
		now := unix.NsecToTimespec(host.UnixNano())
		_ = unix.ClockSettime(unix.CLOCK_REALTIME, &now)
	}
}
