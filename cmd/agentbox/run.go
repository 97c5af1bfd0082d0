package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentbox/internal/activity"
	"agentbox/internal/driver"
	"agentbox/internal/jobs"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
	"agentbox/internal/serve"
	"agentbox/servermodes"
)

// runFlags is the command line of `agentbox run`.
type runFlags struct {
	jobs.Run
	path, schema                          string
	detach, update, version, allowSecrets bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [path] [-p PROMPT] [-- AGENT ARGS]",
		Short: "Start the agent, or have it do one prompt",
		Long: `Start the agent in the sandbox's clone, or with -p have it do one prompt. Piped
input is added to the prompt. The last conversation goes on unless you give
--no-continue. The exit status is the agent's, and a receipt goes to standard error.

CLAUDEBOX_ENV_NAME=value gives the run the variable NAME. The words auth, doctor,
mcp and setup-token go to Claude Code with all that follows them.`,
		Example: `  agentbox run
  agentbox run -p "Fix the failing test" --branch fix-test --detach
  git diff | agentbox run -p "Review this" --output-format json
  agentbox run --agent codex -- mcp list`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.complete(cmd, args); err != nil {
				return err
			}
			// claudebox's wrapper starts a server when the variables name a mode.
			if settings, err := serve.Forwarded(os.Environ()).Settings(); err == nil && settings.HasMode() && cmd.Flags().NFlag() == 0 && len(f.Args) == 0 {
				return a.serve(cmd.Context(), f.path, serveFlags{})
			}
			return a.run(cmd.Context(), f, cmd.Flags().Changed("print") || len(f.Args) == 0 && !isTerminal(a.in))
		},
	}
	flags := command.Flags()
	flags.StringVarP(&f.Prompt, "print", "p", "", "do this `PROMPT` and print the answer; - reads it from standard input")
	flags.StringVar(&f.Agent, "agent", "", "claude (the default) or codex")
	branchFlag(command, &f.Branch)
	flags.StringVar(&f.Base, "base", "", "the host's `BRANCH`, or any commit, at which a new branch starts")
	flags.StringVar(&f.Workspace, "workspace", "", "work in this `FOLDER` of the project")
	flags.BoolVarP(&f.detach, "detach", "d", false, "return at once; follow it with agentbox run logs")
	flags.StringVar(&f.Format, "output-format", jobs.Text, "text, json or stream-json")
	flags.StringVar(&f.Model, "model", "", "the model, such as sonnet")
	flags.StringVar(&f.Effort, "effort", "", "low, medium, high, xhigh or max")
	flags.StringVar(&f.SystemPrompt, "system-prompt", "", "replace the agent's system prompt")
	flags.StringVar(&f.AppendSystemPrompt, "append-system-prompt", "", "add to the agent's system prompt")
	flags.StringVar(&f.schema, "json-schema", "", "a JSON Schema that the answer must match")
	flags.StringVar(&f.Resume, "resume", "", "go on with the conversation that has this `ID`")
	flags.BoolVar(&f.NoContinue, "no-continue", false, "start a new conversation")
	flags.DurationVar(&f.Timeout, "timeout", 0, "end the run after this long (default 6h)")
	flags.BoolVar(&f.update, "update", false, "first do agentbox update --agents")
	flags.BoolVarP(&f.version, "version", "v", false, "print the agent's version")
	allowSecretsFlag(command, &f.allowSecrets)
	command.AddCommand(a.runLogsCommand(), a.runStopCommand(), a.clearSessionCommand())
	for _, word := range []string{"auth", "doctor", "mcp", "setup-token"} {
		command.AddCommand(&cobra.Command{Use: word, Hidden: true, DisableFlagParsing: true, RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd.Context(), runFlags{Run: jobs.Run{Args: append([]string{word}, args...)}}, false)
		}})
	}
	return command
}

