package sbx

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// Version is a release of sbx.
type Version struct{ Major, Minor, Patch int }

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// from reports whether v is 0.minor.patch or later.
func (v Version) from(minor, patch int) bool {
	return slices.Compare([]int{v.Major, v.Minor, v.Patch}, []int{0, minor, patch}) >= 0
}

// Traits are the differences between versions that a client cannot hide.
type Traits struct {
	// TooOld and TooNew lie outside the versions that this package knows.
	TooOld, TooNew bool
	// Settings says that `sbx settings` can switch SSH forwarding off. Without
	// it, the daemon forwards the agent of whichever command started it.
	Settings bool
	// These say that browser.enabled and clipboard.textCopy exist.
	BrowserSetting, ClipboardSetting bool
	// The channels that stay open whatever a client passes.
	ClipboardOpen, SkillsMayBeShared, MCPOpen, GitPortOpen bool
	// SubscriptionTokens says that a Secret may be one that is not an API key.
	SubscriptionTokens bool
}

// Traits describes the version.
func (v Version) Traits() Traits {
	return Traits{
		TooOld: !v.from(39, 0), TooNew: v.from(55, 0),
		Settings: v.from(42, 0), BrowserSetting: v.from(49, 1), ClipboardSetting: v.from(51, 0),
		ClipboardOpen: v.from(42, 0) && !v.from(51, 0), SkillsMayBeShared: !v.from(43, 0),
		MCPOpen: !v.from(51, 0), GitPortOpen: !v.from(54, 0),
		SubscriptionTokens: v.from(51, 0),
	}
}

var versionLine = regexp.MustCompile(`(?i)version:?\s+v?(\d{1,6})\.(\d{1,6})\.(\d{1,6})`)

// Version asks sbx once, and then remembers.
func (c *Client) Version(ctx context.Context) (Version, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.version == nil {
		output, err := c.capture(ctx, call{args: []string{"version"}})
		if err != nil {
			return Version{}, err
		}
		match := versionLine.FindSubmatch(output)
		if match == nil {
			return Version{}, unreadable("version", fmt.Errorf("it is %.80q", output))
		}
		number := func(digits []byte) int {
			n, _ := strconv.Atoi(string(digits)) // The pattern admits only short numbers.
			return n
		}
		c.version = &Version{number(match[1]), number(match[2]), number(match[3])}
	}
	return *c.version, nil
}

// flagFrom returns flag if this sbx is 0.minor or later, and nothing otherwise.
func (c *Client) flagFrom(ctx context.Context, minor int, flag string) ([]string, error) {
	version, err := c.Version(ctx)
	if err != nil || !version.from(minor, 0) {
		return nil, err
	}
	return []string{flag}, nil
}

// Enabled reads a switch among sbx's host-wide settings. See Traits for which exist.
func (c *Client) Enabled(ctx context.Context, key string) (bool, error) {
	setting, err := query[struct {
		Value *bool `json:"value"`
	}](ctx, c, "settings", "get", key)
	if err != nil {
		return false, err
	}
	if setting.Value == nil {
		return false, unreadable("settings", fmt.Errorf("it has no value for %s", key))
	}
	return *setting.Value, nil
}
