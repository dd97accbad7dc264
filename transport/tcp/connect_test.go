package tcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/netif"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/stream"
	"github.com/rankwire/rankwire/transport/transporttest"
)

func connectorOf(tr transport.Transport) *connector { return tr.(*Transport).connector }

func addressOf(tr transport.Transport) string { return connectorOf(tr).listener.Addr().String() }

func listenOnLoopback(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func dialStray(t *testing.T, address string, says []byte) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_, _ = conn.Write(says) // may be cut off
	return conn
}

// expectDropped fails unless the listener hangs up, having said at most limit bytes.
func expectDropped(t *testing.T, conn net.Conn, limit int64) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	if n, err := io.Copy(io.Discard, conn); n > limit || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a stray got %d bytes, and then %v", n, err)
	}
}

// oneWay sends a frame from rank 0, which alone dials, and lets rank 1 answer.
func oneWay(t *testing.T, all []transport.Transport) {
	connectorOf(all[0]).request(1)
	eventually(t, "rank 1 is called", connectorOf(all[1]).hasNews.Load)
	transporttest.Exchange(t, all, 8, 100000)
}

func TestTheRealAddressWinsTheRace(t *testing.T) {
	all, otherJob := openJob(t, 3, nil), openJob(t, 2, nil) // with the same secret
	silent := listenOnLoopback(t).Addr().String()
	connectorOf(all[0]).addresses[1] = []string{silent, addressOf(otherJob[1]), addressOf(all[2]), addressOf(all[1])}
	oneWay(t, all[:2])
	for _, bystander := range []transport.Transport{otherJob[1], all[2]} {
		if connectorOf(bystander).hasNews.Load() {
			t.Error("a rank accepted a call meant for another")
		}
	}
}

func TestFailureListsEveryAddress(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	silent, refusing := listenOnLoopback(t).Addr().String(), "127.0.0.1:1"
	all := openJob(t, 2, func(_ int, cfg *Config) {
		cfg.Timeout = timeout
		cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == refusing {
				return nil, errors.New("connection refused")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	})
	otherJob := addressOf(openJob(t, 2, nil)[1])
	connectorOf(all[0]).addresses[1] = []string{refusing, otherJob, silent}
	err := transporttest.AwaitBroken(t, all[0], 2, 1)
	for _, want := range []string{"rank 1", refusing + ": connection refused", otherJob + ": ", silent + ": no answer in 2s"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q lacks %q", err, want)
		}
	}
}

func TestWrongSecretIsRefused(t *testing.T) {
	all := openJob(t, 2, func(rank int, cfg *Config) { cfg.Secret = []byte{byte(rank)} })
	if err := transporttest.AwaitBroken(t, all[0], 2, 1); !strings.Contains(fmt.Sprint(err), "hung up during the handshake") {
		t.Errorf("got %v", err)
	}
	if connectorOf(all[1]).hasNews.Load() {
		t.Error("the failed call affected its target")
	}
}

func TestStraysAreDropped(t *testing.T) {
	all := openJob(t, 2, nil)
	address := addressOf(all[1])
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Errorf("a one-host job listens on %s", address)
	}
	expectDropped(t, dialStray(t, address, bytes.Repeat([]byte{0xff}, 100000)), 0)
	expectDropped(t, dialStray(t, address, []byte(strings.Repeat("GET / HTTP/1.1\r\n", 10))), 0)
	oldest := dialStray(t, address, nil)
	for range spareUnproven + 10 {
		dialStray(t, address, []byte("half"))
	}
	expectDropped(t, oldest, 0)
	oneWay(t, all)
}

// tap is a proxy that records what callers send.
type tap struct {
	mu   sync.Mutex
	seen []byte
	bend int // the offset of a byte to change, or 0
}

func (p *tap) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := p.bend - len(p.seen); p.bend > 0 && at >= 0 && at < len(b) {
		b[at] ^= 1
	}
	p.seen = append(p.seen, b...)
	return len(b), nil
}

