package mcp

import (
	"os"
	"path/filepath"
	"testing"

	"agentbox/internal/assert"
)

func TestFileTools(t *testing.T) {
	f := newFixture(t, Config{})
	c := f.connect(nil)
	assert.Equal(t, "empty root", c.text("list_files", nil), `{"path":"/","entries":[]}`)
	assert.NoError(t, os.WriteFile(filepath.Join(f.engine.Root(), "binary"), []byte("a\xffb"), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(f.engine.Root(), "huge"), make([]byte, maxFileBytes+1), 0o600))
	for _, step := range []struct {
		tool      string
		arguments args
		want      string
	}{
		{"write_file", args{"path": "src/a&b", "content": "héllo\r\n"}, `{"status":"ok","path":"src/a&b","size":7}`},
		{"write_file", args{"path": "src/sub/empty", "content": ""}, `{"status":"ok","path":"src/sub/empty","size":0}`},
		{"write_file", args{"path": "src", "content": ""}, `{"error":"path is a directory"}`},
		{"read_file", args{"path": "/src/../src/a&b"}, "héllo\r\n"},
		{"read_file", args{"path": "src/sub/empty"}, ""},
		{"read_file", args{"path": "binary"}, "a\uFFFDb"},
		{"read_file", args{"path": "huge"}, "error: " + errTooLarge.Error()},
		{"list_files", args{"path": "src"}, `{"path":"src","entries":[{"name":"a&b","type":"file"},{"name":"sub","type":"dir"}]}`},
		{"list_files", args{"path": "binary"}, `{"error":"not a directory"}`},
		{"list_files", args{"path": "none"}, `{"error":"not found: none"}`},
		{"delete_file", args{"path": "src"}, `{"error":"cannot delete directories"}`},
		{"delete_file", args{"path": "src/a&b"}, `{"status":"ok","path":"src/a&b"}`},
		{"delete_file", args{"path": "src/a&b"}, `{"error":"not found: src/a&b"}`},
		{"read_file", args{"path": "src/a&b"}, "error: not found: src/a&b"},
	} {
		assert.Equal(t, step.tool, c.text(step.tool, step.arguments), step.want)
	}
	c.fails("write_file", args{"path": "binary"}, "content")
	assert.Equal(t, "after a write without content", c.text("read_file", args{"path": "binary"}), "a\uFFFDb")
	assert.Equal(t, "too large", f.handler.writeFile(fileInput{Path: "new", Content: string(make([]byte, maxFileBytes+1))}), errorJSON("", errTooLarge))
}

func TestFileToolsStayUnderTheRoot(t *testing.T) {
	f, sibling := newFixture(t, Config{}), t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(sibling, "x"), []byte("private"), 0o600))
	assert.NoError(t, os.Symlink(sibling, filepath.Join(f.engine.Root(), "out")))
	c := f.connect(nil)
	for _, path := range []string{"out/x", "../" + filepath.Base(sibling) + "/x"} {
		message := "path escapes workspace root: '" + path + "'"
		assert.Equal(t, "read_file", c.text("read_file", args{"path": path}), "error: "+message)
		for _, tool := range []string{"list_files", "write_file", "delete_file"} {
			assert.Equal(t, tool, c.text(tool, args{"path": path, "content": "changed"}), `{"error":"`+message+`"}`)
		}
	}
	data, err := os.ReadFile(filepath.Join(sibling, "x"))
	assert.NoError(t, err)
	assert.Equal(t, "the sibling's file", string(data), "private")
}
