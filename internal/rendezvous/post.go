package rendezvous

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/codec"
)

// maxMessage bounds a control message, and so the values of one gather together.
// It is half of what a NATS server and client will queue for one subscriber.
const maxMessage = 32 << 20

// A fragment opens with its sender, the message's number, its own offset and
// the message's length.
const fragmentHeader = 8 + 4 + 4 + 4

// A post carries messages of any size over NATS. Each fragment is sealed with
// the job's key and bound to its subject, so nothing is parsed before it has
// proved the secret, and the server cannot read it. A message that loses a
// fragment is lost.
type post struct {
	conn     *nats.Conn
	prefix   string
	seal     cipher.AEAD
	instance uint64 // names this end among all that ever tried to join

	mu   sync.Mutex // keeps a message's fragments together
	sent uint32
	subs []*nats.Subscription
}

func newPost(conn *nats.Conn, job Job) (*post, error) {
	block, err := aes.NewCipher(job.Key("control"))
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &post{conn: conn, prefix: job.Prefix() + ".control.", seal: seal, instance: rand.Uint64() | 1}, nil
}

// send publishes m. It fails only when m can never be sent: loss is for the
// protocol to repair.
func (p *post) send(to address, m *message) error {
	data, err := codec.Marshal(m)
	if err != nil {
		return err
	}
	if len(data) > maxMessage {
		return fmt.Errorf("a control message of %d bytes exceeds the limit of %d", len(data), maxMessage)
	}
	room := int(p.conn.MaxPayload()) - fragmentHeader - p.seal.Overhead()
	if room <= 0 {
		return fmt.Errorf("the NATS server's max_payload of %d bytes is too small", p.conn.MaxPayload())
	}
	subject := p.prefix + string(to)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sent++
	for offset := 0; offset < len(data); offset += room {
		piece := data[offset:min(offset+room, len(data))]
		plain := make([]byte, 0, fragmentHeader+len(piece)+p.seal.Overhead())
		plain = binary.LittleEndian.AppendUint64(plain, p.instance)
		plain = binary.LittleEndian.AppendUint32(plain, p.sent)
		plain = binary.LittleEndian.AppendUint32(plain, uint32(offset))
		plain = binary.LittleEndian.AppendUint32(plain, uint32(len(data)))
		plain = append(plain, piece...)
		if p.conn.Publish(subject, p.seal.Seal(plain[:0], nil, plain, []byte(to))) != nil {
			break
		}
	}
	return nil
}

// listen calls handle for each authentic message sent to the address, one at a
// time. It must not block.
func (p *post) listen(at address, handle func(from uint64, m *message)) error {
	parts := assembler{}
	sub, err := p.conn.Subscribe(p.prefix+string(at), func(msg *nats.Msg) {
		fragment, err := p.seal.Open(msg.Data[:0], nil, msg.Data, []byte(at))
		if err != nil {
			return
		}
		if from, data := parts.add(fragment); data != nil {
			if m, err := codec.Unmarshal[message](data, maxMessage); err == nil {
				handle(from, &m)
			}
		}
	})
	if err != nil {
		return err
	}
	p.subs = append(p.subs, sub)
	return nil
}

// watch calls broken when the connection can no longer carry the job.
func (p *post) watch(broken func(error)) {
	p.conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			broken(fmt.Errorf("%w; a job needs to publish and subscribe on rankwire.>", err))
		}
	})
	p.conn.SetClosedHandler(func(*nats.Conn) { broken(nats.ErrConnectionClosed) })
}

func (p *post) close() {
	for _, sub := range p.subs {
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
