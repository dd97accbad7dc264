package transporttest

import (
	"fmt"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/transport"
)

// Benchmark times round trips between two ranks, for frames of several sizes.
// A rank polls the given number of times in vain before it sleeps.
func Benchmark(b *testing.B, f Factory, spins int) {
	for _, size := range []int{8, 1 << 10, 64 << 10, transport.MaxPayload} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			x, y := f.connected(b)
			b.SetBytes(2 * int64(size))
			b.ReportAllocs()
			b.ResetTimer()
			var group sync.WaitGroup
			for _, d := range []*driver{x, y} {
				p := player{tr: d.tr, bell: d.bell, peer: 1 - d.rank, spins: spins, ball: make([]byte, size)}
				group.Go(func() { p.play(b.N) })
			}
			group.Wait()
		})
	}
}

// player is a sink that does no more than the engine must.
type player struct {
	tr     transport.Transport
	bell   chan struct{}
	peer   int
	spins  int
	header transport.Header
	ball   []byte
	at     int // bytes of the ball that have arrived
}

func (p *player) play(rounds int) {
	for turn := range 2 * rounds {
		if turn%2 == p.peer {
			p.wait(func() bool { p.tr.Poll(p); return p.at == len(p.ball) })
			p.at = 0
			continue
		}
		p.header.Len = uint32(len(p.ball))
		sent, begun := 0, false
		p.wait(func() bool {
			if !begun {
				sent, begun = p.tr.Begin(p.peer, &p.header, p.ball)
			} else if sent < len(p.ball) {
				sent += p.tr.Continue(p.peer, p.ball[sent:])
			}
			return p.tr.Flush() && sent == len(p.ball)
		})
	}
}

func (p *player) wait(try func() bool) {
	for spin := 0; !try(); spin++ {
		if spin < p.spins {
			continue
		}
		p.tr.Arm(p.bell)
		if try() {
			p.tr.Disarm()
			return
		}
		<-p.bell
	}
}

func (p *player) Begin(from int, _ *transport.Header, piece []byte) { p.Continue(from, piece) }
func (p *player) Continue(_ int, piece []byte)                      { p.at += copy(p.ball[p.at:], piece) }
func (p *player) Window(int) []byte                                 { return p.ball[p.at:] }
func (p *player) Broken(_ int, cause error)                         { panic(cause) }
