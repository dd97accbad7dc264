// Strided times the exchange of each face of a cube between two ranks, and with a directory
// as its second argument, writes and reads of a cube in slabs and in blocks.
//
//	rankwire run -n 2 ./integration/testdata/strided 128 [DIR]
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

func main() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		n, err := strconv.Atoi(os.Args[1])
		if err != nil {
			return err
		}
		if len(os.Args) > 2 {
			return files(ctx, r.World, n, os.Args[2]+"/cube")
		}
		return faces(ctx, r.World, n)
	})
}

// report prints the median of 21 batches of calls.
func report(ctx context.Context, c *collective.Comm, name string, calls int, call func() error) (err error) {
	times := make([]time.Duration, 21)
	for i := range times {
		err = cmp.Or(err, c.Barrier(ctx))
		start := time.Now()
		for range calls {
			err = cmp.Or(err, call())
		}
		times[i] = time.Since(start) / time.Duration(calls)
	}
	slices.Sort(times)
	if c.Rank() == 0 {
		fmt.Printf("%s\t%.1f us\n", name, times[10].Seconds()*1e6)
	}
	return err
}

func faces(ctx context.Context, c *collective.Comm, n int) (err error) {
	cube, peer := slices.Repeat([]float64{1}, (n+2)*(n+2)*(n+2)), 1-c.Rank()
	for d := range 3 {
		layer := func(at int) collective.View[float64] {
			start, count := []int{1, 1, 1}, []int{n, n, n}
			start[d], count[d] = at, 1
			return collective.ViewOf(cube, collective.Block([]int{n + 2, n + 2, n + 2}, start, count))
		}
		face, halo := layer(n), layer(0)
		err = cmp.Or(err, report(ctx, c, fmt.Sprint("face ", d), 40, func() error {
			_, err := collective.SendrecvView(ctx, c, halo, peer, 0, face, peer, 0)
			return err
		}))
	}
	return err
}

// files leaves out Commit, whose time is the disk's.
func files(ctx context.Context, c *collective.Comm, n int, path string) (err error) {
	shape, data := []int{n, n, n}, collective.Whole(slices.Repeat([]float64{1}, n*n*n/c.Size()))
	for _, d := range []int{0, 1, 2, 0} { // the first file also pays for the page cache's first use of memory
		start, count := make([]int, 3), slices.Clone(shape)
		start[d], count[d] = n/c.Size()*c.Rank(), n/c.Size()
		f, createErr := collective.CreateFile(ctx, c, path)
		if createErr != nil {
			return createErr
		}
		err = cmp.Or(err, report(ctx, c, fmt.Sprint("write, cut in dimension ", d), 1, func() error { return collective.WriteBlock(ctx, f, data, shape, start, count) }))
		f.SetOffset(0)
		err = cmp.Or(err, report(ctx, c, fmt.Sprint("read, cut in dimension ", d), 1, func() error { return collective.ReadBlock(ctx, f, data, shape, start, count) }), f.Close())
	}
	return err
}
