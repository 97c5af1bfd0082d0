package template

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxManifest = 64 << 10
	maxBootFile = 128 << 20
	maxModules  = 64
)

var (
	modulePattern  = regexp.MustCompile(`^[\w-]{1,64}\.ko$`)
	releasePattern = regexp.MustCompile(`^[\w.+~-]{0,64}$`)
	compressed     = regexp.MustCompile(`^(1f8b|fd377a58|28b52ffd|425a68|504b0304)`) // gzip, xz, zstd, bzip2 and zip, in hex
)

// Load stores the template in a file from Export, and points the name that it
// was exported under at it. The file is checked as a stranger's.
func (s Store) Load(ctx context.Context, path string) (loaded Template, name string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return Template{}, "", err
	}
	defer file.Close()
	archive, described, err := openExport(bufio.NewReader(file))
	if err != nil {
		return Template{}, "", fmt.Errorf("load %s: %w", path, err)
	}
	loaded, err = s.receive(ctx, func(dir string) (Template, error) {
		if err := unpack(ctx, archive, dir, described.Template); err != nil {
			return Template{}, err
		}
		digest, err := digestOf(ctx, dir, described.Template.Modules)
		if err != nil {
			return Template{}, err
		}
		if digest != described.Digest {
			return Template{}, damaged("its content does not match its digest")
		}
		return s.publish(dir, described.Name, digest, described.Template)
	})
	if err != nil {
		return Template{}, "", fmt.Errorf("load %s: %w", path, err)
	}
	return loaded, described.Name, nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the file is damaged: %s\ncopy or export it again", fmt.Sprintf(format, args...))
}

func openExport(file *bufio.Reader) (*tar.Reader, manifest, error) {
	start, err := file.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, manifest{}, err
	}
	if compressed.MatchString(fmt.Sprintf("%x", start)) {
		return nil, manifest{}, errors.New("the file is compressed\nunpack it, and load the .tar file")
	}
	archive := tar.NewReader(file)
	if first, err := archive.Next(); err != nil || first.Name != manifestFile || first.Size > maxManifest {
		return nil, manifest{}, errors.New("this is not a template of the qemu backend\nan export of the sbx backend loads with AGENTBOX_BACKEND=sbx")
	}
	var text bytes.Buffer
	var described manifest
	if _, err := text.ReadFrom(archive); err != nil {
		return nil, manifest{}, damaged("%v", err)
	}
	// A newer format need not decode, but its version does.
	err = json.Unmarshal(text.Bytes(), &described)
	if described.Version > exportVersion {
		return nil, manifest{}, fmt.Errorf("the file has format version %d, and this agentbox reads up to %d\ninstall a newer agentbox", described.Version, exportVersion)
	}
	if err != nil {
		return nil, manifest{}, damaged("its description is not readable")
	}
	return archive, described, described.check()
}

func (m manifest) check() error {
	if m.Platform != platform {
		return fmt.Errorf("the template is for %q, not %s\nbuild one here with: agentbox template build", m.Platform, platform)
	}
	if name, err := Normalize(m.Name); err != nil || name != m.Name {
		return damaged("%q is not a canonical name", m.Name)
	}
	t := m.Template
	if t.Capacity <= 0 || t.Capacity > maxCapacity || len(t.Modules) > maxModules {
		return damaged("a disk of %d bytes with %d modules is out of range", t.Capacity, len(t.Modules))
	}
	for _, module := range t.Modules {
		if !modulePattern.MatchString(module) {
			return damaged("%q is not a module's name", module)
		}
	}
	for _, release := range []string{t.Linux, t.Claude, t.Codex} {
		if !releasePattern.MatchString(release) {
			return damaged("%q is not a version", release)
		}
	}
	return nil
}

// unpack writes only the files that the manifest names, whatever the archive calls them.
func unpack(ctx context.Context, archive *tar.Reader, dir string, stored record) error {
	for _, name := range bootFiles(stored.Modules) {
		header, err := archive.Next()
		if err != nil || header.Name != name {
			return damaged("it lacks %s", name)
		}
		content, err := readMember(archive, header, maxBootFile)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	disk, err := os.Create(filepath.Join(dir, diskFile))
	if err != nil {
		return err
	}
	return errors.Join(unpackDisk(ctx, archive, disk, stored.Capacity), disk.Close())
}

func unpackDisk(ctx context.Context, archive *tar.Reader, disk *os.File, capacity int64) error {
	for ctx.Err() == nil {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return disk.Truncate(capacity)
		}
		if err != nil {
			return damaged("%v", err)
		}
		number, isBlock := strings.CutPrefix(header.Name, blockPrefix)
		offset, err := strconv.ParseInt(number, 10, 64)
		if !isBlock || err != nil || offset < 0 || offset > capacity-header.Size {
			return damaged("%.80q is not a block of the disk", header.Name)
		}
		block, err := readMember(archive, header, blockSize)
		if err != nil {
			return err
		}
		if _, err := disk.WriteAt(block, offset); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func readMember(archive *tar.Reader, header *tar.Header, limit int64) ([]byte, error) {
	if header.Typeflag != tar.TypeReg || header.Size > limit {
		return nil, damaged("%.80q is not a plain file of at most %d bytes", header.Name, limit)
	}
	content := make([]byte, header.Size)
	if _, err := io.ReadFull(archive, content); err != nil {
		return nil, damaged("it is cut short")
	}
	return content, nil
}
