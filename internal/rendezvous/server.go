package rendezvous

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"math/big"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// PinnedScheme opens the URL of a server that rankwire runs with TLS. Its
// certificate is derived from the secret, so each side proves the secret to the
// other and no file is distributed.
const PinnedScheme = "rankwire://"

const pinnedName = "rankwire"

// Server says how to reach NATS.
type Server struct {
	URL         string // one URL, or several joined by commas
	Credentials string // a NATS .creds file
	CA          string // PEM file of the authority that signed the server
	Cert, Key   string // PEM files of the client's certificate

	// Embedded says that the server lives and dies with the launcher, so a
	// refused or closed connection is final.
	Embedded bool

	Options []nats.Option // applied last
}

// Token is the NATS token of a server that rankwire runs for this secret.
func Token(secret string) string {
	return hex.EncodeToString(derive(secret, "server token"))
}

// PinnedTLS returns the TLS settings of both ends of a [PinnedScheme] connection.
func PinnedTLS(secret string) (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(derive(secret, "server certificate"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{pinnedName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}},
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ServerName:   pinnedName,
		MinVersion:   tls.VersionTLS13,
	}, nil
}

// redacted returns the server's URLs without passwords and tokens.
func (s Server) redacted() string {
	parts := strings.Split(s.URL, "://") // not at commas, which a password may hold
	for i, part := range parts {
		parts[i] = part[strings.LastIndexByte(part, '@')+1:]
	}
	return strings.Join(parts, "://")
}

func (s Server) options(secret string) (address string, options []nats.Option, err error) {
	options = []nats.Option{
		nats.Name("rankwire"),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
	}
	if s.Embedded {
		options = append(options, nats.NoReconnect(), nats.PingInterval(0), nats.FlusherTimeout(0)) // the launcher may be stopped
	} else {
		options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond),
			nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3))
	}
	address = s.URL
	rest, pinned := strings.CutPrefix(address, PinnedScheme)
	if pinned {
		config, err := PinnedTLS(secret)
		if err != nil {
			return "", nil, err
		}
		address = "tls://" + rest
		options = append(options, nats.Secure(config), nats.TLSHandshakeFirst())
	}
	// Other servers get no token: one that admits guests, as any with only a
	// system account does, refuses a client that offers one.
	if pinned || s.Embedded {
		options = append(options, nats.Token(Token(secret)))
	} else if s.Credentials != "" {
		options = append(options, nats.UserCredentials(s.Credentials))
	}
	if s.CA != "" {
		options = append(options, nats.RootCAs(s.CA))
	}
	if s.Cert != "" || s.Key != "" {
		options = append(options, nats.ClientCert(s.Cert, s.Key))
	}
	return address, append(options, s.Options...), nil
}
