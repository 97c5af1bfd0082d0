package config

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/text/encoding/unicode"
)

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, text string, env variables) Config {
	t.Helper()
	config, err := Load(writeFile(t, text), env.get)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return config
}

func utf16(t *testing.T, text string, bom unicode.BOMPolicy) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, bom).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

const everyKey = `AGENTBOX_BACKEND=QEMU
AGENTBOX_ACCEL=tcg
AGENTBOX_TEMPLATE=team-shell:v2
AGENTBOX_SANDBOX_NAME=other-agent
AGENTBOX_CPUS=3
AGENTBOX_MEMORY=1.5 GB
AGENTBOX_DISK=20g
AGENTBOX_NETWORK=a.test, https://B.test:8443/ ,,A.test.
AGENTBOX_CA_CERT=~/Büro CA/root#1.pem
AGENTBOX_ANTHROPIC_BASE_URL=http://models.example:4000/anthropic/
AGENTBOX_OPENAI_BASE_URL=https://models.example/v1
AGENTBOX_TEMPLATE_SETUP=/srv/$(id)/setup.sh
AGENTBOX_BUILDER_NETWORK=*.pkg.test
AGENTBOX_APT_MIRROR=https://mirror.example/debian
AGENTBOX_FETCH_LIMIT=100MiB
AGENTBOX_FETCH_TIMEOUT=90s
`

func TestEveryKeyIsReadFromTheFileAndTheEnvironment(t *testing.T) {
	network, _ := ParseRules("a.test,b.test:8443")
	builder, _ := ParseRules("*.pkg.test")
	want := Config{
		Backend: BackendQEMU, Accel: AccelTCG, Template: "team-shell:v2", SandboxName: "other-agent",
		CPUs: 3, Memory: 1536 * units.MiB, Disk: 20 * units.GiB, Network: network, BuilderNetwork: builder,
		CACert: "/home/me/Büro CA/root#1.pem", TemplateSetup: "/srv/$(id)/setup.sh",
		AnthropicBaseURL: "http://models.example:4000/anthropic", OpenAIBaseURL: "https://models.example/v1",
		AptMirror: "https://mirror.example/debian", FetchLimit: 100 * units.MiB, FetchTimeout: 90 * time.Second,
	}
	env := variables{"HOME": "/home/me"}
	if got := mustLoad(t, everyKey, env); !reflect.DeepEqual(got, want) || len(got.Network) != 2 {
		t.Errorf("from the file:\n got %+v\nwant %+v", got, want)
	}
	for line := range strings.Lines(everyKey) {
		name, value, _ := strings.Cut(line, "=")
		env[name] = value
	}
	if got := mustLoad(t, "AGENTBOX_CPUS=7\nAGENTBOX_NETWORK=c.test", env); !reflect.DeepEqual(got, want) {
		t.Errorf("from the environment:\n got %+v\nwant %+v", got, want)
	}
}

