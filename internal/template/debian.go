package template

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"agentbox/internal/agentpkg"
)

const suite = "trixie"

var (
	//go:embed recipe/enter.sh
	enterScript string
	//go:embed recipe/system.sh
	systemScript string
)

// debian builds the standard template.
type debian struct {
	workshop
	cache    string
	from     mirror
	stored   *record
	archives map[agentpkg.Package]string
}

func debianRecipe(cache string, from mirror) recipe {
	return func(shop workshop, stored *record) []step {
		d := debian{shop, cache, from, stored, map[agentpkg.Package]string{}}
		stored.Claude, stored.Codex = agentpkg.Claude().Version, agentpkg.Codex().Version
		return []step{
			{fmt.Sprintf("Fetching Claude Code %s and Codex %s", stored.Claude, stored.Codex), d.fetchAgents},
			{"Bootstrapping Debian " + suite, d.bootstrap},
			{"Installing the kernel and everyday tools (the longest step)", d.installSystem},
			{"Installing the agents", d.installAgents},
			{"Extracting the kernel", d.extractKernel},
			{"Writing the disk", d.writeDisk},
		}
	}
}

func (d debian) debs() string { return filepath.Join(d.cache, "debs") }

func (d debian) fetchAgents(ctx context.Context) (err error) {
	for _, agent := range []agentpkg.Package{agentpkg.Claude(), agentpkg.Codex()} {
		if d.archives[agent], err = agent.Fetch(ctx, d.cache); err != nil {
			return err
		}
	}
	return nil
}

func (d debian) bootstrap(ctx context.Context) error {
	if err := os.MkdirAll(d.debs(), 0o700); err != nil {
		return err
	}
	if err := writeDownloadSettings(d.settings(), d.from); err != nil {
		return err
	}
	args := []string{"debootstrap", "--arch=amd64", "--variant=minbase", "--force-check-gpg",
		"--include=eatmydata", "--cache-dir=" + d.debs(), suite, d.root()}
	if d.from.address != "" {
		args = append(args, d.from.address)
	}
	return d.run(ctx, args...)
}

func (d debian) installSystem(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(d.settings(), "system.sh"), []byte(systemScript), 0o600); err != nil {
		return err
	}
	return d.run(ctx, "sh", "-c", enterScript, "enter.sh", d.root(), d.settings(), d.debs(), "/bin/sh", "/run/build/system.sh", suite)
}

func (d debian) installAgents(ctx context.Context) error {
	for agent, archive := range d.archives {
		if err := agent.Install(ctx, archive, d.root()); err != nil {
			return err
		}
	}
	return nil
}

// extractKernel puts the kernel beside the disk, since QEMU loads it
// directly, with the modules that it needs before the disk is mounted.
func (d debian) extractKernel(ctx context.Context) error {
	const modules = "/usr/lib/modules"
	releases, err := os.ReadDir(filepath.Join(d.root(), modules))
	if err != nil {
		return err
	}
	if len(releases) != 1 {
		return fmt.Errorf("the system has %d kernels, not one", len(releases))
	}
	d.stored.Linux = releases[0].Name()
	tree := filepath.Join(d.root(), modules, d.stored.Linux)
	files, err := bootModules(os.DirFS(tree))
	if err != nil {
		return err
	}
	for _, file := range files {
		name := moduleName(file) + ".ko"
		// The system's own xz, so that the host needs none.
		if err := d.run(ctx, "sh", "-c", `chroot "$1" /usr/bin/xz -dcf "$2" >"$3"`, "sh",
			d.root(), path.Join(modules, d.stored.Linux, file), filepath.Join(d.product(), modulesDir, name)); err != nil {
			return err
		}
		d.stored.Modules = append(d.stored.Modules, name)
	}
	return os.Link(filepath.Join(d.root(), "boot", "vmlinuz-"+d.stored.Linux), filepath.Join(d.product(), kernelFile))
}

// writeDisk spells out every setting, so that the host's mke2fs.conf has no say.
func (d debian) writeDisk(ctx context.Context) error {
	const (
		features = "none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg," +
			"sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum"
		// Room to grow to 1 TiB while mounted; nothing left for the guest's kernel
		// to zero; and no SELinux labels or access lists of the host.
		extended = "resize=268435456,lazy_itable_init=0,lazy_journal_init=0,no_copy_xattrs"
	)
	return d.run(ctx, "mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-i", "16384", "-m", "1", "-J", "size=64",
		"-L", "agentbox", "-O", features, "-E", extended, "-d", d.root(), filepath.Join(d.product(), diskFile), "3G")
}
