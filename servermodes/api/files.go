package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"syscall"

	"agentbox/servermodes/internal/files"
)

const maxUploadBytes = 4 << 30

var errUploadTooLarge = refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the file is larger than %d GiB", maxUploadBytes>>30)}

type fileEntry struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size *int64 `json:"size,omitempty"`
}

type fileChange struct {
	Status string `json:"status"`
	Path   string `json:"path"`
	Size   *int64 `json:"size,omitempty"`
}

func (h *Handler) getFile(w http.ResponseWriter, r *http.Request, path string) error {
	file, err := h.files.Open(path)
	if errors.Is(err, files.ErrIsDir) {
		return h.listFiles(w, path)
	}
	if err != nil {
		return lookupError(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	// The agent wrote the file, so a browser must not run it in the server's origin.
	w.Header().Set("Content-Security-Policy", "sandbox")
	http.ServeContent(w, r, info.Name(), info.ModTime(), file)
	return nil
}

func (h *Handler) listFiles(w http.ResponseWriter, path string) error {
	found, err := h.files.List(path)
	if err != nil {
		return lookupError(path, err)
	}
	entries := make([]fileEntry, len(found))
	for i, entry := range found {
		entries[i] = fileEntry{Name: entry.Name, Type: "dir"}
		if !entry.IsDir {
			entries[i].Type, entries[i].Size = "file", &entry.Size
		}
	}
	return reply(w, http.StatusOK, struct {
		Path    string      `json:"path"`
		Entries []fileEntry `json:"entries"`
	}{cmp.Or(path, "/"), entries})
}

func (h *Handler) putFile(w http.ResponseWriter, r *http.Request, path string) error {
	if r.ContentLength > maxUploadBytes {
		return errUploadTooLarge
	}
	size, err := h.files.Write(path, http.MaxBytesReader(w, r.Body, maxUploadBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errUploadTooLarge
	}
	if err != nil {
		return fileError(path, err)
	}
	return reply(w, http.StatusOK, fileChange{Status: "ok", Path: path, Size: &size})
}

func (h *Handler) deleteFile(w http.ResponseWriter, _ *http.Request, path string) error {
	err := h.files.Remove(path)
	if errors.Is(err, files.ErrIsDir) {
		return refusal{http.StatusBadRequest, "cannot delete directories"}
	}
	if err != nil {
		return lookupError(path, err)
	}
	return reply(w, http.StatusOK, fileChange{Status: "ok", Path: path})
}

// lookupError is for a path that should exist. Nothing does beneath a file.
func lookupError(path string, err error) error {
	if errors.Is(err, files.ErrNotDir) {
		err = fs.ErrNotExist
	}
	return fileError(path, err)
}

func fileError(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refusal{http.StatusNotFound, "not found: " + path}
	case errors.Is(err, fs.ErrPermission):
		return refusal{http.StatusForbidden, "permission denied: " + path}
	case errors.Is(err, syscall.ENOSPC):
		return refusal{http.StatusInsufficientStorage, "the disk is full"}
	}
	for _, known := range []error{files.ErrEscapes, files.ErrPathRequired, files.ErrIsDir, files.ErrNotDir, files.ErrNotRegular, files.ErrInvalid, io.ErrUnexpectedEOF} {
		if errors.Is(err, known) {
			return refusal{http.StatusBadRequest, known.Error()}
		}
	}
	return err
}
