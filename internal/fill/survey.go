package fill

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentbox/internal/git"
	"agentbox/internal/project/gitread"
	"agentbox/internal/secrets"
)

const maxNesting = 16

// Plan is what the tips of a project's branches need beyond their own objects.
type Plan struct {
	// Empty names the submodules of the checked-out branch whose commits the
	// host lacks, and Pointers the LFS files whose content it lacks.
	Empty, Pointers []string
	// Secrets are the secret-looking files in that branch's submodules.
	Secrets []secrets.Finding

	sources []source
}

// source is an offer, and where the host keeps it.
type source struct {
	offer
	dir gitDir
	lfs lfsStore
}

// Needed reports whether there is anything to send.
func (p Plan) Needed() bool { return len(p.sources) > 0 }

// place is a repository on the host.
type place struct {
	module string
	dir    gitDir
	// ownDir differs from dir in a linked work tree, which keeps submodules of its own.
	ownDir       gitDir
	tree, prefix string
	depth        int
}

// Survey reads the project's committed branches. It fetches nothing.
func Survey(ctx context.Context, repo git.Repo) (Plan, error) {
	var plan Plan
	top, err := findPlace(ctx, repo)
	if err != nil {
		return Plan{}, err
	}
	tips, err := repo.Output(ctx, "for-each-ref", "--format=%(objectname)", "refs/heads/")
	if err != nil || tips == "" {
		return Plan{}, err
	}
	current, _ := repo.Output(ctx, "rev-parse", "--verify", "--quiet", "HEAD") // It may be unborn.
	if err := plan.visit(ctx, top, strings.Fields(tips), current); err != nil {
		return Plan{}, fmt.Errorf("look for submodules and Git LFS files: %w", err)
	}
	return plan, nil
}

func findPlace(ctx context.Context, repo git.Repo) (place, error) {
	common, err := gitread.CommonDir(ctx, repo)
	if err != nil {
		return place{}, err
	}
	own, err := repo.Output(ctx, "rev-parse", "--absolute-git-dir")
	return place{module: ".", dir: gitDir(common), ownDir: gitDir(own), tree: repo.Dir}, err
}

// entry is a file or submodule of some tip.
type entry struct {
	mode, id, path string
	// current says that the checked-out branch has it.
	current bool
}

func (e entry) isFile() bool { return strings.HasPrefix(e.mode, "100") }

// listEntries lists one tip in full and the others as differences from it, so
// that a project with many branches costs little more than one.
func listEntries(ctx context.Context, dir gitDir, tips []string, current string) ([]entry, error) {
	first := tips[max(0, slices.Index(tips, current))]
	var entries []entry
	err := gitread.Each(dir.command(ctx, "ls-tree", "-r", "-z", "--full-tree", first), 0, func(record string) error {
		details, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(details)
		entries = append(entries, entry{fields[0], fields[2], name, first == current})
		return nil
	})
	if err != nil || len(tips) == 1 {
		return entries, err
	}
	diff := dir.command(ctx, "diff-tree", "--stdin", "-r", "-z", "--no-commit-id", "--no-renames", "--ignore-submodules=none", "--diff-filter=d")
	diff.Stdin = strings.NewReader(strings.Join(tips, " "+first+"\n") + " " + first + "\n")
	var fields []string
	seen := map[entry]bool{}
	err = gitread.Each(diff, 0, func(record string) error {
		if fields == nil {
			fields = strings.Fields(record)
			return nil
		}
		if e := (entry{mode: fields[1], id: fields[3], path: record}); !seen[e] {
			seen[e] = true
			entries = append(entries, e)
		}
		fields = nil
		return nil
	})
	return entries, err
}

func (p *Plan) visit(ctx context.Context, here place, tips []string, current string) error {
	entries, err := listEntries(ctx, here.dir, tips, current)
	if err != nil {
		return err
	}
	objects, err := here.dir.objects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	found := source{offer: offer{Module: here.module}, dir: here.dir}
	if here.depth > 0 {
		found.Commits = tips
		shallow, err := os.ReadFile(here.dir.join("shallow"))
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		found.Shallow = strings.Fields(string(shallow))
		p.judge(objects, here, entries)
	}
	if usesLFS(objects, entries) {
		if err := p.findLFS(ctx, objects, &found, here, entries); err != nil {
			return err
		}
	}
	if found.Commits != nil || found.lfs != "" {
		p.sources = append(p.sources, found)
	}
	return p.visitSubmodules(ctx, here, entries)
}

func (p *Plan) judge(objects *gitread.Objects, here place, entries []entry) {
	for _, e := range entries {
		if !e.current || !e.isFile() || !secrets.Suspect(e.path) {
			continue
		}
		content, err := objects.Read(e.id, secrets.MaxContent+1)
		file := secrets.File{Path: here.prefix + e.path, Content: content, Unread: err != nil || len(content) > secrets.MaxContent}
		if reason := secrets.Judge(file); reason != "" {
			p.Secrets = append(p.Secrets, secrets.Finding{Path: file.Path, Reason: reason, Status: "in a submodule"})
		}
	}
}

