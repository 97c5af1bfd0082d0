package secrets

import "regexp"

var login = regexp.MustCompile(`\b(sk-(ant|proj|svcacct)-|gh[pousr]_|github_pat_|glpat-|xox[bp]-)[\w-]{20}|\bnpm_[[:alnum:]]{36}|\bAKIA[A-Z0-9]{16}|` +
	`"(primaryApiKey|oauthAccount)"\s*:\s*("[^"]|\{\s*")|_authToken\s*=\s*[^\s$]|` +
	`(?m:^[^#\n]*(://[^/\s:@]*:[^/\s@$<{%][^/\s@]*@|\bmachine\s+\S+\s+login\s+\S+\s+password\s))`)

// HoldsLogin reports whether a file of any name has a token of a well-known form, or a password.
func HoldsLogin(content []byte) bool { return login.Match(decode(content)) }

// HoldsPrivateKey is HoldsLogin for a private key.
func HoldsPrivateKey(content []byte) bool { return privateKey.Match(decode(content)) }
