package template

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// mirror is where Debian's packages come from. Its zero value is debootstrap's
// default. The login is kept apart from the address, so that it reaches no
// command line, log or image.
type mirror struct {
	address        string
	origin         string // scheme and host
	user, password string
}

func parseMirror(text string) (mirror, error) {
	if text == "" {
		return mirror{}, nil
	}
	// The errors do not repeat the text, which may hold a password.
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || strings.ContainsAny(text, "?#") {
		return mirror{}, errors.New("the Debian mirror is not a plain http or https address\nset AGENTBOX_APT_MIRROR to one like https://mirror.example/debian")
	}
	m := mirror{origin: address.Scheme + "://" + address.Host, user: address.User.Username()}
	m.address = m.origin + strings.TrimRight(address.EscapedPath(), "/")
	m.password, _ = address.User.Password()
	if strings.ContainsFunc(m.user+m.password, unicode.IsSpace) {
		return mirror{}, errors.New("the login in AGENTBOX_APT_MIRROR holds white space, which apt cannot pass on")
	}
	return m, nil
}

// writeDownloadSettings gives wget and apt the mirror's login and the host's
// certificates. The recipe sees dir as /run/build, and the image never holds it.
func writeDownloadSettings(dir string, from mirror) error {
	files := map[string]string{
		"wgetrc": "",
		"apt.conf": `APT::Sandbox::User "root";
Acquire::Retries "3";
Acquire::Languages "none";
Dpkg::Use-Pty "false";
Dir::Etc::netrc "/run/build/auth.conf";
`,
	}
	if from.user != "" {
		files["wgetrc"] += fmt.Sprintf("http_user = %s\nhttp_password = %s\n", from.user, from.password)
		files["auth.conf"] = fmt.Sprintf("machine %s login %s password %s\n", from.origin, from.user, from.password)
	}
	if bundle := os.Getenv("SSL_CERT_FILE"); bundle != "" {
		certificates, err := os.ReadFile(bundle)
		if err != nil {
			return fmt.Errorf("read SSL_CERT_FILE: %w", err)
		}
		files["ca.crt"] = string(certificates)
		files["wgetrc"] += "ca_certificate = " + filepath.Join(dir, "ca.crt") + "\n"
		files["apt.conf"] += `Acquire::https::CAInfo "/run/build/ca.crt";` + "\n"
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// proxyVariables are the host's, in the lower case that wget and apt read.
func proxyVariables() []string {
	var variables []string
	for _, name := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if value := cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))); value != "" {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
