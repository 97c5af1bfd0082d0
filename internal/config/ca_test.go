package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func newAuthority(t *testing.T) (der []byte, certificate, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return der, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func TestOnlyCertificatesAreTakenFromTheCAFile(t *testing.T) {
	der, first, key := newAuthority(t)
	_, second, _ := newAuthority(t)
	for file, want := range map[string][]string{
		first:       {first},
		string(der): {first},
		"\ufeff" + strings.ReplaceAll(first, "\n", "\r\n"): {first},
		utf16(t, first, unicode.UseBOM):                    {first},
		"Bag Attributes\n" + first + key + second:          {first, second},
	} {
		got, err := Config{CACert: writeFile(t, file)}.ReadCACerts()
		if err != nil || !slices.EqualFunc(got, want, func(g []byte, w string) bool { return string(g) == w }) {
			t.Errorf("%q gives %q, %v", file, got, err)
		}
	}
	if got, err := (Config{}).ReadCACerts(); got != nil || err != nil {
		t.Errorf("with no file: %q, %v", got, err)
	}
}

func TestABadCAFileIsRefused(t *testing.T) {
	_, certificate, key := newAuthority(t)
	for path, cause := range map[string]string{
		t.TempDir() + "/missing":                                            "no such file",
		writeFile(t, key):                                                   "holds no certificate",
		writeFile(t, certificate+certificate[:100]):                         "cut short",
		writeFile(t, strings.Repeat("a", maxCAFileSize+1)):                  "too large",
		writeFile(t, strings.ReplaceAll(key, "PRIVATE KEY", "CERTIFICATE")): "damaged",
	} {
		_, err := Config{CACert: path}.ReadCACerts()
		if text := fmt.Sprint(err); !strings.Contains(text, cause) || !strings.Contains(text, caCertKey) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
