package openai

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentbox/servermodes/internal/files"
)

const (
	// maxImageBytes bounds a request's images together.
	maxImageBytes = 50 << 20
	maxImages     = 100
	uploadsFolder = "_oai_uploads"
	uploadLife    = 24 * time.Hour
)

var errImageTooLarge = fmt.Errorf("a request's images may hold %d MiB together", maxImageBytes>>20)

// uploads are one request's images, and their folder under the root.
type uploads struct {
	root, folder string
	images       [][]byte
	paths        []string
	size         int
}

func newUploads(root, id string) *uploads {
	return &uploads{root: root, folder: filepath.Join(uploadsFolder, id)}
}

// collect loads the images, and leaves in place of each a text with the path that it will have.
func (u *uploads) collect(ctx context.Context, messages []message, fetcher *fetcher) error {
	for i, message := range messages {
		for j, image := range message.Content {
			if image.Type != imagePart {
				continue
			}
			path, err := u.add(ctx, image.ImageURL.URL, fetcher)
			if err != nil {
				return failure(http.StatusBadRequest, "invalid_image", "messages[%d].content[%d]: cannot use the image: %v", i, j, err)
			}
			message.Content[j] = part{Type: textPart, Text: fmt.Sprintf("[See image: %s]", filepath.Join(u.root, path))}
		}
	}
	return nil
}

func (u *uploads) add(ctx context.Context, address string, fetcher *fetcher) (path string, err error) {
	if len(u.images) == maxImages {
		return "", fmt.Errorf("a request may hold %d images", maxImages)
	}
	var data []byte
	address = strings.TrimSpace(address)
	switch scheme, rest, _ := strings.Cut(address, ":"); strings.ToLower(scheme) {
	case "data":
		data, err = decodeDataURL(rest)
	case "http", "https":
		data, err = fetcher.fetch(ctx, address)
	default:
		err = errors.New("its url must be a data:, http: or https: one")
	}
	if err != nil {
		return "", err
	}
	if u.size += len(data); u.size > maxImageBytes {
		return "", errImageTooLarge
	}
	switch kind := strings.TrimPrefix(http.DetectContentType(data), "image/"); kind {
	case "png", "jpeg", "gif", "webp":
		path = filepath.Join(u.folder, "upload_"+randomHex(12)+"."+kind)
	default:
		return "", errors.New("it is not a PNG, JPEG, GIF or WebP file")
	}
	u.images, u.paths = append(u.images, data), append(u.paths, path)
	return path, nil
}

// decodeDataURL also takes base64 that is wrapped, unpadded or in the URL alphabet.
func decodeDataURL(afterScheme string) ([]byte, error) {
	kind, payload, _ := strings.Cut(afterScheme, ",")
	payload, err := url.PathUnescape(payload)
	if err != nil || !strings.HasSuffix(strings.ToLower(kind), ";base64") {
		return []byte(payload), err
	}
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("=", "", " ", "", "-", "+", "_", "/").Replace(payload))
}

// save writes the images where the agent's tools can reach them and Git does not look.
func (u *uploads) save() error {
	if len(u.images) == 0 {
		return nil
	}
	u.removeExpired()
	root := files.Root{Dir: u.root}
	_, err := root.Write(filepath.Join(uploadsFolder, ".gitignore"), strings.NewReader("*\n"))
	for i := 0; i < len(u.images) && err == nil; i++ {
		_, err = root.Write(u.paths[i], bytes.NewReader(u.images[i]))
	}
	if err != nil {
		u.discard()
		return fmt.Errorf("save the images in %s: %w", uploadsFolder, err)
	}
	return nil
}

// discard removes the images of a request that no agent has seen. What it
// cannot remove expires like any other upload.
func (u *uploads) discard() {
	if root, err := os.OpenRoot(u.root); err == nil {
		defer root.Close()
		_ = root.RemoveAll(u.folder)
	}
}

// removeExpired leaves what it cannot remove for the next request.
func (u *uploads) removeExpired() {
	root, err := os.OpenRoot(u.root)
	if err != nil {
		return
	}
	defer root.Close()
	folders, _ := fs.Glob(root.FS(), uploadsFolder+"/"+idPrefix+"*")
	for _, folder := range folders {
		if info, err := root.Lstat(folder); err == nil && time.Since(info.ModTime()) > uploadLife {
			_ = root.RemoveAll(folder)
		}
	}
}
