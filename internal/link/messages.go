package link

import "time"

// PortName is the virtio-serial port's name.
const PortName = "agentbox.link"

// Where the guest finds the host's services.
const (
	ProxyAddress   = "127.0.0.1:3128"
	GatewayAddress = "127.0.0.1:3129"
	GitAddress     = "127.0.0.1:9418"
	HostURL        = "git://" + GitAddress + "/host"
	HostAlias      = "host.agentbox.internal"
)

// MaxMessage bounds a Request or a Reply.
const MaxMessage = 16 << 10

// Kind says what a stream is for.
type Kind string

// What the host asks of the guest.
const (
	Hello     Kind = "hello"      // answered with the guest's protocol
	Configure Kind = "configure"  // the second phase of the boot
	Settle    Kind = "settle"     // make the new clone durable
	Exec      Kind = "exec"       // goes on as a remoteexec connection
	HostPorts Kind = "host-ports" // listen for these ports of the host
	GuestPort Kind = "guest-port" // goes on as a connection to a port of the guest
	Shutdown  Kind = "shutdown"
)

// All that the guest may ask of the host. Each goes on as a plain connection.
const (
	Proxy    Kind = "proxy"
	Git      Kind = "git"
	Gateway  Kind = "gateway"
	HostPort Kind = "host-port"
)

// Request opens a stream.
type Request struct {
	Kind Kind `json:"kind"`
	// Time is the host's clock, which the guest follows.
	Time     time.Time `json:"time,omitzero"`
	Identity Identity  `json:"identity,omitzero"`
	Port     uint16    `json:"port,omitempty"`
	Ports    []uint16  `json:"ports,omitempty"`
}

// Identity is all that sets one guest apart. The first phase of the boot holds none of it.
type Identity struct {
	Hostname  string `json:"hostname"`
	Workspace string `json:"workspace"`
	Entropy   []byte `json:"entropy"`
}

// Reply answers a Request that does not go on as a connection.
type Reply struct {
	Protocol int    `json:"protocol"`
	Error    string `json:"error,omitempty"`
}
