package hostmcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gopkg.in/natefinch/lumberjack.v2"
)

const callLogMiB = 10

// logCalls records each tool call while the workspace file asks for that.
func (s *Server) logCalls(next sdk.MethodHandler) sdk.MethodHandler {
	log := slog.New(slog.NewJSONHandler(&lumberjack.Logger{Filename: filepath.Join(s.manager.Dirs.State, "mcp", "calls.log"), MaxSize: callLogMiB, MaxBackups: 1}, nil))
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		call, isCall := request.GetParams().(*sdk.CallToolParamsRaw)
		if file, _ := s.store.Read(); isCall && file.Debug {
			answered, _ := json.Marshal(result)
			log.Info(call.Name, "arguments", fmt.Sprintf("%.20000s", call.Arguments), "result", fmt.Sprintf("%.20000s", answered), "error", err)
		}
		return result, err
	}
}
