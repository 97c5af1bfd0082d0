//go:build e2e

package e2e

import (
	"testing"

	"agentbox/internal/assert"
)

// importImage makes an image of the guest's own programs, since none can be pulled.
const importImage = `programs="/bin/sh /usr/bin/curl /usr/bin/cat"
gcc -x c -o /tmp/web - <<'END'
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
	struct sockaddr_in any = {AF_INET, htons(80)};
	char request[4096];
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&any, sizeof any) || listen(listener, 8)) return 1;
	for (int client; (client = accept(listener, 0, 0)) >= 0; close(client))
		if (read(client, request, sizeof request) > 0) dprintf(client, "HTTP/1.0 200 OK\r\n\r\nfrom web\n");
}
END
tar -chP $programs /tmp/web $(ldd $programs | grep -o '/[^ ]*\.so[^ ]*' | sort -u) | docker import - tools`

const composeFile = `services:
  web:
    image: tools
    command: /tmp/web
    init: true
    ports: ["8000:80"]
  client:
    build:
      dockerfile_inline: |
        FROM tools
        RUN curl -fsS $LISTED >/fetched
    command: [sh, -c, "cat /fetched; curl -fsS --retry 9 --retry-all-errors http://web/"]
    depends_on: [web]
`

func TestComposeRunsUnderTheNetworkRules(t *testing.T) {
	p := newProject(t)
	p.Commit("compose.yaml", composeFile, "Add a Compose project")
	p.create()
	listed, unlisted := newServer(t, says("from the host\n")), newServer(t, says("unlisted"))
	p.agentbox("allow", listed.rule())
	p.guestFails("pgrep dockerd")

	p.guest(importImage)
	compose := "LISTED=" + listed.guestURL() + " docker compose "
	assert.Contains(t, p.guest(compose+"run --rm client"), "from the host\nfrom web")
	assert.Contains(t, p.guest("curl -fsS localhost:8000"), "from web")

	fetch := " curl -fsS -m 20 " + unlisted.guestURL()
	p.guestFails("docker run --rm tools" + fetch)
	assert.Contains(t, p.agentbox("blocked"), unlisted.rule())
	p.guestFails("docker run --rm --privileged --network host tools" + fetch)
	assert.Contains(t, p.guestFails("docker pull "+hostAlias+":"+unlisted.port+"/image"), "agentbox allow "+unlisted.rule())
	if n := unlisted.connections.Load(); n != 0 {
		t.Errorf("the unlisted server saw %d connections", n)
	}
}
