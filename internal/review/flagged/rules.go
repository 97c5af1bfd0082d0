package flagged

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// rule flags a change that matches both its paths, if any, and its test, if any.
type rule struct {
	name, reason string
	paths        *regexp.Regexp
	test         func(*subject) bool
}

const (
	installReason = "changes code that runs when dependencies are installed or built"
	sourceReason  = "changes where dependencies come from"
)

var linkRule = rule{"link", "a symbolic link that leads out of the project or into .git", nil, leavesTree}

var rules = []rule{
	{"hook", "a Git hook, or a file that one uses: your later git commands will run it", nil, isHook},
	{"hook", "Git hooks or their manager's settings: your later git commands may run them", named(
		".githooks/ .git-hooks/ githooks/ git-hooks/ .husky/ .huskyrc* husky.config.* .pre-commit-config.y*ml prek.toml lefthook*.* .lefthook* .lefthook*/ " +
			".overcommit.yml .git_hooks/ .lintstagedrc* lint-staged.config.* .simple-git-hooks.* simple-git-hooks.* captainhook.json .cargo-husky/"), nil},
	{"hook", "changes the Git hooks that a package sets up", named("package.json"), jsonChanges("husky", "simple-git-hooks", "lint-staged", "gitHooks", "pre-commit")},
	{"git-config", "your Git configuration includes or runs this file", nil, isConfigured},
	{"git-config", "makes its folder look like a Git repository, whose settings git would obey there", named("HEAD"), gains(`^(?:ref:|[0-9a-f]{40})`)},
	{"ci", "a CI workflow: it runs with your project's secrets once pushed", named(
		".github/workflows/ .github/actions/ action.y*ml .gitlab-ci.y*ml .gitlab/ci/ .circleci/ .buildkite/ .ci/ .forgejo/workflows/ .gitea/workflows/ " +
			".woodpecker* .woodpecker/ .drone.yml .travis.yml .cirrus.yml Jenkinsfile* azure-pipelines*.y*ml bitbucket-pipelines.yml *appveyor.yml cloudbuild.y*ml"), nil},
	{"editor", "editor settings or tasks: they can run commands when you open the project", named(
		".vscode/ *.code-workspace .idea/ .run/ .zed/ .helix/ .devcontainer/ .devcontainer.json .dir-locals*.el .exrc .nvim.lua .nvimrc .lvimrc .vimrc .lazy.lua *.sublime-project"), nil},
	{"direnv", "your shell may run it when you enter the folder", named(".envrc .envrc.* .direnv/ mise.toml .mise.toml *mise.*.toml .mise/ mise/config.toml .autoenv* shell.nix flake.nix devenv.nix"), nil},
	{"agent", "settings or instructions that a coding agent on your machine will follow", named(
		"CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md GEMINI.md .claude/ .codex/ .agents/ .gemini/ .cursor/ .cursorrules .windsurf/ .windsurfrules " +
			".clinerules .clinerules/ .mcp.json .aider.conf.yml opencode.json* .opencode/ copilot-instructions.md .github/instructions/"), nil},
	{"agent", "sets up this project's sandboxes", named("agentbox/setup.sh agentbox/hosts"), nil},
	{"install", installReason, named("setup.py build.rs binding.gyp extconf.rb .pnpmfile.*js .yarn/plugins/ .yarn/releases/ *.pth sitecustomize.py install.sh gradlew mvnw gradle-wrapper.* .mvn/"), nil},
	{"install", installReason, named("package.json"), jsonChanges("scripts.preinstall", "scripts.install", "scripts.postinstall",
		"scripts.preprepare", "scripts.prepare", "scripts.postprepare", "scripts.prepublish", "scripts.prepack", "scripts.postpack", "scripts.dependencies")},
	{"install", installReason, named("composer.json"), jsonChanges("scripts", "config.allow-plugins")},
	{"install", installReason, named("pyproject.toml Cargo.toml"), gains(`(?m)^\s*(?:build-backend|backend-path|build)\s*=.*`)},
	{"source", sourceReason, named(".npmrc .yarnrc .yarnrc.yml bunfig.toml pip.conf pip.ini uv.toml .cargo/config .cargo/config.toml nuget.config .bundle/config .condarc .lfsconfig"), nil},
	{"source", sourceReason, named("package.json"), gainsPackageSource},
	{"source", sourceReason, named("composer.json"), jsonChanges("repositories")},
	{"source", sourceReason, named("go.mod go.work"), gains(`.*=>.*`)},
	{"source", sourceReason, named("requirements*.txt requirements/*.txt constraints*.txt"), gains(`(?m)^\s*(?:-[ief]|--(?:extra-index|index|find|trusted|editable)|[^#\s][^#\n]*://).*`)},
	{"source", sourceReason, named("pyproject.toml Pipfile Cargo.toml"), gains(`(?m)(?:\b(?:git|url|index-url|registry|path)\s*=|@\s*[a-z+]+://|^\s*\[patch).*`)},
	{"source", sourceReason, named("Gemfile"), gains(`(?m)(?:^\s*(?:source|git)\b|\b(?:git|github|path|source)(?::|\s*=>)).*`)},
	{"source", sourceReason, named("pom.xml *.gradle *.gradle.kts"), gains(`(?s:<(?:pluginR|r)epository>.*?</url>)|\bmaven\s*[({][^})]*`)},
	{"source", sourceReason, named("package-lock.json npm-shrinkwrap.json"), gainsResolvedOrigin},
	{"source", sourceReason, named("yarn.lock pnpm-lock.yaml bun.lock Cargo.lock poetry.lock uv.lock Pipfile.lock Gemfile.lock"), gainsOrigin},
	{"submodule", "changes where submodules are fetched from", named(".gitmodules"), nil},
	{"submodule", "points a submodule at code that this diff cannot show", nil, func(s *subject) bool { return s.New.Mode == Submodule }},
	{"attributes", "Git attributes: they choose filters, and can hide changes from git diff", named(".gitattributes"), nil},
	{"ignore", "stops ignoring files, so your next git add may commit them", named(".gitignore"), ignoresLess},
	{"executable", "a new executable", nil, func(s *subject) bool { return s.New.Mode == Executable && s.Old.Mode != Executable }},
	linkRule,
	{"secret", "looks like a secret", nil, isSecret},
	{"binary", "text that Git takes for binary, so git diff would hide it", nil, func(s *subject) bool { return s.disguised }},
	{"binary", "binary or too large: the patch does not show its content", nil, isUnreadable},
}

func (r rule) matches(s *subject) bool {
	return (r.paths == nil || slices.ContainsFunc(s.names, r.paths.MatchString)) && (r.test == nil || r.test(s))
}

// named matches globs against the end of a path, in any letter case. One that
// ends in a slash matches a folder's contents, and a link in the folder's place.
func named(globs string) *regexp.Regexp {
	var patterns []string
	for glob := range strings.FieldsSeq(globs) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(path.Clean(glob)), `\*`, `[^/]*`)
		if strings.HasSuffix(glob, "/") {
			pattern += `(?:/.*)?`
		}
		patterns = append(patterns, pattern)
	}
	return regexp.MustCompile(`(?is)(?:^|/)(?:` + strings.Join(patterns, "|") + `)$`)
}