func TestAFileMeansTheSameHoweverItIsTypedOrSaved(t *testing.T) {
	env := variables{"HOME": "/home/me"}
	want := mustLoad(t, everyKey, env)
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for round := range 150 {
		lines := strings.Split(strings.TrimSpace(everyKey), "\n")
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		var text string
		for _, line := range append(lines, lines[0]) {
			name, value, _ := strings.Cut(line, "=")
			quote := pick("", `"`, "'")
			text += pick("", "\n", "# it's a note\n") + pick("", "\t", "export ") + name + pick("=", " = ", "\u00a0=\u00a0") +
				quote + value + quote + pick("", "  ", " # it's \"why\"", "\u00a0# why") + pick("\n", "\r\n", "\r")
		}
		saved := []string{text, strings.TrimSpace(text), "\ufeff" + text, utf16(t, text, unicode.UseBOM)}[round%4]
		if got := mustLoad(t, saved, env); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestMistakesNameTheLineAndTheCause(t *testing.T) {
	for line, cause := range map[string]string{
		"AGENTBOX_TEMPLAET=x":                   "nearest known key is AGENTBOX_TEMPLATE",
		"memory=4G":                             "nearest known key is AGENTBOX_MEMORY",
		"AGENTBOX_CPUS: 4":                      "expected KEY=VALUE",
		"source other.conf":                     "expected KEY=VALUE",
		"AGENTBOX_ACCEL=kvm":                    "has another value",
		`AGENTBOX_TEMPLATE="open`:               "one pair of quotes",
		"AGENTBOX_TEMPLATE=“curly”":             "printable ASCII",
		"AGENTBOX_BACKEND=docker":               "not one of [auto sbx qemu]",
		"AGENTBOX_CPUS=0":                       "from 1 to 255",
		"AGENTBOX_CPUS=$(nproc)":                "whole number",
		"AGENTBOX_MEMORY=4096":                  "its unit",
		"AGENTBOX_MEMORY=1,5G":                  "not a size",
		"AGENTBOX_MEMORY=1e30G":                 "not a size",
		"AGENTBOX_DISK=-20G":                    "not a size",
		"AGENTBOX_FETCH_TIMEOUT=600":            "its unit",
		"AGENTBOX_NETWORK=a.test,*":             "every host",
		"AGENTBOX_NETWORK=a.test b.test":        "one host at a time",
		"AGENTBOX_NETWORK=a.test/org":           "whole host",
		"AGENTBOX_NETWORK=none,a.test":          "stands alone",
		"AGENTBOX_CA_CERT=ca.pem":               "not a full path",
		"AGENTBOX_TEMPLATE_SETUP=$HOME/x":       "not a full path",
		"AGENTBOX_APT_MIRROR=ftp://u:hunter2@m": "not an http or https URL",
		"AGENTBOX_OPENAI_BASE_URL=models.test":  "not an http or https URL",

		"AGENTBOX_OPENAI_BASE_URL=https://u:hunter2@models.example": "without a user",
	} {
		path := writeFile(t, "# settings\r\nAGENTBOX_ACCEL=tcg\r\n"+line)
		_, err := Load(path, variables{}.get)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, path+", line 3: ") || !strings.Contains(text, cause) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: %v; want line 3 and %q", line, err, cause)
		}
	}
	if _, err := Load(writeFile(t, ""), variables{"AGENTBOX_CPUS": "x"}.get); !strings.HasPrefix(fmt.Sprint(err), "environment: AGENTBOX_CPUS") {
		t.Errorf("a bad variable: %v", err)
	}
}

func TestAnUnreadableFileIsNotTheDefaults(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "config")
	if err := os.Symlink("gone", broken); err != nil {
		t.Fatal(err)
	}
	for path, cause := range map[string]string{
		broken:      "which is missing",
		t.TempDir(): "is a directory",
		writeFile(t, strings.Repeat("#\n", maxFileSize)):    "too large",
		writeFile(t, utf16(t, everyKey, unicode.IgnoreBOM)): "save it as UTF-8",
	} {
		if _, err := Load(path, variables{}.get); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAnEmptyNetworkAllowsNothing(t *testing.T) {
	for _, text := range []string{"AGENTBOX_NETWORK=", `AGENTBOX_NETWORK=""`, "AGENTBOX_NETWORK=None", "AGENTBOX_NETWORK= , # all gone"} {
		if rules := mustLoad(t, text, nil).Network; len(rules) != 0 {
			t.Errorf("%s allows %v", text, rules)
		}
	}
}

func TestTheExampleAndTheManualShowEveryKeyAndItsDefault(t *testing.T) {
	example, exampleErr := os.ReadFile("../../config/agentbox.conf.example")
	manual, manualErr := os.ReadFile("../../docs/config.md")
	defaults, err := Load(filepath.Join(t.TempDir(), "missing"), variables{}.get)
	if exampleErr != nil || manualErr != nil || err != nil {
		t.Fatal(exampleErr, manualErr, err)
	}
	for _, key := range keys() {
		if !strings.Contains(string(example), "\n#"+key.name+"="+key.fallback+"\n") {
			t.Errorf("the example lacks %s=%s", key.name, key.fallback)
		}
		if !strings.Contains(string(manual), "| `"+key.name+"` |") {
			t.Errorf("the manual lacks %s", key.name)
		}
	}
	uncommented := regexp.MustCompile(`(?m)^#AGENTBOX`).ReplaceAllString(string(example), "AGENTBOX")
	for _, text := range []string{string(example), uncommented} {
		if got := mustLoad(t, text, nil); !reflect.DeepEqual(got, defaults) {
			t.Errorf("the example gives %+v, and the defaults are %+v", got, defaults)
		}
	}
}

func TestTheDefaultSizeFollowsTheHost(t *testing.T) {
	for _, c := range []struct {
		hostCPUs, cpus int
		hostMiB, mib   int64
	}{{1, 1, 1000, 1024}, {2, 2, 3900, 1792}, {8, 8, 12288, 4096}, {16, 8, 32768, 8192}, {128, 8, 1 << 20, 16384}} {
		if got := sizedFor(c.hostCPUs, c.hostMiB*units.MiB); got.CPUs != c.cpus || got.Memory != c.mib*units.MiB {
			t.Errorf("%+v: got %d CPUs and %d MiB", c, got.CPUs, got.Memory/units.MiB)
		}
	}
}
