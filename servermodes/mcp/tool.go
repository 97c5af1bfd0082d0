package mcp

import (
	"encoding/json"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/servermodes"
)

// output is a tool's structured content.
type output struct {
	Result string `json:"result"`
}

// promptOutput adds what a run on a branch did.
type promptOutput struct {
	Result  string               `json:"result"`
	Changes *servermodes.Changes `json:"changes,omitempty"`
}

func textResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// jsonText is for values that always encode.
func jsonText(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}
