package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"agentbox/internal/driver"
	"agentbox/internal/sandbox"
)

func (a *app) portCommand() *cobra.Command {
	add := a.onPort("add [HOST_PORT:]GUEST_PORT [path]", "Publish a port; it stays so across restarts",
		func(ctx context.Context, s sandbox.Sandbox, port driver.Port) error {
			if err := s.Publish(ctx, port); err != nil {
				return err
			}
			return a.printf("127.0.0.1:%d leads to port %d of %s.", port.Host, port.Guest, s.Name)
		})
	remove := a.onPort("rm HOST_PORT [path]", "Stop publishing a port",
		func(ctx context.Context, s sandbox.Sandbox, port driver.Port) error {
			if err := s.Unpublish(ctx, port.Host); err != nil {
				return err
			}
			return a.printf("127.0.0.1:%d no longer leads to %s.", port.Host, s.Name)
		})
	add.Example = "  agentbox port add 3000\n  agentbox port add 8080:3000"
	remove.Example = "  agentbox port rm 8080"
	return family("port", "Publish the guest's ports on the host's loopback", add, remove, a.portListCommand())
}

func (a *app) onPort(use, short string, run func(context.Context, sandbox.Sandbox, driver.Port) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			port, err := parsePort(args[0])
			if err != nil {
				return err
			}
			s, err := a.find(cmd.Context(), optional(args, 1))
			if err != nil {
				return err
			}
			return run(cmd.Context(), s, port)
		},
	}
}

func parsePort(text string) (driver.Port, error) {
	hostText, guestText, both := strings.Cut(text, ":")
	if !both {
		guestText = hostText
	}
	host, hostErr := strconv.ParseUint(hostText, 10, 16)
	guest, guestErr := strconv.ParseUint(guestText, 10, 16)
	if hostErr != nil || guestErr != nil || host == 0 || guest == 0 {
		return driver.Port{}, usagef("%q is not a port from 1 to 65535, such as 3000, or a pair such as 8080:3000; the address is always 127.0.0.1", text)
	}
	return driver.Port{Host: uint16(host), Guest: uint16(guest)}, nil
}

func (a *app) portListCommand() *cobra.Command {
	var asJSON bool
	command := a.onSandbox("ls", "List the published ports", func(ctx context.Context, s sandbox.Sandbox) error {
		ports, err := s.Ports(ctx)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(a.streams, append([]driver.Port{}, ports...))
		}
		rows := [][]string{{"HOST", "GUEST"}}
		for _, port := range ports {
			rows = append(rows, []string{fmt.Sprintf("127.0.0.1:%d", port.Host), strconv.Itoa(int(port.Guest))})
		}
		return a.table(rows)
	})
	command.Aliases = []string{"list"}
	jsonFlag(command, &asJSON)
	command.Example = "  agentbox port ls"
	return command
}
