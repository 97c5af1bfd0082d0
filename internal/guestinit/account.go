package guestinit

import (
	"fmt"
	"os/user"
	"strconv"
	"strings"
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
		"NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS=" + javaOptions(),
	}}
}

// javaOptions tell the JVM, which ignores the proxy variables, and Maven's
// resolver, which ignores even the JVM's settings unless it is asked.
func javaOptions() string {
	host, port, _ := strings.Cut(link.ProxyAddress, ":")
	return fmt.Sprintf("-Dhttp.proxyHost=%s -Dhttp.proxyPort=%s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s "+
		"-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true", host, port)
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
