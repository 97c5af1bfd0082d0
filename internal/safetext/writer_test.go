package safetext_test

import (
	"strings"
	"testing"

	"agentbox/internal/safetext"
)

func TestWriterJoinsSplitCharacters(t *testing.T) {
	var output strings.Builder
	e := safetext.Writer{To: &output}
	for _, b := range []byte("é✓\u202e\xe2") {
		_, _ = e.Write([]byte{b})
	}
	e.Flush()
	if want := `é✓\u202e\xe2`; output.String() != want {
		t.Errorf("got %q, want %q", &output, want)
	}
}
