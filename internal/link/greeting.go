package link

import (
	"fmt"
	"io"
)

// The port is silent between the guest's Announce and the host's Release, which
// is where a snapshot is taken: no session has begun that it could cut in two.

// Announce tells the host that the first phase of the boot is over, and waits for Release.
func Announce(port io.ReadWriter, protocol uint8) error {
	if _, err := port.Write([]byte{protocol}); err != nil {
		return err
	}
	_, err := io.ReadFull(port, make([]byte, 1))
	return err
}

// AwaitAnnouncement returns the guest's protocol.
func AwaitAnnouncement(port io.Reader) (uint8, error) {
	var protocol [1]byte
	if _, err := io.ReadFull(port, protocol[:]); err != nil {
		return 0, fmt.Errorf("the guest did not announce itself: %w", err)
	}
	return protocol[0], nil
}

// Release lets an announced guest begin its session.
func Release(port io.Writer) error {
	_, err := port.Write([]byte{0})
	return err
}
