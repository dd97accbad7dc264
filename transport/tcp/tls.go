package tcp

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/rankwire/rankwire/transport/internal/stream"
)

// sealBatch is how much is encrypted for one write. It bounds what a link holds,
// and with the records' overhead fits the kernel's largest packet.
const sealBatch = 63 << 10

// identity is a rank's TLS key. Every rank of the job can derive it, and so
// knows whom to expect; nobody else can.
func identity(key stream.Key, rank int) ed25519.PrivateKey {
	seed := key.DeriveFor("tls identity", rank)
	return ed25519.NewKeyFromSeed(seed[:])
}

func certificate(key stream.Key, rank int) (tls.Certificate, error) {
	private, template := identity(key, rank), &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}

func (s *session) startTLS() (*secure, error) {
	cert, err := s.certificate()
	if err != nil {
		return nil, err
	}
	expected := identity(s.key, s.peer).Public().(ed25519.PublicKey)
	config := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{cert},
		// Both ends pin the other's key, in place of names, dates and authorities.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !expected.Equal(state.PeerCertificates[0].PublicKey) {
				return fmt.Errorf("the certificate is not that of rank %d", s.peer)
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	c := &secure{Conn: s.conn}
	if s.calling {
		c.tls = tls.Client(c, config)
	} else {
		c.tls = tls.Server(c, config)
	}
	return c, c.tls.Handshake()
}

// secure is a pipe through TLS. It is also the connection under its tls.Conn:
// a blocking one for the handshake, and a non-blocking one once socket is set.
type secure struct {
	net.Conn
	tls    *tls.Conn
	socket *socket
	sealed []byte // encrypted; sealed[sent:] has not left
	sent   int
	dry    bool // the last read emptied the socket
}

// errDry pauses a tls.Conn, which resumes after a timeout in mid-record.
var errDry = os.ErrDeadlineExceeded

// Read gives the tls.Conn what has arrived.
func (c *secure) Read(p []byte) (int, error) {
	if c.socket == nil {
		return c.Conn.Read(p)
	}
	if c.dry {
		return 0, errDry
	}
	n, more, err := c.socket.read(nil, p)
	c.dry = !more
	if n == 0 && err == nil {
		err = errDry
	}
	return n, err
}

// Write takes all of p, because a tls.Conn cannot resume a write.
func (c *secure) Write(p []byte) (int, error) {
	if c.socket == nil {
		return c.Conn.Write(p)
	}
	c.sealed = append(c.sealed, p...)
	return len(p), nil
}

func (c *secure) read(p, q []byte) (total int, more bool, err error) {
	c.dry = false
	for _, part := range [][]byte{p, q} {
		for len(part) > 0 {
			n, err := c.tls.Read(part)
			total, part = total+n, part[n:]
			if errors.Is(err, errDry) {
				return total, false, nil
			} else if err != nil {
				return total, false, err
			}
		}
	}
	return total, true, nil
}

func (c *secure) write(p, q []byte) (total int, done bool, err error) {
	for {
		n, done, err := c.socket.write(c.sealed[c.sent:], nil)
		c.sent += n
		if !done {
			return total, false, err
		}
		c.sealed, c.sent = c.sealed[:0], 0
		if len(p)+len(q) == 0 {
			return total, true, nil
		}
		if len(p) == 0 {
			p, q = q, nil
		}
		first := min(len(p), sealBatch)
		second := 0
		if first == len(p) {
			second = min(len(q), sealBatch)
		}
		for _, part := range [][]byte{p[:first], q[:second]} {
			if _, err := c.tls.Write(part); err != nil {
				return total, false, err
			}
		}
		total, p, q = total+first+second, p[first:], q[second:]
	}
}