func (p *tap) recording() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Clone(p.seen)
}

// insert puts the tap between rank 0 and rank 1.
func (p *tap) insert(t *testing.T, all []transport.Transport) {
	listener := listenOnLoopback(t)
	connectorOf(all[0]).addresses[1] = []string{listener.Addr().String()}
	go func() {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		defer caller.Close()
		target, err := net.Dial("tcp", addressOf(all[1]))
		if err != nil {
			return
		}
		defer target.Close()
		go io.Copy(caller, target) //nolint:errcheck // ends when either closes
		_, _ = io.Copy(io.MultiWriter(p, target), caller)
	}()
}

// farAway is a connection that seems to have left the host.
type farAway struct{ *net.TCPConn }

func (farAway) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 99), Port: 1} }

func TestWhichLinksAreEncrypted(t *testing.T) {
	for name, c := range map[string]struct {
		far, plaintext, listenerInsists, encrypted bool
	}{
		"within a host":     {},
		"between hosts":     {far: true, encrypted: true},
		"trusted network":   {far: true, plaintext: true},
		"one end wants TLS": {plaintext: true, listenerInsists: true, encrypted: true},
	} {
		t.Run(name, func(t *testing.T) {
			all := openJob(t, 2, func(rank int, cfg *Config) { cfg.ForceTLS = rank == 1 && c.listenerInsists })
			caller := &connectorOf(all[0]).cfg // it listens on loopback all the same
			caller.Loopback, caller.Plaintext = false, c.plaintext
			if c.far {
				caller.Dial = func(_ context.Context, network, address string) (net.Conn, error) {
					conn, err := net.Dial(network, address)
					if err != nil {
						return nil, err
					}
					return farAway{conn.(*net.TCPConn)}, nil
				}
			}
			var p tap
			p.insert(t, all)
			oneWay(t, all)
			text := []byte("a recognisable payload")
			before := len(p.recording())
			all[0].Begin(1, &transport.Header{Len: uint32(len(text))}, text)
			eventually(t, "the frame passes", func() bool { return all[0].Flush() && len(p.recording()) >= before+32+len(text) })
			if bytes.Contains(p.recording(), text) == c.encrypted {
				t.Errorf("encrypted should be %v", c.encrypted)
			}
			if bytes.Contains(p.recording(), caller.Secret) {
				t.Error("the secret was sent")
			}
		})
	}
}

func TestReplayedHandshakeIsRefused(t *testing.T) {
	all := openJob(t, 2, nil)
	var p tap
	p.insert(t, all)
	oneWay(t, all)
	c := connectorOf(all[1])
	c.mu.Lock()
	c.settled[0] = false // as if the first call had never come
	c.mu.Unlock()
	expectDropped(t, dialStray(t, addressOf(all[1]), p.recording()), 1+nonceSize+macSize)
	if c.hasNews.Load() {
		t.Error("the replay was accepted")
	}
}

// verdict is a sink that notes only why a link broke.
type verdict struct{ cause error }

func (*verdict) Begin(int, *transport.Header, []byte) {}
func (*verdict) Continue(int, []byte)                 {}
func (*verdict) Window(int) []byte                    { return nil }
func (v *verdict) Broken(_ int, cause error)          { v.cause = cause }

func TestChangedByteBreaksAnEncryptedLink(t *testing.T) {
	all := openJob(t, 2, func(_ int, cfg *Config) { cfg.ForceTLS = true })
	p := tap{bend: 12000}
	p.insert(t, all)
	for range 3 {
		all[0].Begin(1, &transport.Header{Len: 8000}, make([]byte, 8000))
	}
	var v verdict
	eventually(t, "the link breaks", func() bool { all[0].Flush(); all[1].Poll(&v); return v.cause != nil })
	if !strings.Contains(v.cause.Error(), "tls") {
		t.Errorf("got %v", v.cause)
	}
}

