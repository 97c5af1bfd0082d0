package sbx

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/distribution/reference"
)

// Template is a stored image.
type Template struct {
	// Name is fully qualified, however sbx printed it.
	Name    string
	ID      string
	Size    int64
	Created time.Time
}

// Templates lists the stored images that have a name, pulled ones included.
func (c *Client) Templates(ctx context.Context) ([]Template, error) {
	rows, err := queryList[struct {
		ID         string    `json:"id"`
		Repository string    `json:"repository"`
		Tag        string    `json:"tag"`
		Size       int64     `json:"size"`
		Created    time.Time `json:"created_at"`
	}](ctx, c, "images", "template", "ls")
	var templates []Template
	for _, row := range rows {
		if name, err := reference.ParseNormalizedNamed(row.Repository + ":" + row.Tag); err == nil {
			templates = append(templates, Template{name.String(), row.ID, row.Size, row.Created})
		}
	}
	return templates, err
}

func checkTemplateName(name string) error {
	if _, err := reference.ParseNormalizedNamed(name); err != nil {
		return fmt.Errorf("%.80q is not a template name: %w", name, err)
	}
	return nil
}

// Save stops the sandbox and stores its whole file system as a template. Unless
// file is empty, it also writes the template there.
func (s Sandbox) Save(ctx context.Context, name, file string) error {
	if err := checkTemplateName(name); err != nil {
		return err
	}
	args := []string{"template", "save", s.name, name}
	if file != "" {
		path, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		args = append(args, "--output", path)
	}
	if err := s.Stop(ctx); err != nil {
		return err
	}
	_, err := s.client.capture(ctx, call{args: args, movesImage: true})
	return err
}

// LoadTemplate stores the template in a file that Save wrote.
func (c *Client) LoadTemplate(ctx context.Context, file string) error {
	path, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	_, err = c.capture(ctx, call{args: []string{"template", "load", path}, movesImage: true})
	return err
}

// RemoveTemplate leaves the sandboxes that were made from it working.
func (c *Client) RemoveTemplate(ctx context.Context, name string) error {
	if err := checkTemplateName(name); err != nil {
		return err
	}
	force, err := c.flagFrom(ctx, 45, "--force")
	if err != nil {
		return err
	}
	return c.do(ctx, append([]string{"template", "rm", name}, force...)...)
}
