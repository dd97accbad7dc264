package tcp

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// A handshake has these steps. Messages have fixed sizes, and each ends with a
// MAC over all that was said so far, which is checked before anything is read
// from the message.
//
//  1. The caller sends both ranks, whether it wants TLS, and a nonce.
//  2. The listener sends whether it wants TLS, and a nonce.
//  3. The caller sends a bare MAC, which proves that step 1 was no replay. The
//     listener answers with another, as a promise not to drop the connection.
//  4. TLS starts, if either end wants it.
//  5. The lower rank says whether to keep this connection. It keeps the first,
//     so a pair has one, however many were dialled from either end.
const (
	protocol  = "rankwire tcp 2"
	nonceSize = 16
	macSize   = 32

	keep, drop = 'k', 'd'
)

var errImpostor = errors.New("did not prove the job's secret")

// session is one connection's handshake.
type session struct {
	*connector
	conn       net.Conn
	transcript []byte
	peer       int
	calling    bool
	encrypt    bool
}

// shake runs a handshake whose first three steps are prove, and publishes the
// connection if it is chosen. It closes conn.
func (c *connector) shake(ctx context.Context, conn net.Conn, prove func(*session) error) error {
	defer conn.Close()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	defer keepOpen()
	s := &session{connector: c, conn: conn}
	s.encrypt = c.cfg.ForceTLS || !c.cfg.Plaintext && !c.cfg.Loopback && !withinHost(conn)
	if err := prove(s); err != nil {
		return err
	}
	var talk io.ReadWriter = conn
	var secured *secure
	if s.encrypt {
		var err error
		if secured, err = s.startTLS(); err != nil {
			return fmt.Errorf("tls: %w", err)
		}
		talk = secured.tls
	}

	decides := c.rank < s.peer
	verdict := []byte{drop}
	if !decides {
		if _, err := io.ReadFull(talk, verdict); err != nil || verdict[0] != keep {
			return err
		}
	}
	if !keepOpen() {
		return ctx.Err()
	}
	if !c.settle(s.peer) {
		if decides {
			_, _ = talk.Write(verdict) // the peer also copes with a bare hang-up
		}
		return nil
	}
	o := outcome{peer: s.peer}
	if decides {
		_, o.err = talk.Write([]byte{keep})
	}
	if o.err == nil {
		o.socket, o.err = detach(conn)
	}
	o.pipe = o.socket
	if o.err != nil {
		o.err = fmt.Errorf("tcp link to %s: %w", conn.RemoteAddr(), o.err)
	} else if secured != nil {
		secured.socket, o.pipe = o.socket, secured
	}
	c.publish(o)
	return nil
}

// call takes the caller's part in the first three steps.
func (s *session) call(peer int) error {
	s.peer, s.calling = peer, true
	hello := binary.LittleEndian.AppendUint32(nil, uint32(s.rank))
	hello = binary.LittleEndian.AppendUint32(hello, uint32(peer))
	if err := s.say(s.appendOffer(hello)); err != nil {
		return err
	}
	reply, err := s.hear(1 + nonceSize)
	if err != nil {
		return err
	}
	s.encrypt = s.encrypt || reply[0] != 0
	if err := s.say(nil); err != nil {
		return err
	}
	_, err = s.hear(0)
	return err
}

// answer takes the listener's part in the first three steps.
func (s *session) answer() error {
	hello, err := s.hear(8 + 1 + nonceSize)
	if err != nil {
		return err
	}
	from, to := int(binary.LittleEndian.Uint32(hello)), int(binary.LittleEndian.Uint32(hello[4:]))
	if to != s.rank || from == s.rank || from >= len(s.addresses) {
		// Hosts can share a private address, such as a container bridge's.
		return fmt.Errorf("rank %d called for rank %d", from, to)
	}
	s.peer, s.encrypt = from, s.encrypt || hello[8] != 0
	if err := s.say(s.appendOffer(nil)); err != nil {
		return err
	}
	if _, err := s.hear(0); err != nil {
		return err
	}
	s.forget(s.conn)
	return s.say(nil)
}

// appendOffer appends the wish for TLS and a nonce.
func (s *session) appendOffer(b []byte) []byte {
	offer := make([]byte, 1+nonceSize)
	if s.encrypt {
		offer[0] = 1
	}
	rand.Read(offer[1:])
	return append(b, offer...)
}

// sign adds a message to the transcript and returns its MAC.
func (s *session) sign(message []byte) []byte {
	mac := s.key.Derive(protocol, s.transcript, message)
	s.transcript = mac[:]
	return mac[:]
}

func (s *session) say(message []byte) error {
	_, err := s.conn.Write(append(message, s.sign(message)...))
	return err
}

func (s *session) hear(size int) ([]byte, error) {
	data := make([]byte, size+macSize)
	if _, err := io.ReadFull(s.conn, data); err != nil {
		return nil, err
	}
	if !hmac.Equal(data[size:], s.sign(data[:size])) {
		return nil, errImpostor
	}
	return data[:size], nil
}
