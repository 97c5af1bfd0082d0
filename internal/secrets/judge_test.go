package secrets_test

import (
	"strings"
	"testing"
	"unicode/utf16"

	"agentbox/internal/secrets"
)

const madeUpKey = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nmade-up\n"

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		path, content string
		secret        bool
	}{
		{".env", "A=made-up", true},
		{"api/.ENV.production", "", true},
		{"id_ed25519", madeUpKey, true},
		{"deploy_key", madeUpKey, true},
		{"tls/server.key", "made-up", true},
		{"bundle.pem", "-----BEGIN CERTIFICATE-----\n" + madeUpKey, true},
		{"credentials.json", "{}", true},
		{"home/.aws/credentials", "", true},
		{"my-service-account.json", `{"private_key":"` + madeUpKey + `"}`, true},
		{"terraform.tfstate", "{}", true},
		{".netrc", "machine a.example login me password made-up", true},
		{".npmrc", "//packages.example/:_authToken=made-up", true},
		{".npmrc", "registry=https://me:made-up@packages.example", true},
		{".envrc", "export API_KEY=\"made-up\"", true},
		{"secrets.yaml", "a: made-up", true},

		{".env.example", "A=made-up", false},
		{".env.local.sample", "A=made-up", false},
		{"id_ed25519.pub", "ssh-ed25519 AAAA", false},
		{"ca.pem", "-----BEGIN CERTIFICATE-----", false},
		{"talk.key", "PK\x03\x04", false},
		{"cache_key", "a word", false},
		{".npmrc", "save-exact=true", false},
		{".npmrc", "//packages.example/:_authToken=${NPM_TOKEN}", false},
		{".npmrc", "# _authToken=made-up\nalways-auth=true", false},
		{".envrc", "use flake", false},
		{"secrets.yaml", "a: ENC[AES256_GCM,data:x]", false},
		{"src/environment.go", "password = made-up", false},
	} {
		for form, content := range savedForms(c.content) {
			reason := secrets.Judge(secrets.File{Path: c.path, Content: []byte(content)})
			if (reason != "") != c.secret || strings.Contains(reason, "made-up") {
				t.Errorf("%s holding %q, saved as %s: reason %q, want secret = %v", c.path, c.content, form, reason, c.secret)
			}
		}
	}
}

func savedForms(text string) map[string]string {
	var little, big []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	return map[string]string{
		"it is": text, "CRLF": strings.ReplaceAll(text+"\n", "\n", "\r\n"), "UTF-8 with a mark": "\ufeff" + text,
		"UTF-16LE": string(little), "UTF-16BE": string(big),
	}
}

func TestAnUnreadFileIsJudgedByItsName(t *testing.T) {
	if secrets.Judge(secrets.File{Path: ".npmrc", Unread: true}) == "" {
		t.Error("an .npmrc that could not be read passed")
	}
	if reason := secrets.Judge(secrets.File{Path: "film.mp4", Unread: true}); reason != "" {
		t.Errorf("a film is a secret: %s", reason)
	}
}
