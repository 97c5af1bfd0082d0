// Package dirs names the folders in which agentbox keeps its files.
package dirs

import (
	"path/filepath"

	"github.com/adrg/xdg"
)

// Dirs holds agentbox's own folder within each XDG base folder.
type Dirs struct {
	Config string // what the user writes
	Data   string // templates and sandbox disks
	State  string // the registry
	Cache  string // downloads, which can be deleted at any time
}

// FromEnvironment follows the XDG variables and their defaults.
func FromEnvironment() Dirs {
	const app = "agentbox"
	return Dirs{
		Config: filepath.Join(xdg.ConfigHome, app),
		Data:   filepath.Join(xdg.DataHome, app),
		State:  filepath.Join(xdg.StateHome, app),
		Cache:  filepath.Join(xdg.CacheHome, app),
	}
}

// ConfigFile is the user's settings.
func (d Dirs) ConfigFile() string { return filepath.Join(d.Config, "config") }

// Home holds the user's files for every sandbox's home folder.
func (d Dirs) Home() string { return filepath.Join(d.Config, "home") }

// Registry holds the ownership records.
func (d Dirs) Registry() string { return filepath.Join(d.State, "registry") }

// Templates holds the built-in backend's templates.
func (d Dirs) Templates() string { return filepath.Join(d.Data, "templates") }

// Machines holds a folder for each sandbox of the built-in backend.
func (d Dirs) Machines() string { return filepath.Join(d.Data, "machines") }

// Logins holds the agents' credentials.
func (d Dirs) Logins() string { return filepath.Join(d.Data, "logins") }

// Exports is where templates are exported to by default.
func (d Dirs) Exports() string { return filepath.Join(d.Data, "exports") }

// Snapshots holds the memory of half-booted guests.
func (d Dirs) Snapshots() string { return filepath.Join(d.Cache, "snapshots") }
