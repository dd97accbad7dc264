//go:build linux

package integration

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// plainNATS runs a server with a configuration file, as its operator would.
func plainNATS(t *testing.T, config string) *server.Server {
	return natsServer(t, must(server.ProcessConfigFile(writeFile(t, filepath.Join(t.TempDir(), "nats.conf"), "server_name: test\n"+config))))
}

// tlsConfig returns a server's tls block with extra settings, and the flag by which a job trusts it.
func tlsConfig(t *testing.T, extra string) (config, flag string) {
	web := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	web.Close()
	write := func(kind string, der []byte) string {
		return writeFile(t, filepath.Join(t.TempDir(), "file.pem"), string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	cert := write("CERTIFICATE", web.Certificate().Raw)
	key := write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)))
	return fmt.Sprintf("tls { cert_file: %q, key_file: %q, timeout: 60, %s }\n", cert, key, extra), " --nats-ca " + cert
}

func TestAServerThatWantsTheTLSHandshakeFirst(t *testing.T) {
	t.Parallel()
	config, trust := tlsConfig(t, "handshake_first: true")
	run(t, "-n 2 --nats "+plainNATS(t, config).ClientURL()+trust, "sum -steps 2").exits(0, "^$")
}

func TestAFullServerIsNamed(t *testing.T) {
	usual, trust := tlsConfig(t, "")
	first, _ := tlsConfig(t, "handshake_first: true")
	for name, c := range map[string]struct{ config, flags string }{
		"plain":           {"max_connections: 3", ""},
		"TLS":             {usual + "max_connections: 3", trust},
		"handshake first": {first + "max_connections: 3", trust},
		"account":         {"accounts { A { users = [{user: u, password: p}], limits { max_connections: 3 } } }\nno_auth_user: u", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, "-n 3 --nats "+plainNATS(t, c.config).ClientURL()+c.flags, "where").exits(1, "raise max_connections")
		})
	}
}