// complete takes the arguments, and refuses what no agent need be started for.
func (f *runFlags) complete(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, f.Args = args[:dash], args[dash:]
	}
	if f.version {
		f.Args = []string{"--version"}
	}
	f.path = optional(args, 0)
	name, isOption := strings.CutPrefix(f.Prompt, "--")
	switch {
	case isOption && cmd.Flags().Lookup(strings.Split(name, "=")[0]) != nil:
		return usagef("the prompt must come right after -p, not %s", f.Prompt)
	case len(args) > 1 || len(args) == 1 && !isFolder(f.path):
		return usagef("%.80q is no folder; put a prompt in quotes after -p, and the agent's own arguments after --", args[len(args)-1])
	case !slices.Contains([]string{jobs.Text, jobs.JSON, jobs.StreamJSON}, f.Format):
		return usagef("Invalid output format: %.40s; use text, json or stream-json", f.Format)
	case !slices.Contains([]string{"", servermodes.Claude, servermodes.Codex}, f.Agent):
		return usagef("unknown agent %.40q; use claude or codex", f.Agent)
	case f.Base != "" && f.Branch == "":
		return usagef("--base needs --branch")
	case f.Timeout < 0:
		return usagef("--timeout must be above zero")
	case f.schema != "" && !json.Valid([]byte(f.schema)):
		return usagef("--json-schema takes the schema itself, as JSON; for a file write: --json-schema \"$(cat FILE)\"")
	case f.schema != "":
		f.Schema = json.RawMessage(f.schema)
	}
	return nil
}

func (a *app) run(ctx context.Context, f runFlags, oneShot bool) error {
	if !oneShot && (f.detach || f.Format != "" && f.Format != jobs.Text) {
		return usagef("--detach and --output-format need a prompt: -p PROMPT")
	}
	s, err := a.find(ctx, f.path)
	if err == nil && oneShot {
		f.Prompt, err = a.readPrompt(ctx, f.Prompt)
	}
	if err == nil {
		err = s.Regate(ctx, f.allowSecrets)
	}
	if err == nil && f.update {
		err = s.Update(ctx, sandbox.UpdateOptions{Agents: true, AllowSecrets: f.allowSecrets})
	}
	if err != nil {
		return err
	}
	spec := jobs.Spec{Env: serve.Forwarded(os.Environ()), Run: &f.Run}
	if f.detach {
		job, err := s.Detach(ctx, spec)
		if err != nil {
			return err
		}
		a.notef("It is running. Follow it with: agentbox run logs %.40s", safetext.Line(job.ID))
		return a.printf("%.40s", safetext.Line(job.ID))
	}
	began := time.Now()
	receipt, err := a.runAttached(ctx, s, spec, oneShot)
	if err != nil {
		return err
	}
	if oneShot || len(f.Args) == 0 || receipt.CommitCount > 0 {
		a.printReceipt(ctx, s, receipt, began)
	}
	return statusOf(receipt.ExitCode)
}

func (a *app) runAttached(ctx context.Context, s sandbox.Sandbox, spec jobs.Spec, oneShot bool) (jobs.Receipt, error) {
	if oneShot {
		return s.Prompt(ctx, spec, fromGuest(a.out), fromGuest(a.err))
	}
	return s.Talk(ctx, spec, a.onOwnStreams(driver.Command{}))
}

// readPrompt adds what is piped in to what was typed.
func (a *app) readPrompt(ctx context.Context, typed string) (string, error) {
	var piped []byte
	if typed == "-" || !isTerminal(a.in) {
		done := activity.Step(ctx, "Reading standard input, to its end")
		var err error
		piped, err = unlessInterrupted(ctx, func() ([]byte, error) {
			return io.ReadAll(io.LimitReader(transform.NewReader(a.in, unicode.BOMOverride(transform.Nop)), servermodes.MaxPromptBytes+1))
		})
		if done(); err != nil {
			return "", fmt.Errorf("read standard input: %w", err)
		}
	}
	parts := slices.DeleteFunc([]string{typed, string(piped)}, func(part string) bool { return part == "-" || strings.TrimSpace(part) == "" })
	prompt := strings.Join(parts, "\n\n")
	switch {
	case prompt == "":
		return "", usagef("there is no prompt, and no terminal for a conversation; give one with -p PROMPT")
	case len(prompt) > servermodes.MaxPromptBytes:
		return "", fmt.Errorf("the prompt is larger than %d MiB\nCopy the input in with agentbox cp, and name the file", servermodes.MaxPromptBytes>>20)
	case !utf8.ValidString(prompt):
		return "", errors.New("the prompt is not UTF-8 text\nConvert it with iconv, or copy the file in with agentbox cp")
	}
	return prompt, nil
}