func TestPortRange(t *testing.T) {
	busy := listenOnLoopback(t).Addr().(*net.TCPAddr).Port
	first := min(busy, 65535-63)
	all := openJob(t, 4, func(_ int, cfg *Config) { cfg.PortMin, cfg.PortMax = first, first+63 })
	for _, tr := range all {
		if port := int(netip.MustParseAddrPort(addressOf(tr)).Port()); port < first || port > first+63 || port == busy {
			t.Errorf("listens on %d; the range starts at %d and %d is busy", port, first, busy)
		}
	}
	transporttest.Exchange(t, all, 8)
}

func TestOneRanksFailureToOpenReachesAll(t *testing.T) {
	busy := listenOnLoopback(t).Addr().(*net.TCPAddr).Port
	secret := []byte("secret")
	for want, bad := range map[string]Config{
		fmt.Sprintf("every port in %d-%d is in use", busy, busy): {Secret: secret, PortMin: busy, PortMax: busy},
		"9-8 is not a range":      {Secret: secret, PortMin: 9, PortMax: 8},
		"0-70000 is not a range":  {Secret: secret, PortMax: 70000},
		"Plaintext and ForceTLS":  {Secret: secret, Plaintext: true, ForceTLS: true},
		`network "10.1/16": want`: {Secret: secret, Network: "10.1/16"},
		"no secret":               {},
	} {
		var group sync.WaitGroup
		for rank, m := range transporttest.NewMeetings(2) {
			cfg := []Config{{Secret: secret}, bad}[rank]
			cfg.Loopback = true
			group.Go(func() {
				if _, err := Open(t.Context(), m, cfg); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("rank %d: got %v, want %q", rank, err, want)
				}
			})
		}
		group.Wait()
	}
}

func TestAdvertisedAddresses(t *testing.T) {
	parse := func(list string) (ips []netip.Addr) {
		for word := range strings.FieldsSeq(list) {
			ips = append(ips, netip.MustParseAddr(word))
		}
		return ips
	}
	for _, c := range []struct{ via, table, want string }{
		{"10.0.0.5", "127.0.0.1 172.17.0.1 10.0.0.5 fe80::1 fd00::5", "10.0.0.5 172.17.0.1 fd00::5"},
		{"127.0.0.1", "127.0.0.1 10.0.0.5", "127.0.0.1 10.0.0.5"},
		{"fd00::5", "::1 fe80::1 fd00::5", "fd00::5"},
		{"fe80::1", "::1 fe80::2 fe80::1", "fe80::1 fe80::2"},
		{"169.254.3.3", "127.0.0.1", "169.254.3.3"},
		{"0.0.0.0", "127.0.0.1 10.0.0.5", "10.0.0.5"},
		{"0.0.0.0", "127.0.0.1 ::1", "127.0.0.1 ::1"},
	} {
		var table netif.Table
		for _, ip := range parse(c.table) {
			table = append(table, netif.Address{IP: ip})
		}
		if got := candidates(netip.MustParseAddr(c.via), table); !slices.Equal(got, parse(c.want)) {
			t.Errorf("via %s among %s: got %v, want %s", c.via, c.table, got, c.want)
		}
	}
}

// exhausted is the listener of a process that has no descriptor to spare.
type exhausted struct{ net.Listener }

func (exhausted) Accept() (net.Conn, error) { return nil, syscall.EMFILE }

func TestRunningOutOfDescriptorsIsReported(t *testing.T) {
	t.Parallel()
	c := newConnector(Config{}, 0, make([][]string, 2), stream.Key{}, exhausted{listenOnLoopback(t)}, new(stream.Bell))
	defer c.close()
	eventually(t, "the rank gives up", c.hasNews.Load)
	if o := c.news()[0]; o.peer != 1 || !errors.Is(o.err, syscall.EMFILE) || !strings.Contains(o.err.Error(), "ulimit -n") {
		t.Errorf("got %+v", o)
	}
}
