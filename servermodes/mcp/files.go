package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentbox/servermodes/internal/files"
)

const (
	listSchema = `{"type": "object", "properties": {
		"path": {"type": "string", "default": "", "description": "A folder under the workspace root. Empty is the root."}}}`
	pathSchema = `{"type": "object", "required": ["path"], "properties": {
		"path": {"type": "string", "description": "A file under the workspace root."}}}`
	writeSchema = `{"type": "object", "required": ["path", "content"], "properties": {
		"path": {"type": "string", "description": "A file under the workspace root."},
		"content": {"type": "string", "description": "The file's whole text."}}}`
)

var errTooLarge = fmt.Errorf("the file is larger than %d MiB; use the REST API's /files", maxFileBytes>>20)

type fileInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// addFileTools adds tools whose failures are ordinary results, as claudebox's are.
func (h *handler) addFileTools(server *sdk.Server) {
	add := func(name, description, schema string, readOnly bool, do func(fileInput) string) {
		sdk.AddTool(server, &sdk.Tool{
			Name: name, Description: description, InputSchema: json.RawMessage(schema),
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly, OpenWorldHint: new(false)},
		}, func(_ context.Context, _ *sdk.CallToolRequest, in fileInput) (*sdk.CallToolResult, output, error) {
			text := do(in)
			return textResult(text), output{text}, nil
		})
	}
	add("list_files", "List a folder's files and folders.", listSchema, true, h.listFiles)
	add("read_file", "Return a file's text.", pathSchema, true, h.readFile)
	add("write_file", "Create or replace a text file, and any folders above it.", writeSchema, false, h.writeFile)
	add("delete_file", "Delete a file. This cannot be undone.", pathSchema, false, h.deleteFile)
}

func (h *handler) listFiles(in fileInput) string {
	found, err := h.root.List(in.Path)
	if err != nil {
		return errorJSON(in.Path, err)
	}
	type entry struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
	entries := make([]entry, len(found))
	for i, each := range found {
		entries[i] = entry{each.Name, "file"}
		if each.IsDir {
			entries[i].Type = "dir"
		}
	}
	return jsonText(struct {
		Path    string  `json:"path"`
		Entries []entry `json:"entries"`
	}{cmp.Or(in.Path, "/"), entries})
}

func (h *handler) readFile(in fileInput) string {
	data, err := h.read(in.Path)
	if err != nil {
		return "error: " + describe(in.Path, err)
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}

func (h *handler) read(path string) ([]byte, error) {
	file, err := h.root.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	return data, err
}

type fileStatus struct {
	Status string `json:"status"`
	Path   string `json:"path"`
	// Size counts characters.
	Size *int `json:"size,omitempty"`
}

func (h *handler) writeFile(in fileInput) string {
	if len(in.Content) > maxFileBytes {
		return errorJSON(in.Path, errTooLarge)
	}
	if _, err := h.root.Write(in.Path, strings.NewReader(in.Content)); err != nil {
		return errorJSON(in.Path, err)
	}
	return jsonText(fileStatus{Status: "ok", Path: in.Path, Size: new(utf8.RuneCountInString(in.Content))})
}

func (h *handler) deleteFile(in fileInput) string {
	err := h.root.Remove(in.Path)
	if errors.Is(err, files.ErrIsDir) {
		err = errors.New("cannot delete directories")
	}
	if err != nil {
		return errorJSON(in.Path, err)
	}
	return jsonText(fileStatus{Status: "ok", Path: in.Path})
}

func errorJSON(path string, err error) string {
	return jsonText(map[string]string{"error": describe(path, err)})
}

func describe(path string, err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "not found: " + path
	case errors.Is(err, files.ErrEscapes):
		return fmt.Sprintf("%v: '%s'", files.ErrEscapes, path)
	}
	return err.Error()
}
