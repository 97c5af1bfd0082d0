// Package httpguard admits HTTP requests by bearer token, Host and Origin.
package httpguard

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Guard is the rules of one surface. Its zero value admits only requests that
// name a loopback host and come from no foreign web page.
type Guard struct {
	// Token, unless it is empty, must come as a bearer token.
	Token string
	// QueryParameter, unless it is empty, may carry the token instead.
	QueryParameter string
	// Hosts and Origins hold exact values, or ones ending in ":*" for any port.
	// Nil means loopback.
	Hosts, Origins []string
	// TokenSuffices skips the Host and Origin checks when there is a Token.
	TokenSuffices bool
}

// Refusal is why a request is not admitted.
type Refusal struct {
	Status  int
	Message string
}

// Check returns nil for a request that is admitted.
func (g Guard) Check(r *http.Request) *Refusal {
	if g.Token == "" {
		return g.checkSource(r)
	}
	if refusal := g.checkToken(r); refusal != nil || g.TokenSuffices {
		return refusal
	}
	return g.checkSource(r)
}

// Wrap answers a refusal as {"detail": message}, and passes the rest to next.
func (g Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal := g.Check(r)
		if refusal == nil {
			next.ServeHTTP(w, r)
			return
		}
		if refusal.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(refusal.Status)
		_ = json.NewEncoder(w).Encode(map[string]string{"detail": refusal.Message})
	})
}

func (g Guard) checkToken(r *http.Request) *Refusal {
	token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if given && g.isToken(token) {
		return nil
	}
	if g.QueryParameter != "" && r.URL.Query().Has(g.QueryParameter) {
		if given = true; g.isToken(r.URL.Query().Get(g.QueryParameter)) {
			return nil
		}
	}
	if !given {
		return &Refusal{http.StatusUnauthorized, "missing bearer token"}
	}
	return &Refusal{http.StatusUnauthorized, "invalid bearer token"}
}

// isToken compares digests, so that the time taken does not give away the length.
func (g Guard) isToken(candidate string) bool {
	got, want := sha256.Sum256([]byte(strings.TrimSpace(candidate))), sha256.Sum256([]byte(g.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (g Guard) checkSource(r *http.Request) *Refusal {
	if !matches(g.Hosts, "", r.Host) {
		return &Refusal{http.StatusMisdirectedRequest, "Invalid Host header"}
	}
	if origin := r.Header.Get("Origin"); origin != "" && !matches(g.Origins, "http://", origin) {
		return &Refusal{http.StatusForbidden, "Invalid Origin header"}
	}
	return nil
}

func matches(patterns []string, scheme, value string) bool {
	if patterns == nil {
		for _, host := range []string{"127.0.0.1", "localhost", "[::1]"} {
			patterns = append(patterns, scheme+host, scheme+host+":*")
		}
	}
	anyPort := value
	if colon := strings.LastIndexByte(value, ':'); colon >= 0 {
		if _, err := strconv.ParseUint(value[colon+1:], 10, 16); err == nil {
			anyPort = value[:colon] + ":*"
		}
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return strings.EqualFold(pattern, value) || strings.EqualFold(pattern, anyPort)
	})
}
