package fill

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"slices"
	"strings"

	"agentbox/internal/git"
)

// The guest's two steps.
const (
	StepWants = "wants"
	StepTake  = "take"
)

const (
	// boundaryLength is that of the random boundary that heads the stream.
	boundaryLength = 60
	packPart       = "pack"
	maxHaves       = 1000
)

// RunStep runs one of the guest's steps, Wants or Take, on the given streams.
type RunStep func(ctx context.Context, step string, stdin io.Reader, stdout io.Writer) error

// Send gives the guest the part of the plan that it lacks. The guest's answer
// can only narrow what is sent.
func (p Plan) Send(ctx context.Context, run RunStep, said io.Writer) error {
	offers := manifest{Version: manifestVersion}
	for _, from := range p.sources {
		offers.Offers = append(offers.Offers, from.offer)
	}
	offered, err := json.Marshal(offers)
	if err != nil {
		return err
	}
	wants, err := p.ask(ctx, run, offered)
	if err != nil {
		return err
	}
	stream, input := io.Pipe()
	written := make(chan error, 1)
	go func() {
		written <- p.write(ctx, input, offered, wants)
		_ = input.Close()
	}()
	err = run(ctx, StepTake, stream, said)
	_ = stream.Close()
	if failure := <-written; err == nil || !errors.Is(failure, io.ErrClosedPipe) {
		err = errors.Join(failure, err)
	}
	return err
}

func (p Plan) ask(ctx context.Context, run RunStep, offered []byte) (wants []want, err error) {
	answer, output := io.Pipe()
	defer answer.Close()
	go func() { output.CloseWithError(run(ctx, StepWants, bytes.NewReader(offered), output)) }()
	text, err := io.ReadAll(io.LimitReader(answer, int64(len(offered))+1<<20))
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, &wants) != nil || len(wants) != len(p.sources) {
		return nil, errors.New("the sandbox did not say what it lacks\nreplace its agentbox files with: agentbox update")
	}
	return wants, nil
}

// write uses MIME's multipart format, which unlike tar needs no size in advance.
func (p Plan) write(ctx context.Context, w io.Writer, offered []byte, wants []want) error {
	parts := multipart.NewWriter(w)
	if _, err := io.WriteString(w, parts.Boundary()); err != nil {
		return err
	}
	if err := parts.WriteField("manifest", string(offered)); err != nil {
		return err
	}
	for i, from := range p.sources {
		next := func(name string) (io.Writer, error) { return parts.CreateFormField(fmt.Sprint(i, " ", name)) }
		if err := from.writePack(ctx, next, wants[i].Have); err != nil {
			return fmt.Errorf("pack a submodule: %w", err)
		}
		slices.Sort(wants[i].LFS)
		for _, oid := range from.LFS {
			if _, wanted := slices.BinarySearch(wants[i].LFS, oid); wanted {
				if err := from.writeLFS(next, oid); err != nil {
					return err
				}
			}
		}
	}
	return parts.Close()
}

type nextPart func(name string) (io.Writer, error)

func (s source) writePack(ctx context.Context, next nextPart, have []string) error {
	revisions := slices.DeleteFunc(slices.Clone(s.Commits), func(id string) bool { return slices.Contains(have, id) })
	if len(revisions) == 0 {
		return nil
	}
	for _, id := range have[:min(len(have), maxHaves)] {
		if objectID.MatchString(id) && s.dir.hasCommit(ctx, id) {
			revisions = append(revisions, "^"+id)
		}
	}
	part, err := next(packPart)
	if err != nil {
		return err
	}
	pack := s.dir.command(ctx, "pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", "--missing=allow-promisor")
	pack.Stdin, pack.Stdout = strings.NewReader(strings.Join(revisions, "\n")+"\n"), part
	return git.Run(pack)
}

func (s source) writeLFS(next nextPart, oid string) error {
	content, err := os.Open(s.lfs.object(oid))
	if err != nil {
		return err
	}
	defer content.Close()
	part, err := next(oid)
	if err == nil {
		_, err = io.Copy(part, content)
	}
	return err
}
