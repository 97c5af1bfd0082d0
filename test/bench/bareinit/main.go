// Command bareinit is the benchmark's baseline guest. It only answers, and then
// takes a number of bytes from the port.
package main

import (
	"encoding/binary"
	"io"
	"log"
	"os"

	"agentbox/internal/guestinit/early"
	"agentbox/internal/link"
)

func main() {
	if os.Getpid() != 1 {
		log.Fatal("this is a guest's init")
	}
	port, err := early.Boot()
	if err == nil {
		err = link.Announce(port, 0)
	}
	for buffer := make([]byte, 1<<20); err == nil; {
		var left int64
		for err = binary.Read(port, binary.BigEndian, &left); left > 0 && err == nil; left -= int64(len(buffer)) {
			_, err = io.ReadFull(port, buffer)
		}
		if err == nil {
			_, err = port.Write([]byte{0})
		}
	}
	log.Fatal(err)
}
