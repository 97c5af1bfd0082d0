// Package assert holds the checks that tests share.
package assert

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// NoError ends the test on an error.
func NoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal shows the difference, and lets the test go on.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains names each part that is missing, and lets the test go on.
func Contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.4000s", want, text)
		}
	}
}
