package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"agentbox/internal/git"
)

const (
	defaultMaxBytes       = 2 << 30
	defaultTimeout        = 15 * time.Minute
	maxAdvertisementBytes = 32 << 20
	maxRefs               = 10_000
	maxRefNameBytes       = 1000
)

// ErrTooLarge is matched by the error of a fetch that passed FetchOptions.MaxBytes.
var ErrTooLarge = errors.New("the sandbox sent more than a fetch may take")

// FetchOptions describes one fetch from a sandbox.
type FetchOptions struct {
	Repo    string // the host repository's folder
	Sandbox string
	// UploadPack runs `git upload-pack` on the guest's clone until it or ctx ends.
	UploadPack func(ctx context.Context, stdin io.Reader, stdout io.Writer) error
	MaxBytes   int64         // 2 GiB if zero
	Timeout    time.Duration // 15 minutes if zero
	// SavedOnly leaves refs/remotes/ to the `git fetch` on whose behalf this runs.
	SavedOnly bool
	// RescueStamp, if set, fetches the guest's rescue refs instead of its
	// branches, into RescuePrefix + "<sandbox>/<stamp>/".
	RescueStamp string
}

// Fetch saves the sandbox's branches on the host and returns the refs under
// SavedPrefix, or the rescue refs. Objects wait in quarantine until all are
// checked, so a refused fetch leaves nothing behind. The names returned are
// valid refs, but the guest chose them: escape them to print them.
func Fetch(ctx context.Context, options FetchOptions) ([]Ref, error) {
	timeout := cmp.Or(options.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no end after %s: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	refs, err := fetch(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("fetch from %s: %w", options.Sandbox, cmp.Or(context.Cause(ctx), err))
	}
	return refs, nil
}

func fetch(ctx context.Context, options FetchOptions) ([]Ref, error) {
	if err := errors.Join(checkName(options.Sandbox), checkName(cmp.Or(options.RescueStamp, "none"))); err != nil {
		return nil, err
	}
	source, targets := branches, []string{SavedPrefix(options.Sandbox)}
	if options.RescueStamp != "" {
		source, targets = RescuePrefix, []string{RescuePrefix + options.Sandbox + "/" + options.RescueStamp + "/"}
	} else if !options.SavedOnly {
		targets = append(targets, trackingPrefix(options.Sandbox))
	}
	repo := git.Repo{Dir: options.Repo}
	objects, err := newQuarantine(ctx, repo)
	if err != nil {
		return nil, err
	}
	defer objects.discard()

	offered, err := download(ctx, objects, options, source)
	if err != nil {
		return nil, err
	}
	if err := objects.admit(ctx, offered); err != nil {
		return nil, err
	}
	var saved []Ref
	for _, target := range targets {
		for _, ref := range offered {
			saved = append(saved, Ref{Name: target + strings.TrimPrefix(ref.Name, source), ID: ref.ID})
		}
	}
	return saved[:len(offered)], replaceRefs(ctx, repo, saved, targets...)
}

// download brings the objects of the guest's refs under source into quarantine.
func download(ctx context.Context, objects quarantine, options FetchOptions, source string) ([]Ref, error) {
	cmd, err := objects.fetchCommand(ctx, options.Sandbox, source)
	if err != nil {
		return nil, err
	}
	gitIn, toGit, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(gitIn, toGit)
	fromGit, gitOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(fromGit, gitOut)
	cmd.ExtraFiles = []*os.File{gitIn, gitOut}

	guestCtx, stopGuest := context.WithCancel(ctx)
	defer stopGuest()
	fromGuest, guestOut := io.Pipe()
	context.AfterFunc(guestCtx, func() { guestOut.CloseWithError(guestCtx.Err()) })
	guestIn, toGuest := io.Pipe()
	defer guestIn.Close()
	go func() { toGuest.CloseWithError(copyRequest(toGuest, fromGit)) }()
	guestEnded := make(chan error, 1)
	go func() {
		err := options.UploadPack(guestCtx, guestIn, guestOut)
		guestEnded <- err
		_ = guestOut.Close()
	}()
	// blame prefers the guest's own account of a stream that broke off.
	blame := func(err error) error {
		select {
		case failure := <-guestEnded:
			return cmp.Or(failure, err)
		default:
			return err
		}
	}

	offer, err := readGuestRefs(fromGuest, source)
	if err != nil {
		return nil, blame(err)
	}
	limit := cmp.Or(options.MaxBytes, defaultMaxBytes)
	tooLarge := make(chan error, 1)
	go func() {
		defer closeAll(toGit)
		if offer.writeTo(toGit) != nil {
			return
		}
		exceeded := fmt.Errorf("%w (%s)\ntake the large files out of its commits, then try again", ErrTooLarge, units.BytesSize(float64(limit)))
		if _, err := io.Copy(toGit, &cappedReader{r: fromGuest, left: limit, exceeded: exceeded}); errors.Is(err, ErrTooLarge) {
			tooLarge <- err
		}
	}()
	if err := git.Run(cmd); err != nil {
		select {
		case err = <-tooLarge:
			return nil, err
		default:
			return nil, blame(err)
		}
	}
	return offer.refs, nil
}

func readGuestRefs(guest io.Reader, source string) (advertisement, error) {
	capped := &cappedReader{r: guest, left: maxAdvertisementBytes, exceeded: errors.New("the list is too long")}
	offer, err := readAdvertisement(capped, func(name string) (string, bool) {
		return name, strings.HasPrefix(name, source) && !strings.HasSuffix(name, "^{}")
	})
	if err != nil {
		return offer, fmt.Errorf("read its refs: %w", err)
	}
	if len(offer.refs) > maxRefs {
		return offer, fmt.Errorf("it has %d refs under %s, and a fetch takes at most %d", len(offer.refs), source, maxRefs)
	}
	names := make(map[string]bool, len(offer.refs))
	for _, ref := range offer.refs {
		if len(ref.Name) > maxRefNameBytes || malformedRef.MatchString(ref.Name) || names[ref.Name] {
			return offer, fmt.Errorf("it offers a malformed or repeated ref, %.80q", ref.Name)
		}
		names[ref.Name] = true
	}
	nested := slices.IndexFunc(offer.refs, func(ref Ref) bool {
		for parent := path.Dir(ref.Name); parent != "."; parent = path.Dir(parent) {
			if names[parent] {
				return true
			}
		}
		return false
	})
	if nested >= 0 {
		return offer, fmt.Errorf("it offers a ref inside another ref, %.80q", offer.refs[nested].Name)
	}
	return offer, nil
}
