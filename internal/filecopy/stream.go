package filecopy

import (
	"errors"
	"io"
)

// Stream feeds what send writes to receive, and returns the failure that came first.
func Stream(send func(io.Writer) error, receive func(io.Reader) error) error {
	output, input := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := send(input)
		sent <- err
		input.CloseWithError(err)
	}()
	err := receive(output)
	select {
	case failure := <-sent:
		if failure != nil {
			return failure
		}
	default:
	}
	return errors.Join(err, output.Close())
}
