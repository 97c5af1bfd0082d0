package driver

// Check is one prerequisite of a backend, and how it stands on this host.
type Check struct {
	Name   string  `json:"name"`
	Status Verdict `json:"status"`
	Detail string  `json:"detail,omitempty"`
	// Fix is what the user should run or change. It is empty when the check passes.
	Fix string `json:"fix,omitempty"`
}

// Verdict is the outcome of a Check.
type Verdict string

// The verdicts. Only Fail stops agentbox from working.
const (
	Pass Verdict = "pass"
	Warn Verdict = "warn"
	Fail Verdict = "fail"
)
