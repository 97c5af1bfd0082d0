// Package remoteexec runs a program at the far end of a connection. The
// connection carries three streams: control, input with output, and errors.
package remoteexec

// maxRequest is above what Linux lets a program's arguments take.
const maxRequest = 8 << 20

const maxEvent = 4 << 10

// request starts the control stream. Arguments are bytes, since JSON strings
// would alter those that are not UTF-8.
type request struct {
	Args [][]byte `json:"args"`
	Env  [][]byte `json:"env,omitempty"`
	Dir  string   `json:"dir,omitempty"`
	Root bool     `json:"root,omitempty"`
	// Terminal asks for a terminal. Later sizes follow on the control stream.
	Terminal *size `json:"terminal,omitempty"`
}

type size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// outcome ends the control stream.
type outcome struct {
	Status uint8 `json:"status"`
}

func convert[To, From string | []byte](words []From) []To {
	converted := make([]To, len(words))
	for i, word := range words {
		converted[i] = To(word)
	}
	return converted
}
