package briefing

import "strings"

const (
	beginMarker   = "<!-- agentbox:begin (rewritten at each start; put your own notes outside this block) -->"
	endMarker     = "<!-- agentbox:end -->"
	byteOrderMark = "\uFEFF"
)

// Merge returns an agent's memory file with block between agentbox's markers.
// All text outside a pair of markers is kept. A marker that has lost its
// partner is dropped alone, since the text beside it may be the user's.
func Merge(memory, block string) string {
	block = beginMarker + "\n" + strings.TrimSpace(block) + "\n" + endMarker + "\n"
	newline := "\n"
	if strings.Contains(memory, "\r\n") {
		newline = "\r\n"
		block = strings.ReplaceAll(block, "\n", newline)
	}
	var merged, enclosed strings.Builder
	memory, marked := strings.CutPrefix(memory, byteOrderMark)
	if marked {
		merged.WriteString(byteOrderMark)
	}
	open := false
	for line := range strings.Lines(memory) {
		switch marker := strings.TrimSpace(line); {
		case marker == beginMarker:
			merged.WriteString(enclosed.String())
			enclosed.Reset()
			open = true
		case marker == endMarker:
			if open {
				merged.WriteString(block)
				block = ""
			}
			enclosed.Reset()
			open = false
		case open:
			enclosed.WriteString(line)
		default:
			merged.WriteString(line)
		}
	}
	kept := merged.String() + enclosed.String()
	if block != "" && kept != "" {
		if !strings.HasSuffix(kept, "\n") {
			kept += newline
		}
		kept += newline
	}
	return kept + block
}
