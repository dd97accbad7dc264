package wait

import (
	"time"

	"github.com/rankwire/rankwire/transport"
)

// Pace is how long a rank stays in each stage of waiting.
type Pace struct {
	// PeekPolls and PeekYields bound the wait for the next frame in one peer's queue:
	// a few microseconds of polling, or when ranks outnumber cores, some yields.
	PeekPolls, PeekYields int
	// Polls is how many idle polls come before the first look at a clock.
	Polls int
	// Hold is how long polling keeps the core at least, and Spin how long it goes on at all.
	Hold, Spin time.Duration
	// Goroutines says that the peers need this process's threads.
	Goroutines bool
}

// PaceOf suits a rank's transports. Crowded says that ranks outnumber cores.
func PaceOf(transports []transport.Transport, crowded bool) Pace {
	p := Pace{Polls: 128, Hold: 16 * time.Microsecond}
	for i, t := range transports {
		traits := transport.TraitsOf(t)
		if i == 0 || traits.Spin < p.Spin {
			p.Spin = traits.Spin
		}
		p.Goroutines = p.Goroutines || traits.Goroutines
		if traits.Buffered {
			p.Polls = 4
		}
	}
	if crowded || p.Spin == 0 {
		p.Polls, p.Hold = 0, 0
	}
	if !crowded {
		p.PeekPolls = 128
	} else if !p.Goroutines {
		p.PeekYields = 32
	}
	return p
}
