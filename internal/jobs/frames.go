package jobs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"
)

const (
	maxPieceBytes = 128 << 10
	maxFrameBytes = 8 * maxPieceBytes
)

// frame is one line of a run's output, and of its log.
type frame struct {
	Out     string   `json:"out,omitempty"`
	Err     string   `json:"err,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
}

// Output joins a run's two streams and its receipt into one.
type Output struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

// NewOutput writes what Replay reads.
func NewOutput(w io.Writer) *Output { return &Output{encoder: json.NewEncoder(w)} }

// Stdout takes the run's result.
func (o *Output) Stdout() io.Writer {
	return stream{o, func(text string) frame { return frame{Out: text} }}
}

// Stderr takes its complaints.
func (o *Output) Stderr() io.Writer {
	return stream{o, func(text string) frame { return frame{Err: text} }}
}

// End comes last.
func (o *Output) End(receipt Receipt) error { return o.send(frame{Receipt: &receipt}) }

func (o *Output) send(f frame) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.encoder.Encode(f)
}

type stream struct {
	output *Output
	wrap   func(string) frame
}

func (s stream) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); {
		end := min(sent+maxPieceBytes, len(p))
		for limit := min(end+utf8.UTFMax, len(p)); end < limit && !utf8.RuneStart(p[end]); {
			end++
		}
		if err := s.output.send(s.wrap(string(p[sent:end]))); err != nil {
			return sent, err
		}
		sent = end
	}
	return len(p), nil
}

// ErrNoReceipt is a run's output that stops short.
var ErrNoReceipt = errors.New("the run was interrupted before it ended")

// Replay parts a run's output into its streams. Nothing in it is escaped.
func Replay(r io.Reader, stdout, stderr io.Writer) (Receipt, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxFrameBytes)
	for lines.Scan() {
		var f frame
		if err := json.Unmarshal(lines.Bytes(), &f); err != nil {
			return Receipt{}, errors.Join(lines.Err(), fmt.Errorf("the run's output is damaged: %w", err))
		}
		var err error
		switch {
		case f.Receipt != nil:
			return *f.Receipt, nil
		case f.Out != "":
			_, err = io.WriteString(stdout, f.Out)
		default:
			_, err = io.WriteString(stderr, f.Err)
		}
		if err != nil {
			return Receipt{}, err
		}
	}
	if err := lines.Err(); err != nil {
		return Receipt{}, err
	}
	return Receipt{}, ErrNoReceipt
}
