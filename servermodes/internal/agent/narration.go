package agent

import "strings"

// narration turns an agent's text blocks into pieces that are each sent once.
// A block comes as deltas and then whole, and after a broken stream its deltas
// start again.
type narration struct {
	spoke bool
	// sent is what the listener has of the open block. heard counts the bytes
	// of it that the agent has produced since the block last started.
	sent  []byte
	heard int
}

func (n *narration) restart() { n.heard = 0 }

func (n *narration) delta(text string) string {
	ahead := string(n.sent[n.heard:])
	switch {
	case strings.HasPrefix(ahead, text):
		n.heard += len(text)
		return ""
	case strings.HasPrefix(text, ahead):
		text = text[len(ahead):]
	default:
		// The second try differs. What was sent cannot be taken back, so it starts a new block.
		text, n.sent = string(n.sent[:n.heard])+text, nil
	}
	opens := len(n.sent) == 0 && n.spoke
	n.sent = append(n.sent, text...)
	n.heard, n.spoke = len(n.sent), true
	if opens {
		return "\n\n" + text
	}
	return text
}

// whole ends the block, and returns what its deltas left out.
func (n *narration) whole(text string) string {
	n.restart()
	rest := n.delta(text)
	n.sent, n.heard = nil, 0
	return rest
}
