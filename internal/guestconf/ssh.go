package guestconf

// SSHKeys is what `agentbox-guest ssh keys` reads, each in OpenSSH's own format.
type SSHKeys struct {
	// Host is the server's private key, and Authorized the client's public one.
	Host       []byte `json:"host"`
	Authorized []byte `json:"authorized"`
}
