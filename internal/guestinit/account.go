package guestinit

import (
	"os/user"
	"strconv"
	"syscall"

	"agentbox/internal/link"
	"agentbox/internal/remoteexec"
)

const (
	agentName  = "agent"
	agentID    = 1000
	agentHome  = "/home/agent"
	searchPath = agentHome + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	proxyURL   = "http://" + link.ProxyAddress
	noProxy    = "localhost,127.0.0.1,::1"
)

func account(root bool) remoteexec.Account {
	name, home, credential := "root", "/root", &syscall.Credential{}
	if !root {
		name, home, credential = agentName, agentHome, &syscall.Credential{Uid: agentID, Gid: agentID, Groups: agentGroups()}
	}
	return remoteexec.Account{Credential: credential, Home: home, Env: []string{
		"HOME=" + home, "USER=" + name, "LOGNAME=" + name, "SHELL=/bin/bash", "PATH=" + searchPath, "LANG=C.UTF-8",
		"http_proxy=" + proxyURL, "https_proxy=" + proxyURL, "no_proxy=" + noProxy,
		"HTTP_PROXY=" + proxyURL, "HTTPS_PROXY=" + proxyURL, "NO_PROXY=" + noProxy,
		"NODE_USE_ENV_PROXY=1",
	}}
}

// agentGroups is read for each command, so that a new group counts at once. A
// damaged /etc/group must not lock the user out.
func agentGroups() []uint32 {
	names, err := (&user.User{Username: agentName, Gid: strconv.Itoa(agentID)}).GroupIds()
	warn(err)
	var groups []uint32
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 32); err == nil {
			groups = append(groups, uint32(id))
		}
	}
	return groups
}
