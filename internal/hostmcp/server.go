// Package hostmcp is the host's MCP server: it lets any assistant run commands
// and write files in a project's sandbox. No tool can change the host.
package hostmcp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/internal/exchanges"
	"agentbox/internal/hostmcp/workspace"
	"agentbox/internal/safetext"
	"agentbox/internal/sandbox"
	"agentbox/internal/version"
)

const (
	// DefaultCommandTimeout is how long one command may take.
	DefaultCommandTimeout = 10 * time.Minute
	// heartbeat keeps a client that asked for progress from timing out.
	heartbeat = 5 * time.Second
)

// Server holds the open workspaces of all its clients.
type Server struct {
	manager        *sandbox.Manager
	store          workspace.Store
	commandTimeout time.Duration
	sdk            *sdk.Server
	exchanges      exchanges.Table
	// life ends when the server does.
	life context.Context
	end  context.CancelFunc
	// working counts what Close must wait for.
	working sync.WaitGroup

	// opening keeps a token from being handed out while its sandbox is still being set up.
	opening sync.Mutex

	mu     sync.Mutex
	tokens map[string]*opened
	copies int
}

// New returns a server that lasts until Close. It first clears up after any that crashed.
func New(ctx context.Context, manager *sandbox.Manager, commandTimeout time.Duration) *Server {
	s := &Server{manager: manager, store: workspace.Store{Dirs: manager.Dirs}, commandTimeout: commandTimeout, tokens: map[string]*opened{}}
	s.life, s.end = context.WithCancel(ctx)
	s.sdk = sdk.NewServer(&sdk.Implementation{Name: "codebox", Title: "agentbox", Version: version.Release}, &sdk.ServerOptions{
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
		Instructions: "Each workspace is a microVM with its own clone of a Git project. Commit your work there: the user reviews and merges commits, and sees nothing else.",
	})
	s.sdk.AddReceivingMiddleware(s.logCalls)
	s.addTools()
	s.working.Go(func() { s.warn(manager.SweepThrowaways(s.life)) })
	return s
}

// ServeStreams answers one client until its input ends.
func (s *Server) ServeStreams(in io.ReadCloser, out io.WriteCloser) error {
	if err := s.sdk.Run(s.life, &sdk.IOTransport{Reader: in, Writer: out}); s.life.Err() == nil {
		return err
	}
	return nil
}

// Close ends every command, and removes every copy.
func (s *Server) Close() {
	s.mu.Lock()
	s.end()
	for token := range s.tokens {
		entry := s.take(token)
		s.working.Go(func() { s.logRelease(entry) })
	}
	s.mu.Unlock()
	s.working.Wait()
}

func (s *Server) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(s.manager.Notes, safetext.Block(fmt.Sprintf(format, args...)))
}

func (s *Server) warn(err error) {
	if err != nil {
		s.notef("warning: %v", err)
	}
}

// answer is a tool's one block of text.
type answer struct {
	text   string
	failed bool
}

func failure(format string, args ...any) answer { return answer{fmt.Sprintf(format, args...), true} }

// tool adds one whose call ends with its client's request, and with the server.
func tool[In any](s *Server, name, description string, readOnly bool, do func(context.Context, In) answer) {
	definition := &sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly}}
	sdk.AddTool(s.sdk, definition, func(ctx context.Context, call *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		if err := s.begin(); err != nil {
			return nil, nil, err
		}
		defer s.working.Done()
		ctx, cancel := context.WithCancel(ctx)
		if call.Extra != nil && call.Extra.Header != nil {
			defer cancel()
			ctx, cancel = s.exchanges.Bind(ctx, call.Extra.Header)
		}
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		go beat(ctx, call)
		result := do(ctx, in)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.ToValidUTF8(result.text, "\uFFFD")}}, IsError: result.failed}, nil, nil
	})
}

// begin counts some work, unless the server is closing.
func (s *Server) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() == nil {
		s.working.Add(1)
	}
	return s.life.Err()
}

func beat(ctx context.Context, call *sdk.CallToolRequest) {
	token := call.Params.GetProgressToken()
	for step := 1.0; token != nil; step++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeat):
			// A client that has gone ends the call by another way.
			_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: step, Message: "working"})
		}
	}
}

func (s *Server) addTools() {
	tool(s, "list_workspaces", "List the names of the workspaces that can be opened.", true, s.listWorkspaces)
	tool(s, "open_workspace", "Open a workspace, starting its VM, and get the token that the other tools take.", false, s.openWorkspace)
	tool(s, "close_workspace", "Give up a token. A copy's VM is removed, and only its commits are kept.", false, s.closeWorkspace)
	tool(s, "execute_command", "Run a shell command in a workspace, with no input.", false, s.executeCommand)
	tool(s, "execute_batch_commands", "Run shell commands in a workspace in order, each in a shell of its own.", false, s.executeBatch)
	tool(s, "write_file", "Write or append to a file in a workspace, making its folders.", false, s.writeFile)
	tool(s, "write_batch_files", "Write or append to several files in a workspace.", false, s.writeBatch)
	tool(s, "read_file", "Read a text file in a workspace.", true, s.readFile)
	tool(s, "show_changes", "Show the commits in a workspace that the user has not merged, and name its uncommitted files.", true, s.showChanges)
}

func (s *Server) listWorkspaces(context.Context, struct{}) answer {
	file, err := s.store.Read()
	if err != nil {
		return failure("Error: %v", err)
	}
	var names []string
	for _, w := range file.Workspaces {
		names = append(names, w.Name)
	}
	return answer{text: cmp.Or(strings.Join(names, "\n"), "No workspaces are registered. The user can add one with: agentbox workspace add")}
}