func usesLFS(objects *gitread.Objects, entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool {
		if !e.isFile() || path.Base(e.path) != ".gitattributes" {
			return false
		}
		content, _ := objects.Read(e.id, 1<<20) // A partial clone may lack it.
		return bytes.Contains(content, []byte("filter=lfs"))
	})
}

func (p *Plan) findLFS(ctx context.Context, objects *gitread.Objects, found *source, here place, entries []entry) (err error) {
	if found.lfs, err = here.dir.lfsStore(ctx); err != nil {
		return err
	}
	for _, e := range entries {
		if !e.isFile() {
			continue
		}
		oid, err := pointedAt(objects, e.id)
		switch {
		case err != nil && e.current:
			return err
		case oid == "":
		case found.lfs.has(oid):
			found.LFS = append(found.LFS, oid)
		case e.current:
			p.Pointers = append(p.Pointers, here.prefix+e.path)
		}
	}
	found.LFS = slices.Compact(slices.Sorted(slices.Values(found.LFS)))
	return nil
}

func (s lfsStore) has(oid string) bool {
	info, err := os.Stat(s.object(oid))
	return err == nil && info.Mode().IsRegular()
}

// submodule is one name's entries, across all tips.
type submodule struct {
	name    string
	entries []entry
}

func (p *Plan) visitSubmodules(ctx context.Context, parent place, entries []entry) error {
	for _, module := range groupSubmodules(ctx, parent.dir, entries) {
		here := parent.locate(ctx, module)
		var tips []string
		var current string
		for _, e := range module.entries {
			held := here.dir != "" && here.dir.hasCommit(ctx, e.id)
			if held && !slices.Contains(tips, e.id) {
				tips = append(tips, e.id)
			}
			if e.current && held {
				current = e.id
			} else if e.current {
				p.Empty = append(p.Empty, parent.prefix+e.path)
			}
		}
		if len(tips) > 0 {
			if err := p.visit(ctx, here, tips, current); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupSubmodules gives those that .gitmodules does not name an empty name.
func groupSubmodules(ctx context.Context, dir gitDir, entries []entry) []submodule {
	names := map[string]string{}
	var modules []submodule
	for _, e := range slices.Backward(entries) {
		if e.path == ".gitmodules" && e.isFile() {
			readNames(ctx, dir, e.id, names)
		}
	}
	for _, e := range entries {
		if e.mode != gitlinkMode {
			continue
		}
		i := slices.IndexFunc(modules, func(m submodule) bool { return m.name == names[e.path] })
		if i < 0 {
			i, modules = len(modules), append(modules, submodule{name: names[e.path]})
		}
		modules[i].entries = append(modules[i].entries, e)
	}
	return modules
}

// readNames adds the names in a .gitmodules blob, by path. It reads no URL, and
// leaves out a name that would lead out of the modules folder.
func readNames(ctx context.Context, dir gitDir, blob string, names map[string]string) {
	// A damaged file names nothing, so its submodules are reported as left empty.
	_ = gitread.Each(dir.command(ctx, "config", "--no-includes", "--blob", blob, "--list", "-z"), 0, func(record string) error {
		key, value, _ := strings.Cut(record, "\n")
		section, name, field := gitread.Setting{Key: key}.Split()
		if section == "submodule" && field == "path" && filepath.IsLocal(name) && path.Clean(name) != "." {
			names[value] = name
		}
		return nil
	})
}

// locate finds a submodule's repository. The result's dir is empty if there is none.
func (parent place) locate(ctx context.Context, module submodule) place {
	folder := module.entries[0].path
	here := place{
		module: path.Join(parent.module, "modules", module.name), depth: parent.depth + 1,
		tree: filepath.Join(parent.tree, folder), prefix: parent.prefix + folder + "/",
	}
	if module.name == "" || here.depth > maxNesting || !filepath.IsLocal(folder) {
		return here
	}
	// A link could lead to any other repository of the user's.
	if resolved, err := filepath.EvalSymlinks(here.tree); err == nil && resolved == here.tree && exists(filepath.Join(here.tree, ".git")) {
		if dir, err := (git.Repo{Dir: here.tree}).Output(ctx, "--git-dir=.git", "rev-parse", "--path-format=absolute", "--git-common-dir"); err == nil {
			here.dir, here.ownDir = gitDir(dir), gitDir(dir)
			return here
		}
	}
	for _, above := range []gitDir{parent.ownDir, parent.dir} {
		if dir := gitDir(above.join("modules", module.name)); exists(dir.join("HEAD")) {
			here.dir, here.ownDir = dir, dir
			break
		}
	}
	return here
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
