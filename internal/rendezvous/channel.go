package rendezvous

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/codec"
)

// maxMessage bounds a control message, and so the values of one gather together.
// It is half of what a NATS server and client will queue for one subscriber.
const maxMessage = 32 << 20

// A fragment opens with its sender, the message's number, its own offset and
// the message's length.
const fragmentHeader = 8 + 4 + 4 + 4

// A channel carries messages of any size over NATS. Each fragment is sealed with
// the job's key and bound to its subject, so nothing is parsed before it has
// proved the secret, and the server cannot read it. A message that loses a
// fragment is lost.
type channel struct {
	conn     *nats.Conn
	prefix   string
	seal     cipher.AEAD
	instance uint64      // names this end among all that ever tried to join
	unheard  atomic.Bool // the server has answered a knock with "no responders"

	mu   sync.Mutex // keeps a message's fragments together
	sent uint32
	subs []*nats.Subscription
}

func newChannel(conn *nats.Conn, job Job) (*channel, error) {
	block, err := aes.NewCipher(job.Key("control"))
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &channel{conn: conn, prefix: job.Prefix() + ".control.", seal: seal, instance: rand.Uint64() | 1}, nil
}

// send publishes m. It fails only when m can never be sent: loss is for the
// protocol to repair.
func (c *channel) send(to address, m *message) error {
	data, err := codec.Marshal(m)
	if err != nil {
		return err
	}
	if len(data) > maxMessage {
		return fmt.Errorf("a control message of %d bytes exceeds the limit of %d", len(data), maxMessage)
	}
	room := int(c.conn.MaxPayload()) - fragmentHeader - c.seal.Overhead()
	if room <= 0 {
		return fmt.Errorf("the NATS server's max_payload of %d bytes is too small", c.conn.MaxPayload())
	}
	subject := c.prefix + string(to)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent++
	for offset := 0; offset < len(data); offset += room {
		piece := data[offset:min(offset+room, len(data))]
		plain := make([]byte, 0, fragmentHeader+len(piece)+c.seal.Overhead())
		plain = binary.LittleEndian.AppendUint64(plain, c.instance)
		plain = binary.LittleEndian.AppendUint32(plain, c.sent)
		plain = binary.LittleEndian.AppendUint32(plain, uint32(offset))
		plain = binary.LittleEndian.AppendUint32(plain, uint32(len(data)))
		plain = append(plain, piece...)
		if c.conn.Publish(subject, c.seal.Seal(plain[:0], nil, plain, []byte(to))) != nil {
			break
		}
	}
	return nil
}

// listen calls handle for each authentic message sent to the address, one at a
// time. It must not block.
func (c *channel) listen(at address, handle func(from uint64, m *message)) error {
	parts := assembler{}
	sub, err := c.conn.Subscribe(c.prefix+string(at), func(msg *nats.Msg) {
		if msg.Header.Get("Status") == noResponders {
			c.unheard.Store(true)
			return
		}
		fragment, err := c.seal.Open(msg.Data[:0], nil, msg.Data, []byte(at))
		if err != nil {
			return
		}
		c.unheard.Store(false)
		if from, data := parts.add(fragment); data != nil {
			if m, err := codec.Unmarshal[message](data, maxMessage); err == nil {
				handle(from, &m)
			}
		}
	})
	if err != nil {
		return err
	}
	c.subs = append(c.subs, sub)
	return nil
}

// noResponders is the status that a server gives to a request which no subscriber got.
const noResponders = "503"

// knock sends an empty request, which listeners ignore, to learn whether the server
// knows of any. If not, it sets unheard.
func (c *channel) knock(at address) {
	_ = c.conn.PublishRequest(c.prefix+string(at), c.prefix+string(toInstance(c.instance)), nil) // a closed connection is noticed elsewhere
}

// watch calls broken when the connection can no longer carry the job.
func (c *channel) watch(broken func(error)) {
	c.conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			broken(fmt.Errorf("%w; a job needs to publish and subscribe on rankwire.>", err))
		}
	})
	c.conn.SetClosedHandler(func(*nats.Conn) { broken(nats.ErrConnectionClosed) })
}

func (c *channel) close() {
	for _, sub := range c.subs {
		_ = sub.Unsubscribe() // fails only on a closed connection
	}
}

// An assembler holds each sender's unfinished message.
type assembler map[uint64]partial

type partial struct {
	number uint32
	data   []byte
}

// add takes a fragment, and returns the message that it completes, or nil.
func (a assembler) add(fragment []byte) (from uint64, whole []byte) {
	if len(fragment) < fragmentHeader {
		return 0, nil
	}
	from = binary.LittleEndian.Uint64(fragment)
	number := binary.LittleEndian.Uint32(fragment[8:])
	offset := int(binary.LittleEndian.Uint32(fragment[12:]))
	total := int(binary.LittleEndian.Uint32(fragment[16:]))
	piece := fragment[fragmentHeader:]
	switch held := a[from]; {
	case total > maxMessage || offset+len(piece) > total:
		return from, nil
	case offset == 0:
		whole = piece
	case held.number == number && len(held.data) == offset:
		whole = append(held.data, piece...)
	default: // a repeat, or what follows a loss
		return from, nil
	}
	if len(whole) < total {
		a[from] = partial{number, whole}
		return from, nil
	}
	delete(a, from)
	return from, whole
}
