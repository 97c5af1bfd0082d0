package secrets

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxContent is the size of the largest file whose content is read.
const MaxContent = 1 << 20

// File is a regular file to judge.
type File struct {
	Path    string // relative, with slashes
	Content []byte
	Unread  bool // too large or unreadable, so the name alone decides
}

// kind is a family of files that hold secrets.
type kind struct {
	names  string // lower-case globs, matched against the end of a path
	reason string
	holds  func(content []byte) bool // nil if the name is enough
}

const privateKeyReason = "private key"

// The first kind that matches a name decides.
var kinds = []kind{
	{".env .env.* .dev.vars", "environment file", nil},
	{"id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk *.ppk", "SSH private key", nil},
	{"*.pem *.key", privateKeyReason, notPublic},
	{"id_rsa* id_ed25519* id_ecdsa* *_rsa *_ed25519 *_ecdsa *_key *-key *.p8 *.pk8 *.asc *.priv .ssh/*", privateKeyReason, privateKey.Match},
	{"*.p12 *.pfx *.jks *.keystore *.kdbx secring.gpg", "key store", nil},
	{"credentials.json .credentials.json client_secret*.json application_default_credentials.json .aws/credentials " +
		".git-credentials .pgpass .htpasswd .vault-token .vault_pass* .codex/auth.json .cargo/credentials* .gem/credentials", "credentials file", nil},
	{"*service?account*.json *serviceaccount*.json *adminsdk*.json *-key.json *_key.json key.json", "service account key", privateKey.Match},
	{"*.tfstate *.tfstate.backup", "Terraform state, which stores secrets in the clear", nil},
	{".netrc _netrc", "holds a password", netrcPassword.Match},
	{"secrets.json secrets.yml secrets.yaml secrets.toml .secrets", "secrets file", notSealed},
	{".npmrc .yarnrc .yarnrc.yml .pypirc .envrc *.env *.tfvars .s3cfg .boto .my.cnf .dockercfg .docker/config.json auth.json " +
		"kubeconfig *.kubeconfig .kube/config gh/hosts.yml credentials credentials.yml credentials.yaml credentials.toml",
		"holds a literal token or password", literalCredential},
}

var (
	harmlessName  = regexp.MustCompile(`(^|[._-])(example|sample|template|tmpl|tpl)s?($|\.)|\.(dist|defaults|schema|pub|enc|age|md|d\.ts)$|^debug\.keystore$|truststore`)
	privateKey    = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY|AGE-SECRET-KEY-1|OpenVPN Static key`)
	publicContent = regexp.MustCompile(`-----BEGIN |^PK\x03\x04|^(ssh|ecdsa)-`) // PK: a Keynote document
	netrcPassword = regexp.MustCompile(`(^|\s)password\s+[^\s$<]`)
	sealed        = regexp.MustCompile(`ENC\[AES|\$ANSIBLE_VAULT|^\x00GITCRYPT|kind: *(Sealed|External)Secret|\{\{|<%=`)
	assignment    = regexp.MustCompile(`(?im)^[^#;\n]*?(?:token|secret|password|passwd|authident|(?:_|\b)auth|(?:api|access|secret|private)[_-]?key|key-data)["']?[ \t]*[=:][ \t]*["']?([^\s"',]+)`)
	placeholder   = regexp.MustCompile(`(?i)^([$<{%\x60\[]|(true|false|null|none|changeme|x+|\*+)$|your[_-]|op://)`)
	urlPassword   = regexp.MustCompile(`://[^/\s:@]*:[^/\s@$<{%][^/\s@]*@`)
)

// Suspect reports whether a file of this name could be a secret, so that its
// content is worth giving to Judge.
func Suspect(name string) bool { return kindOf(name) != nil }

// Judge says why a file looks like a secret, or returns "". The reason never
// quotes the content.
func Judge(file File) (reason string) {
	k := kindOf(file.Path)
	switch {
	case k == nil:
		return ""
	case k.holds == nil:
		return k.reason
	case file.Unread:
		return "named like a secret, and too large or unreadable to check"
	case k.holds(decode(file.Content)):
		return k.reason
	}
	return ""
}

// decode obeys a byte-order mark, since Windows tools save text as UTF-16.
func decode(content []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return content
	}
	return text
}

func kindOf(name string) *kind {
	name = strings.ToLower(name)
	base := path.Base(name)
	withFolder := path.Base(path.Dir(name)) + "/" + base
	for i := range kinds {
		for glob := range strings.SplitSeq(kinds[i].names, " ") {
			subject := base
			if strings.Contains(glob, "/") {
				subject = withFolder
			}
			if matches(glob, subject) && !harmlessName.MatchString(base) {
				return &kinds[i]
			}
		}
	}
	return nil
}

// matches is path.Match, after a test that settles nearly every name cheaply.
func matches(glob, name string) bool {
	if !strings.HasSuffix(name, glob[strings.LastIndexAny(glob, "*?")+1:]) {
		return false
	}
	matched, _ := path.Match(glob, name)
	return matched
}

func notPublic(content []byte) bool {
	return privateKey.Match(content) || !blank(content) && !publicContent.Match(content)
}

func notSealed(content []byte) bool { return !blank(content) && !sealed.Match(content) }

func blank(content []byte) bool { return len(bytes.TrimSpace(content)) == 0 }

func literalCredential(content []byte) bool {
	for _, match := range assignment.FindAllSubmatch(content, -1) {
		if !placeholder.Match(match[1]) {
			return true
		}
	}
	return urlPassword.Match(content) || privateKey.Match(content)
}
