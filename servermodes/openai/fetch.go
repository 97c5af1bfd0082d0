package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

const fetchTimeout = 30 * time.Second

// fetcher downloads images. Behind a proxy, as in a sandbox, the proxy's rules
// decide each hop. Otherwise it connects to public addresses only.
type fetcher struct {
	proxy           func(*http.Request) (*url.URL, error)
	proxied, direct http.RoundTripper
}

func newFetcher(proxy func(*http.Request) (*url.URL, error)) *fetcher {
	guarded := &net.Dialer{Control: requirePublic}
	return &fetcher{
		proxy:   proxy,
		proxied: &http.Transport{Proxy: proxy, DisableKeepAlives: true},
		direct:  &http.Transport{DialContext: guarded.DialContext, DisableKeepAlives: true},
	}
}

func (f *fetcher) RoundTrip(r *http.Request) (*http.Response, error) {
	switch proxy, err := f.proxy(r); {
	case err != nil:
		return nil, err
	case proxy != nil:
		return f.proxied.RoundTrip(r)
	}
	return f.direct.RoundTrip(r)
}

func (f *fetcher) fetch(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("User-Agent", "agentbox")
	response, err := (&http.Client{Transport: f, Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the download was answered with %s", response.Status)
	}
	if response.ContentLength > maxImageBytes {
		return nil, errImageTooLarge
	}
	return io.ReadAll(io.LimitReader(response.Body, maxImageBytes+1))
}

// withoutURL keeps a signed address out of messages and logs.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return cmp.Or(wrapped.Err, err)
	}
	return err
}

// requirePublic runs on the resolved address, just before each connection.
func requirePublic(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	addr := target.Addr().Unmap()
	within := func(network string) bool { return netip.MustParsePrefix(network).Contains(addr) }
	special := []string{
		"0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"2001::/32", "2002::/16", // tunnels that hide an IPv4 address
	}
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !within("2000::/3") || slices.ContainsFunc(special, within) {
		return fmt.Errorf("%s is not a public address", addr)
	}
	return nil
}
