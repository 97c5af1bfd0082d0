package prereq

import (
	"context"
	"fmt"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"

	"agentbox/internal/driver"
	"agentbox/internal/safetext"
)

// idsNeeded covers every user and group of a Debian system.
const idsNeeded = 65536

// UnshareFlags make unshare run a program as root, or as what looks like root,
// with mounts and processes that end with it.
func UnshareFlags() []string { return thisHost().unshareFlags() }

func (h host) unshareFlags() []string {
	flags := []string{"--mount", "--pid", "--fork", "--kill-child"}
	if h.uid != 0 {
		flags = append(flags, "--map-auto", "--map-root-user")
	}
	return flags
}

func (h host) namespaces(ctx context.Context) driver.Check {
	check := driver.Check{Name: "build namespaces", Status: driver.Pass}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	unshare := h.program("unshare", packages{}).Detail
	output, err := exec.CommandContext(ctx, unshare, append(h.unshareFlags(), "--mount-proc", "true")...).CombinedOutput()
	if err == nil {
		return check
	}
	check.Status = driver.Fail
	check.Detail = safetext.Line(fmt.Sprintf("%s (%v)", strings.TrimSpace(string(output)), err))
	switch {
	case strings.Contains(check.Detail, "unrecognized option"):
		check.Fix = "upgrade util-linux to 2.38 or later"
	case h.appArmorRestricts():
		check.Fix = "AppArmor keeps unshare from making user namespaces; lift that for the build alone with: " +
			"sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0, and set it back to 1 afterwards"
	default:
		check.Fix = h.userNamespaceFix()
	}
	return check
}

// JailFix says how to mend the failure that bubblewrap printed. It is empty
// if the failure is not about namespaces.
func JailFix(stderr string) string { return thisHost().jailFix(stderr) }

func (h host) jailFix(stderr string) string {
	mentions := func(text string) bool { return strings.Contains(stderr, text) }
	refused := mentions("setting up uid map") || mentions("new namespace")
	switch {
	case mentions("RTM_NEWADDR"), refused && h.appArmorRestricts():
		return "AppArmor keeps bubblewrap from making user namespaces; load its profile with: " +
			"sudo apt-get install apparmor-profiles && " +
			"sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
			"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
	case refused:
		return h.userNamespaceFix()
	}
	return ""
}

func (h host) appArmorRestricts() bool {
	return h.uid != 0 && h.read("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1"
}

func (h host) userNamespaceFix() string {
	const switchOn = "user namespaces are switched off; switch them on with: "
	switch {
	case h.read("proc/sys/user/max_user_namespaces") == "0":
		return switchOn + h.asRoot("sysctl user.max_user_namespaces=15000")
	case h.read("proc/sys/kernel/unprivileged_userns_clone") == "0":
		return switchOn + h.asRoot("sysctl kernel.unprivileged_userns_clone=1")
	}
	return "run agentbox where user namespaces are allowed; most containers forbid them"
}

func (h host) subordinateIDs() driver.Check {
	uid := strconv.Itoa(h.uid)
	name := uid
	if account, err := user.LookupId(uid); err == nil {
		name = account.Username
	}
	enough, free := true, 100000
	for _, file := range []string{"etc/subuid", "etc/subgid"} {
		owned := false
		for line := range strings.Lines(h.read(file)) {
			owner, span, _ := strings.Cut(strings.TrimSpace(line), ":")
			var first, count int
			if _, err := fmt.Sscanf(span, "%d:%d", &first, &count); err == nil {
				owned = owned || (owner == name || owner == uid) && count >= idsNeeded
				free = max(free, first+count)
			}
		}
		enough = enough && owned
	}
	check := driver.Check{Name: "subordinate ids", Status: driver.Pass}
	if !enough {
		check.Status = driver.Fail
		check.Detail = fmt.Sprintf("/etc/subuid and /etc/subgid must each give %s %d ids", name, idsNeeded)
		check.Fix = fmt.Sprintf("sudo usermod --add-subuids %[1]d-%[2]d --add-subgids %[1]d-%[2]d %[3]s", free, free+idsNeeded-1, name)
	}
	return check
}
