package directory

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Two pools share a server. One of them also publishes junk, and a copy of a sealed
// message, on the other's subjects.
func TestOnlyHoldersOfTheSecretAreHeard(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	server, err := broker.Start(broker.Config{Secret: "the server's"})
	check(err)
	defer server.Close()
	dial := func(secret string) *Directory[string] {
		// The server admits anyone with its token, whatever their pool.
		address := server.InProcess()
		address.Options = append(address.Options, nats.Token(rendezvous.Token("the server's")))
		d, err := Dial[string](ctx, address, secret)
		check(err)
		t.Cleanup(d.Close)
		return d
	}
	listener, member, outsider := dial("ours"), dial("ours"), dial("theirs")
	const topic = "any name. *> \n"
	heard := make(chan string, 8)
	check(listener.Listen(topic, func(m string) { heard <- m }), listener.Answer("who", "team", "here"), listener.Flush(ctx))

	moved, err := member.encode(member.subject("another topic"), "moved")
	check(err, outsider.Tell(topic, "foreign"), outsider.publish(listener.subject(topic), "forged"),
		outsider.conn.Publish(listener.subject(topic), []byte("junk")), outsider.conn.Publish(listener.subject(topic), moved), outsider.Flush(ctx))
	check(member.Tell(topic, "real"))
	if got := <-heard; got != "real" {
		t.Errorf("heard %q", got)
	}
	if got, err := member.Ask(ctx, "who"); got != "here" || err != nil {
		t.Errorf("a member gets %q, %v", got, err)
	}
	if _, err := outsider.Ask(ctx, "who"); !errors.Is(err, ErrAbsent) {
		t.Errorf("an outsider gets %v", err)
	}
}
