package gpu

import (
	"context"
	"errors"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A burst is the passes that are queued between two waits for the device. Its
// page holds the control block, a tally for each pass, and then their code.
const (
	burstPasses = 64 // a survey has a bit for each
	tallyBytes  = int(unsafe.Sizeof(tally{}))
	codeOffset  = controlBytes + burstPasses*tallyBytes
)

// burstBytes returns a size of page that holds any one pass, a whole burst of
// branches, and the columns of a survey.
func burstBytes(words int) int {
	largestSweep := int(unsafe.Sizeof(sweep{})) + 8*(program.MaxProbes*2*words+1<<program.MaxProbes)
	return codeOffset + max(largestSweep, 8*128*words, burstPasses*(int(unsafe.Sizeof(branch{}))+8*4*words))
}

// Each launch of a burst has a stamp, by which a halt says where it happened.
const (
	selecting = iota + 1
	pairing
	spawning
	phases
)

// apply takes the terms through a script. Unless limit is 0, it gives up once
// they are more than that.
func (s *store) apply(ctx context.Context, script *script, limit int, total *propagate.Tally) error {
	for passes := script.passes; len(passes) > 0 && s.live > 0 && !total.Overflow; {
		window := s.fitting(passes)
		passes = passes[len(window):]
		burst, err := s.dropIdle(ctx, window)
		if err != nil {
			return err
		}
		if err := s.runBurst(ctx, script, burst, limit, total); err != nil {
			return err
		}
	}
	return nil
}

// fitting returns as many of the first passes as a page holds.
func (s *store) fitting(passes []pass) []pass {
	n, room := min(len(passes), burstPasses), (len(s.page.host)-codeOffset)/8
	for passes[n-1].to-passes[0].from > room {
		n--
	}
	return passes[:n]
}

// runBurst runs passes that fit a page, adding memory whenever they halt.
func (s *store) runBurst(ctx context.Context, script *script, burst []pass, limit int, total *propagate.Tally) error {
	if len(burst) == 0 {
		return nil
	}
	if err := s.compactIfSparse(ctx); err != nil {
		return err
	}
	if limit == 0 {
		if err := s.addHeadroom(); err != nil {
			return err
		}
	}
	tallies := device.View[tally](s.page.host[controlBytes:codeOffset])
	var unfinished uint64 // the length of the list of a pass that halted while spawning
	for {
		clear(tallies)
		tallies[0].listed = unfinished
		sent := codeOffset + copy(s.page.host[codeOffset:], device.Bytes(script.code[burst[0].from:burst[len(burst)-1].to]))
		if err := s.round(ctx, sent, controlBytes+len(burst)*tallyBytes, func() error { return s.queue(burst, unfinished > 0) }); err != nil {
			return err
		}

		for i, p := range burst {
			total.Growth[p.op] += tallies[i].growth
			total.Discarded.Abs += tallies[i].abs
			total.Discarded.Squared += tallies[i].squared
			s.live += int(tallies[i].growth)
			total.Overflow = total.Overflow || limit > 0 && s.live > limit
		}
		halt, unplaced := int(s.control.halt), max(0, s.rows()-s.capacity())
		s.control.halt, s.control.rows = 0, uint64(s.rows()-unplaced)
		total.Overflow = total.Overflow || limit > 0 && s.live+unplaced > limit
		if total.Overflow || halt == 0 {
			return nil
		}

		burst = burst[halt/phases:]
		listed := tallies[halt/phases].listed
		var err error
		if halt%phases == pairing {
			unfinished = 0
			err = s.growScratch(int(listed))
		} else {
			unfinished = listed
			err = s.makeRoom(ctx, unplaced)
		}
		if err != nil {
			return err
		}
	}
}

// queue launches a burst. To resume it skips to the spawning of the first pass.
func (s *store) queue(burst []pass, resume bool) error {
	// Grids are sized for the most that there can be, since only the device knows more.
	scan, join := s.grid(s.capacity(), tile), s.grid(s.list.Len/4, threads)
	for i, p := range burst {
		launch := func(k *device.Kernel, grid device.Grid, phase int) error {
			if resume && i == 0 && phase != spawning {
				return nil
			}
			return s.launch(k, grid, device.InOut(s.page.Slice(controlBytes+i*tallyBytes, tallyBytes)),
				device.In(s.page.Slice(codeOffset+8*(p.from-burst[0].from), 8*(p.to-p.from))), device.Int(i*phases+phase))
		}
		var err error
		if p.axis != nil {
			err = launch(selectKernel, scan, selecting)
			if err == nil {
				err = errors.Join(launch(pairKernel, join, pairing), launch(spawnKernel, join, spawning))
			}
		} else {
			err = launch(sweepKernel, scan, selecting)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
