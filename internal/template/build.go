package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"agentbox/internal/prereq"
	"agentbox/internal/safetext"
	"agentbox/internal/statefile"
)

// BuildOptions are all optional.
type BuildOptions struct {
	Name     string // DefaultName if empty
	Mirror   string // of Debian; debootstrap's default if empty
	Progress io.Writer
}

// step is one numbered line of progress.
type step struct {
	title string
	run   func(context.Context) error
}

// recipe gives the steps that fill the workshop's product folder and describe it.
type recipe func(workshop, *record) []step

// Build makes a template and points the name at it. A template that had the
// name before stays as it is, for the sandboxes that stand on it.
func (s Store) Build(ctx context.Context, options BuildOptions) (Template, error) {
	name, err := Normalize(cmp.Or(options.Name, DefaultName))
	if err != nil {
		return Template{}, err
	}
	from, err := parseMirror(options.Mirror)
	if err != nil {
		return Template{}, err
	}
	if err := prereq.Require(prereq.Build(ctx)); err != nil {
		return Template{}, cmp.Or(ctx.Err(), err)
	}
	return s.build(ctx, name, cmp.Or(options.Progress, io.Discard), debianRecipe(s.Cache, from))
}

func (s Store) build(ctx context.Context, name string, progress io.Writer, steps recipe) (built Template, err error) {
	s.Waiting = func() { fmt.Fprintln(progress, "Waiting for another template build to finish") }
	unlock, err := s.lock(ctx)
	if err != nil {
		return Template{}, err
	}
	defer unlock()
	// Two stores may share one cache.
	unlockCache, err := statefile.Lock(ctx, filepath.Join(s.Cache, "debs.lock"), s.Waiting)
	if err != nil {
		return Template{}, err
	}
	defer unlockCache()
	log, err := os.Create(filepath.Join(s.Dir, "build.log"))
	if err != nil {
		return Template{}, err
	}
	defer log.Close()

	shop := workshop{dir: filepath.Join(s.Dir, stagingDir), log: log}
	defer func() {
		if failure := shop.clear(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("delete %s: %w; see %s", shop.dir, failure, log.Name()))
		}
	}()
	if err := shop.open(ctx); err != nil {
		return Template{}, fmt.Errorf("prepare %s: %w", shop.dir, err)
	}

	var stored record
	plan := append(steps(shop, &stored), step{"Saving the template", func(ctx context.Context) (err error) {
		built, err = s.publishNew(ctx, shop.product(), name, stored)
		return err
	}})
	for i, step := range plan {
		heading := fmt.Sprintf("[%d/%d] %s", i+1, len(plan), step.title)
		fmt.Fprintln(io.MultiWriter(log, progress), heading)
		err := ctx.Err()
		if err == nil {
			err = step.run(ctx)
		}
		if err != nil {
			return Template{}, stepFailure(ctx, heading, log.Name(), err)
		}
	}
	return built, nil
}

func stepFailure(ctx context.Context, heading, log string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the template build was stopped: %w", ctx.Err())
	}
	var end safetext.Tail
	if text, err := os.ReadFile(log); err == nil {
		_, _ = end.Write(text)
	}
	return fmt.Errorf("the template build failed at %s: %w\nthe end of %s:\n%s\ndownloads are kept; try again with: agentbox template build",
		heading, err, log, end.String())
}
