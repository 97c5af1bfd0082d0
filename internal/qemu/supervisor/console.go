package supervisor

import (
	"fmt"
	"strings"

	"agentbox/internal/qemu/folder"
	"agentbox/internal/safetext"

	"gopkg.in/natefinch/lumberjack.v2"
)

// console keeps the end of what the guest and QEMU print, escaped, so that the
// file is safe to show in a terminal.
type console struct {
	tail safetext.Tail
	file *lumberjack.Logger
}

func openConsole(machine folder.Folder) *console {
	return &console{file: &lumberjack.Logger{Filename: machine.ConsoleLog(), MaxSize: 1, MaxBackups: 1}}
}

// Write never fails: a guest whose console is not read would hang.
func (c *console) Write(p []byte) (int, error) {
	_, _ = c.file.Write([]byte(safetext.Block(strings.ReplaceAll(string(p), "\r", ""))))
	return c.tail.Write(p)
}

func (c *console) Close() error { return c.file.Close() }

// explain adds the console's last lines to the failure of a boot.
func (c *console) explain(err error) error {
	if c.tail.String() == "" {
		return fmt.Errorf("%w\nThe console is empty. Check the host with: agentbox doctor", err)
	}
	const shown = 20
	lines := strings.Split(c.tail.String(), "\n")
	return fmt.Errorf("%w\nThe end of %s:\n  %s", err, c.file.Filename, strings.Join(lines[max(0, len(lines)-shown):], "\n  "))
}
