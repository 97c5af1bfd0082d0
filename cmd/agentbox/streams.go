package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"

	"agentbox/internal/safetext"
)

// streams sends results to out, and progress, questions and errors to err.
type streams struct{ in, out, err *os.File }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// interactive reports whether a session can have a terminal.
func (s streams) interactive() bool { return isTerminal(s.in) && isTerminal(s.out) }

func (s streams) canAsk() bool { return isTerminal(s.in) && isTerminal(s.err) }

func (s streams) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(s.out, format+"\n", args...)
	return err
}

func (s streams) notef(format string, args ...any) { _, _ = fmt.Fprintf(s.err, format+"\n", args...) }

// fromGuest escapes what a terminal would act on. A file or a pipe gets the text as it is.
func fromGuest(file *os.File) io.Writer {
	if isTerminal(file) {
		return &safetext.Writer{To: file}
	}
	return file
}

// printJSON leaves no character raw that a terminal could act on.
func printJSON[T any](s streams, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.printf("%s", safetext.JSON(text))
}

// table aligns rows, and escapes every cell.
func (s streams) table(rows [][]string) error {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	if err := aligned.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if err := s.printf("%s", strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// ask takes only a yes for a yes. The caller has checked canAsk.
func (s streams) ask(ctx context.Context, question string) (bool, error) {
	_, _ = fmt.Fprintf(s.err, "%s [y/N] ", question)
	return unlessInterrupted(ctx, func() (bool, error) {
		line, _ := bufio.NewReader(s.in).ReadString('\n') // The end of input is a no.
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "y" || answer == "yes", nil
	})
}

// unlessInterrupted waits for a read of standard input, which nothing can cancel.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, nothing T
	failed := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		failed <- err
	}()
	select {
	case err := <-failed:
		return value, err
	case <-ctx.Done():
		return nothing, ctx.Err()
	}
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
