package fileio

import (
	"context"

	"github.com/rankwire/rankwire/internal/layout"
)

const (
	// nearby is the longest run, and the longest hole, that cost less to copy than a system call.
	nearby = 16 << 10
	// mapBytes bounds one mapping.
	mapBytes = 32 << 20
	// leastMapped is how many writes cost as much as making a mapping.
	leastMapped = 8
)

// cluster is short runs that follow each other closely in the file. It counts in units.
type cluster struct {
	runs, size int
	low, high  int
}

// limits has the longest run, the longest hole and the greatest width of a cluster.
type limits struct{ run, hole, width int }

// closely returns the limits within which copying the holes is cheaper than more system calls.
func closely(unit, width int) limits { return limits{nearby / unit, nearby / unit, width / unit} }

// clusterAt returns the longest cluster from a unit of the packed form on. A long run is one by itself.
func clusterAt(where *layout.Layout, at int, most limits) (c cluster) {
	where.Strips(at, where.Size()-at, func(s layout.Strip) bool {
		if c.runs == 0 {
			c.low, c.high = s.Offset, s.Offset
		}
		hole, room := s.Offset-c.high, c.low+most.width-s.Offset-s.Length
		short := s.Length <= most.run && room >= 0
		if c.runs > 0 && (!short || hole < 0 || hole > most.hole) {
			return false
		}
		count := 1
		if hole := s.Stride - s.Length; short && hole >= 0 && hole <= most.hole {
			count = min(s.Count, room/s.Stride+1)
		}
		c.runs, c.size, c.high = c.runs+count, c.size+count*s.Length, s.Offset+(count-1)*s.Stride+s.Length
		return short && count == s.Count
	})
	return c
}

// clusters makes an access with a few system calls for each cluster.
func (f *File) clusters(ctx context.Context, a Access) (moved int, err error) {
	most := closely(a.Unit, stripeBytes)
	if a.Write && f.Method == Map { // the pages of a hole are never touched
		most.hole, most.width = mapBytes/a.Unit, mapBytes/a.Unit
	}
	for moved < a.Data.Len {
		at := moved / a.Unit
		c := clusterAt(a.Where, at, most)
		data := a.Data.Slice(moved, c.size*a.Unit)
		var n int
		if c.size == c.high-c.low {
			n, err = f.run(ctx, a.Write, data, a.position(c.low))
		} else {
			n, err = f.scattered(ctx, Access{a.Write, a.Where.Slice(at, c.size).Moved(-c.low), a.position(c.low), a.Unit, data}, c.runs)
		}
		moved += n
		if n < data.Len {
			return moved, err
		}
	}
	return moved, nil
}

// scattered makes the access of one cluster, which starts at its Base.
func (f *File) scattered(ctx context.Context, a Access, runs int) (int, error) {
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case !a.Write || f.Method == Sieve || f.Method == SieveLocked:
		return f.sieve(a)
	case f.Method == Map && runs >= leastMapped && f.writeMapped(a):
		return a.Data.Len, nil
	}
	moved := 0
	for offset, units := range a.Where.Runs {
		n, err := f.run(ctx, true, a.Data.Slice(moved, units*a.Unit), a.position(offset))
		moved += n
		if err != nil {
			return moved, err
		}
	}
	return moved, nil
}

// sieve reads a cluster with its holes, and for a write puts them back.
func (f *File) sieve(a Access) (int, error) {
	staging := takeBuffer()
	defer staging.release()
	_, high := a.Where.Bounds()
	buf := staging[:high*a.Unit]
	n, err := f.access(false, buf, a.Base)
	if err != nil {
		return 0, err
	}
	picked, _ := a.Where.Over(buf, a.Unit) // the buffer was cut to the cluster
	if !a.Write {
		if n < len(buf) {
			picked = picked.Slice(0, a.Where.Before(n/a.Unit)*a.Unit)
		}
		layout.Copy(a.Data, picked)
		return picked.Len, nil
	}
	clear(buf[n:])
	layout.Copy(picked, a.Data)
	if _, err := f.access(true, buf, a.Base); err != nil {
		return 0, err
	}
	return a.Data.Len, nil
}
