//go:build linux

package integration

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func natsServer(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.NoSigs = "127.0.0.1", true
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func TestLosingOneServerOfACluster(t *testing.T) {
	for _, transport := range []string{"auto", "nats"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			var cluster []*server.Server
			var urls, routes []string
			for i := range 3 {
				options := &server.Options{ServerName: fmt.Sprint("s", i), Cluster: server.ClusterOpts{Name: "c", Host: "127.0.0.1", Port: -1, PoolSize: -1}}
				if i > 0 {
					options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
				}
				s := natsServer(t, options)
				cluster, urls, routes = append(cluster, s), append(urls, s.ClientURL()), append(routes, "nats://"+s.ClusterAddr().String())
			}
			eventually(func() bool { return cluster[0].NumRoutes()+cluster[1].NumRoutes()+cluster[2].NumRoutes() == 6 })
			file := filepath.Join(t.TempDir(), "stop")
			p := run(t, "-n 4 --transport "+transport+" --nats "+strings.Join(urls, ","), "resilient -length 1000 -until "+file)
			p.ready(4)
			busiest := cluster[0]
			for _, s := range cluster {
				if s.NumClients() > busiest.NumClients() {
					busiest = s
				}
			}
			busiest.Shutdown()
			writeFile(t, file, "")
			p.exits(0, "^$").await(&p.stdout, 4, "finished with 4")
		})
	}
}

func TestTheOnlyServerRestartsOrDies(t *testing.T) {
	t.Parallel()
	s, file := natsServer(t, &server.Options{}), filepath.Join(t.TempDir(), "stop")
	port := s.Addr().(*net.TCPAddr).Port
	p := run(t, "-n 3 --nats "+s.ClientURL(), "resilient -until "+file)
	p.ready(3)
	s.Shutdown()
	s = natsServer(t, &server.Options{Port: port})
	writeFile(t, file, "")
	p.exits(0, "^$")

	p = run(t, "-n 3 --heartbeat-timeout 3 --nats "+s.ClientURL(), "resilient")
	p.ready(3)
	s.Shutdown()
	p.exits(1, "first cause: .*NATS")
}

func TestCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	accounts := &server.MemAccResolver{}
	if err := accounts.Store(must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	claims := jwt.NewUserClaims(must(user.PublicKey()))
	claims.Pub.Allow.Add("rankwire.>")
	claims.Sub.Allow.Add("rankwire.>")
	creds := writeFile(t, filepath.Join(dir, "user.creds"), string(must(jwt.FormatUserConfig(must(claims.Encode(account)), must(user.Seed())))))

	web := httptest.NewTLSServer(nil) // for its certificate, which is valid for 127.0.0.1
	web.Close()
	ca := writeFile(t, filepath.Join(dir, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	s := natsServer(t, &server.Options{
		TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts, MaxPayload: 4096,
		TLSConfig: &tls.Config{Certificates: web.TLS.Certificates}, TLSTimeout: 60, AuthTimeout: 60,
	})
	flags := "-n 3 --transport nats --nats " + s.ClientURL()
	run(t, flags+" --nats-ca "+ca+" --nats-creds "+creds, "sum -steps 3 -length 10000").exits(0, "^$")
	run(t, flags+" --nats-ca "+ca, "where").exits(1, "(?i)authorization violation")
	run(t, flags+" --nats-creds "+creds, "where").exits(1, "certificate")
}

func TestALateRankAndACutConnection(t *testing.T) {
	t.Parallel()
	s, proxy := natsServer(t, &server.Options{}), must(net.Listen("tcp", "127.0.0.1:0"))
	defer proxy.Close()
	var connections atomic.Int32
	go func() {
		for {
			client, err := proxy.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				upstream := must(net.Dial("tcp", s.Addr().String()))
				defer upstream.Close()
				go io.Copy(client, upstream) //nolint:errcheck // ends with the connection
				if connections.Add(1) == 1 {
					_, _ = io.CopyN(upstream, client, 500) // past the handshake, and into the hello
				} else {
					_, _ = io.Copy(upstream, client)
				}
			}()
		}
	}()
	meeting := []string{"RANKWIRE_NATS=nats://" + proxy.Addr().String(), "RANKWIRE_SECRET=s"}
	ranks := byHand(t, meeting, three, "sum -steps 3", 1, 2)
	time.Sleep(500 * time.Millisecond) // so that their first hellos find nobody
	for _, p := range append(ranks, byHand(t, meeting, three, "sum -steps 3", 0)...) {
		p.exits(0, "^$")
	}
	if n := connections.Load(); n != 4 {
		t.Errorf("three ranks made %d connections, want one more", n)
	}
}

// A cluster whose only configured account is the system's admits everyone else as a guest.
func TestAServerThatAdmitsGuests(t *testing.T) {
	t.Parallel()
	conf := writeFile(t, filepath.Join(t.TempDir(), "nats.conf"), `accounts { $SYS { users = [{user: admin, password: p}] } }`)
	s := natsServer(t, must(server.ProcessConfigFile(conf)))
	run(t, "-n 2 --nats "+s.ClientURL(), "sum -steps 2").exits(0, "^$")
}
