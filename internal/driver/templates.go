package driver

import (
	"context"
	"io"
	"time"
)

// Templates are the systems that machines start from. Names are canonical.
type Templates interface {
	// Templates lists them, a row for each name.
	Templates(ctx context.Context) ([]Template, error)
	// BuildTemplate replaces the name's template only once the new one is whole.
	BuildTemplate(ctx context.Context, build Build) (Template, error)
}

// Template is a stored system.
type Template struct {
	// Name is empty when a rebuild has taken it.
	Name    string    `json:"name"`
	Digest  string    `json:"digest"`
	Size    int64     `json:"size"`
	Created time.Time `json:"created"`
}

// Build describes a template to build.
type Build struct {
	Name     string
	Progress io.Writer
}
