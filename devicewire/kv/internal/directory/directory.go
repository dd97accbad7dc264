// Package directory carries the small messages with which the KV groups of
// different jobs find each other at a NATS server.
//
// A message is sealed with a key from the shared secret and bound to its subject,
// and subjects are keyed digests, so the server learns neither names nor contents,
// and holders of different secrets never hear each other. NATS may lose any
// message; callers repeat theirs.
package directory

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

const maxMessageBytes = 1 << 20

// ErrAbsent means that nobody listens on a topic just now.
var ErrAbsent = errors.New("nobody answers")

// A Directory is one rank's connection, for messages of type M. It is safe for
// concurrent use.
type Directory[M any] struct {
	conn   *nats.Conn
	keys   rendezvous.Job
	seal   cipher.AEAD
	denied atomic.Pointer[error] // the server's refusal of a subject
}

// Dial connects to the server, and keeps trying until ctx ends.
func Dial[M any](ctx context.Context, server rendezvous.Server, secret string) (*Directory[M], error) {
	d := &Directory[M]{keys: rendezvous.Job{ID: "kv directory", Secret: secret}}
	block, err := aes.NewCipher(d.keys.Key("messages"))
	if err != nil {
		return nil, err
	}
	d.seal, err = cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	// With its inbox under the prefix, a client needs no rights beyond rankwire.>.
	server.Options = append(server.Options, nats.CustomInboxPrefix(d.keys.Prefix()+".inbox"), nats.ErrorHandler(d.noteError))
	d.conn, err = server.Dial(ctx, secret)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Directory[M]) noteError(_ *nats.Conn, _ *nats.Subscription, err error) {
	if errors.Is(err, nats.ErrPermissionViolation) {
		d.denied.Store(new(fmt.Errorf("%w; a group needs to publish and subscribe on rankwire.>", err)))
	}
}

func (d *Directory[M]) subject(topic string) string {
	return d.keys.Prefix() + "." + hex.EncodeToString(d.keys.Key("topic " + topic)[:12])
}

func (d *Directory[M]) encode(subject string, m M) ([]byte, error) {
	plain, err := codec.Marshal(m)
	if err != nil {
		return nil, err
	}
	return d.seal.Seal(nil, nil, plain, []byte(subject)), nil
}

func (d *Directory[M]) decode(msg *nats.Msg) (m M, err error) {
	plain, err := d.seal.Open(nil, nil, msg.Data, []byte(msg.Subject))
	if err != nil {
		return m, err
	}
	return codec.Unmarshal[M](plain, maxMessageBytes)
}

// Listen calls handle with each authentic message on a topic, one at a time.
func (d *Directory[M]) Listen(topic string, handle func(M)) error {
	_, err := d.conn.Subscribe(d.subject(topic), func(msg *nats.Msg) {
		if m, err := d.decode(msg); err == nil {
			handle(m)
		}
	})
	return err
}

// Tell sends a message to all who listen on a topic.
func (d *Directory[M]) Tell(topic string, m M) error {
	return d.publish(d.subject(topic), m)
}

func (d *Directory[M]) publish(subject string, m M) error {
	data, err := d.encode(subject, m)
	if err != nil {
		return err
	}
	return d.conn.Publish(subject, data)
}

// Answer replies to each Ask on a topic. Of those who answer under one team's
// name, the server picks one each time.
func (d *Directory[M]) Answer(topic, team string, answer M) error {
	_, err := d.conn.QueueSubscribe(d.subject(topic), team, func(msg *nats.Msg) {
		_ = d.publish(msg.Reply, answer) // the asker repeats its question
	})
	return err
}

// Ask returns the first answer on a topic.
func (d *Directory[M]) Ask(ctx context.Context, topic string) (m M, err error) {
	msg, err := d.conn.RequestWithContext(ctx, d.subject(topic), nil)
	switch {
	case err == nil:
		return d.decode(msg)
	case errors.Is(err, nats.ErrNoResponders):
		return m, ErrAbsent
	case !d.conn.IsConnected():
		return m, fmt.Errorf("the NATS server is out of reach: %w", err)
	}
	return m, err
}

// Flush returns once the server has all that was sent. The context needs a deadline.
func (d *Directory[M]) Flush(ctx context.Context) error {
	err := d.conn.FlushWithContext(ctx)
	if denied := d.denied.Load(); denied != nil {
		return *denied
	}
	return err
}

// Close ends the connection.
func (d *Directory[M]) Close() { d.conn.Close() }
