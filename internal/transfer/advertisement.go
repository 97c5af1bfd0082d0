// Package transfer moves commits between the host's repository and a guest
// that is assumed to be hostile. It speaks version 0 of Git's protocol only:
// version 2 serves any object to whoever knows its id.
package transfer

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"agentbox/internal/safetext"
)

// Ref is a full ref name and the object that it points at.
type Ref struct{ Name, ID string }

// advertisement is what upload-pack says before it takes a request.
type advertisement struct {
	refs         []Ref
	shallow      []string
	capabilities []string
	zeroID       string
}

var objectID = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)

// readAdvertisement keeps the refs that keep returns a name for.
func readAdvertisement(r io.Reader, keep func(name string) (string, bool)) (advertisement, error) {
	var offer advertisement
	lines := pktline.NewScanner(r)
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return offer, nil
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		id, name, _ := strings.Cut(line, " ")
		if id == "shallow" && objectID.MatchString(name) {
			offer.shallow = append(offer.shallow, name)
			continue
		}
		if !objectID.MatchString(id) {
			return offer, fmt.Errorf("%.80q is not a ref", line)
		}
		if offer.zeroID == "" {
			offer.zeroID = strings.Repeat("0", len(id))
			offer.capabilities = safeCapabilities(strings.Fields(capabilities))
		}
		if name, ok := keep(name); ok {
			offer.refs = append(offer.refs, Ref{Name: name, ID: id})
		}
	}
	return offer, scanFailure(lines)
}

// scanFailure explains a scanner that stopped early. Its error can quote the peer.
func scanFailure(lines *pktline.Scanner) error {
	return fmt.Errorf("%.300s", safetext.Line(cmp.Or(lines.Err(), io.ErrUnexpectedEOF).Error()))
}

// safeCapabilities leaves out, among others, thin-pack: a delta against an
// object that the peer merely names would reveal or copy that object's content.
func safeCapabilities(capabilities []string) []string {
	return slices.DeleteFunc(capabilities, func(capability string) bool {
		switch capability {
		case "multi_ack", "multi_ack_detailed", "side-band-64k", "ofs-delta", "shallow", "no-progress",
			"include-tag", "object-format=sha1", "object-format=sha256":
			return false
		}
		return true
	})
}

// showHead names the branch that is checked out, if it is among the refs.
func (a *advertisement) showHead(branch string) {
	if i := slices.IndexFunc(a.refs, func(ref Ref) bool { return ref.Name == branch }); i >= 0 {
		a.refs = slices.Insert(a.refs, 0, Ref{Name: "HEAD", ID: a.refs[i].ID})
		a.capabilities = append(a.capabilities, "symref=HEAD:"+branch)
	}
}

func (a advertisement) writeTo(w io.Writer) error {
	refs := a.refs
	if len(refs) == 0 && a.zeroID != "" {
		refs = []Ref{{Name: "capabilities^{}", ID: a.zeroID}}
	}
	var lines []string
	suffix := "\x00" + strings.Join(a.capabilities, " ") + "\n"
	for _, ref := range refs {
		lines = append(lines, ref.ID+" "+ref.Name+suffix)
		suffix = "\n"
	}
	for _, id := range a.shallow {
		lines = append(lines, "shallow "+id+"\n")
	}
	buffered := bufio.NewWriter(w)
	return errors.Join(pktline.NewEncoder(buffered).EncodeString(append(lines, pktline.FlushString)...), buffered.Flush())
}

// cappedReader fails, rather than ends, when more than its limit is read.
type cappedReader struct {
	r        io.Reader
	left     int64
	exceeded error
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.left -= int64(n); c.left < 0 {
		return 0, c.exceeded
	}
	return n, err
}
