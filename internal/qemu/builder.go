package qemu

import (
	"context"
	"errors"

	"agentbox/internal/agentpkg"
	"agentbox/internal/driver"
	"agentbox/internal/qemu/vm"
	"agentbox/internal/template"
)

// baseName keeps the plain system from which setup scripts start, so that
// changing a script does not bootstrap Debian again.
const baseName = "localhost/agentbox-base:latest"

// builderDisk is also the least disk that a sandbox made from the result can have.
const builderDisk = 16 << 30

// BuildTemplate implements driver.Templates. Without a setup script it needs no VM.
func (d Driver) BuildTemplate(ctx context.Context, build driver.Build) (driver.Template, error) {
	options := template.BuildOptions{Name: build.Name, Mirror: d.Config.AptMirror, Progress: build.Progress}
	if build.Setup == nil {
		built, err := d.store().Build(ctx, options)
		return asTemplate(build.Name, built), err
	}
	options.Name = baseName
	base, err := d.store().Lookup(baseName)
	outdated := err == nil && (base.Claude != agentpkg.Claude().Version || base.Codex != agentpkg.Codex().Version)
	if outdated || errors.Is(err, template.ErrNotFound) {
		base, err = d.store().Build(ctx, options)
	}
	if err != nil {
		return driver.Template{}, err
	}
	if err := d.extend(ctx, base, build); err != nil {
		return driver.Template{}, err
	}
	built, err := d.store().Derive(ctx, build.Name, base, func(ctx context.Context, path string) error {
		return vm.FlattenDisk(ctx, d.folder(build.Builder).Disk(), base.Disk(), path)
	})
	return asTemplate(build.Name, built), err
}

// extend leaves a stopped builder whose disk has passed the audit.
func (d Driver) extend(ctx context.Context, base template.Template, build driver.Build) error {
	_, err := d.createBlank(ctx, driver.Spec{
		Name: build.Builder, Template: asTemplate(baseName, base), Allow: build.Allow,
		CPUs: d.Config.CPUs, Memory: d.Config.Memory, Disk: max(base.Capacity, min(d.Config.Disk, builderDisk)),
	})
	if err != nil {
		return err
	}
	builder := driver.Guest{Executor: d, Name: build.Builder}
	if err := build.Setup(ctx, builder); err != nil {
		return err
	}
	if err := build.Audit(ctx, builder); err != nil {
		return err
	}
	return d.Stop(ctx, build.Builder)
}
