package nats_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nats-io/nats-server/v2/server"
	client "github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/transport/nats"
	"github.com/rankwire/rankwire/transport/transporttest"
)

// Programs get this transport with "rankwire run --transport nats". Each rank
// then opens it like this, on its connection to the job's server.
func ExampleOpen() {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true})
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	defer s.Shutdown()
	conn, err := client.Connect(s.ClientURL())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	meeting := transporttest.NewMeetings(1)[0]
	t, err := nats.Open(context.Background(), meeting, nats.Config{Conn: conn, Prefix: "jobs.42", Secret: []byte("a random secret")})
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()
	fmt.Println(t.Name())
	// Output: nats
}
