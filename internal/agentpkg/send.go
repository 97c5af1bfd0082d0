package agentpkg

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"

	"agentbox/internal/driver"
	"agentbox/internal/filecopy"
)

// replace unpacks beside the old release, which stays until the new one is whole.
const replace = `umask 022; dir=$1 program=$2 link=$3
rm -rf "$dir.new" "$dir.old"; mkdir -p "$dir.new"
tar --extract --touch --no-same-owner --directory="$dir.new"
test -x "$dir.new/$program"
[ ! -e "$dir" ] || mv "$dir" "$dir.old"
mv "$dir.new" "$dir"; ln -sfn "$dir/$program" "$link"
rm -rf "$dir.old"; sync -f "$dir"`

// Send fetches the agent, and installs it in a running guest in place of any other release.
func (p Package) Send(ctx context.Context, cache string, guest driver.Guest) error {
	archive, err := p.Fetch(ctx, cache)
	if err != nil {
		return err
	}
	err = filecopy.Stream(func(w io.Writer) error {
		out := tar.NewWriter(w)
		if err := p.eachFile(ctx, archive, func(name string, info fs.FileInfo, content io.Reader) error {
			header := &tar.Header{Name: name, Mode: int64(publicMode(info)), Size: info.Size()}
			if err := out.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(out, content)
			return err
		}); err != nil {
			return err
		}
		return out.Close()
	}, func(r io.Reader) error {
		return guest.Run(ctx, driver.Command{Args: []string{"sh", "-ec", replace, "sh", p.Dir(), p.program, path.Join("/", binDir, p.Command)}, Root: true, Stdin: r})
	})
	if err != nil {
		return fmt.Errorf("install %s %s: %w", p.Command, p.Version, err)
	}
	return nil
}
