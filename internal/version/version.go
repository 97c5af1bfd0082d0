// Package version names this release and the protocol that its parts speak.
package version

// Release is the version of both binaries. Only the linker sets it, for scripts/release.sh.
var Release = "0.1.0-dev"

// Protocol rises when the CLI, the supervisor and the guest of different
// releases could no longer work together. Status, stop and a plain exec keep
// their wire form in every protocol, so that work can always be fetched.
const Protocol = 1
