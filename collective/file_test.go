package collective_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
)

// cube is an array whose elements are their own indices plus 1.
type cube []int

// block cuts the array among some ranks, alike on all, and returns one block and its elements.
func (shape cube) block(seed uint64, ranks, rank int) (start, count []int, values []int32) {
	random := rand.New(rand.NewPCG(seed, uint64(ranks)))
	start, count = make([]int, 3), slices.Clone(shape)
	for ranks > 1 {
		d, lower := random.IntN(3), ranks/2
		cut := random.IntN(count[d] + 1)
		if rank < lower {
			ranks, count[d] = lower, cut
		} else {
			ranks, rank, start[d], count[d] = ranks-lower, rank-lower, start[d]+cut, count[d]-cut
		}
	}
	return start, count, fill(count[0]*count[1]*count[2], func(i int) int32 {
		return int32(1 + ((start[0]+i/count[2]/count[1])*shape[1]+start[1]+i/count[2]%count[1])*shape[2] + start[2] + i%count[2])
	})
}

const listLength = 1000

// listed is a rank's share of the even indices of a list, in no order, and their values.
func listed(c comm) (collective.Layout, []int32) {
	all := rand.New(rand.NewPCG(5, 5)).Perm(listLength / 2)
	own := all[len(all)*c.Rank()/c.Size() : len(all)*(c.Rank()+1)/c.Size()]
	return collective.Indexed(fill(len(own), func(i int) int { return 2 * own[i] })), fill(len(own), func(i int) int32 { return int32(2 * own[i]) })
}

// save writes the numbers below the size of c, the cube, and the list.
func save(ctx context.Context, c comm, path string, shape cube, seed uint64) error {
	f, err := collective.CreateFile(ctx, c, path)
	if err != nil {
		return err
	}
	defer f.Close()
	start, count, values := shape.block(seed, c.Size(), c.Rank())
	slices.Reverse(values)
	where, list := listed(c)
	return errors.Join(collective.WriteOrdered(ctx, f, []int32{int32(c.Rank())}), collective.WriteBlock(ctx, f, backward(values), shape, start, count),
		collective.WriteLayout(ctx, f, collective.Whole(list), listLength, where), f.Commit(ctx))
}

func saved(ranks int, shape cube) []byte {
	image, _ := binary.Append(nil, binary.NativeEndian, slices.Concat(fill(ranks, func(i int) int32 { return int32(i) }),
		fill(shape[0]*shape[1]*shape[2], func(i int) int32 { return int32(i + 1) }), fill(listLength, func(i int) int32 { return int32(i * (1 - i%2)) })))
	return image
}

func load(ctx context.Context, c comm, path string, shape cube, writers int) error {
	f, err := collective.OpenFile(ctx, c, path)
	if err != nil {
		return err
	}
	defer f.Close()
	start, count, values := shape.block(99, c.Size(), c.Rank())
	where, list := listed(c)
	header, block, gotList, own := make([]int32, writers), make([]int32, len(values)), make([]int32, len(list)), []int32{0}
	err = errors.Join(collective.ReadAll(ctx, f, header), collective.ReadBlock(ctx, f, backward(block), shape, start, count),
		collective.ReadLayout(ctx, f, collective.Whole(gotList), listLength, where), equal("offset", f.Offset(), f.Size()),
		is(collective.ReadAll(ctx, f, own), io.ErrUnexpectedEOF))
	slices.Reverse(block)
	f.SetOffset(int64(4 * writers))
	return errors.Join(err, collective.ReadOrdered(ctx, f, own), same("ordered", own, []int32{int32(c.Rank() + 1)}),
		same("header", header, fill(writers, func(i int) int32 { return int32(i) })), same("block", block, values), same("list", gotList, list))
}

func TestAFileIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	for writers := 1; writers <= 7; writers++ {
		shape, path := []cube{{7, 5, 3}, {70, 90, 101}, {3, 2, 100_000}}[writers%3], filepath.Join(t.TempDir(), "state")
		newWorld(t, oracleWirings[writers%len(oracleWirings)], writers, nil).Run(func(ctx context.Context, c comm) error { return save(ctx, c, path, shape, uint64(writers)) })
		got, err := os.ReadFile(path)
		if err := errors.Join(err, same("file", got, saved(writers, shape))); err != nil {
			t.Fatalf("%d writers: %v", writers, err)
		}
		newWorld(t, oracleWirings[(writers+2)%len(oracleWirings)], 8-writers, nil).Run(func(ctx context.Context, c comm) error { return load(ctx, c, path, shape, writers) })
	}
}

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	shape, random := cube{20, 30, 40}, rand.New(rand.NewPCG(1, 1))
	for round := range 15 {
		dir, ranks := t.TempDir(), 2+round%4
		path, victim, delay := filepath.Join(dir, "state"), random.IntN(ranks), time.Duration(random.IntN(1<<round))*time.Microsecond
		if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.WriteFile(filepath.Join(dir, ".state.partial-killed"), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		w, committed := newWorld(t, oracleWirings[round%len(oracleWirings)], ranks, nil), make([]bool, ranks)
		_ = w.Try(func(ctx context.Context, c comm) error { // the job is meant to fail
			brief, cancel := context.WithCancel(ctx)
			defer cancel()
			if c.Rank() == victim {
				defer time.AfterFunc(delay, []func(){cancel, func() { w.Kill(victim) }}[round%2]).Stop()
			}
			committed[c.Rank()] = save(brief, c, path, shape, 1) == nil
			return nil
		})
		got, err := os.ReadFile(path)
		if string(got) != "old" || slices.Contains(committed, true) {
			err = errors.Join(err, same("file", got, saved(ranks, shape)))
		}
		if left, _ := os.ReadDir(dir); err != nil || len(left) != 1 {
			t.Errorf("round %d: %v; the directory has %v", round, err, left)
		}
	}
}

func TestFileMistakes(t *testing.T) {
	dir := t.TempDir()
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) error {
		err := errors.Join(is(drop(collective.OpenFile(ctx, c, dir+"/absent")), os.ErrNotExist), is(drop(collective.CreateFile(ctx, c, dir+"/absent/file")), os.ErrNotExist),
			mentions(drop(collective.CreateFile(ctx, c, dir)), "not a regular file"), mentions(drop(collective.CreateFile(ctx, c, fmt.Sprint(dir, "/", c.Rank()))), "rank 0's is"), c.Err())
		for step, text := range []string{"overlaps that of rank", "have 2 of the 3 elements"} {
			dup, dupErr := c.Dup(ctx)
			if dupErr != nil {
				return dupErr
			}
			f, createErr := collective.CreateFile(ctx, dup, dir+"/file")
			if err := errors.Join(createErr, c.Barrier(ctx)); err != nil {
				return err
			}
			start := []int{c.Rank() * step}
			err = errors.Join(err, mentions(collective.WriteBlock(ctx, f, collective.Whole([]int{1}), []int{3}, start, []int{1}), text), is(f.Commit(ctx), collective.ErrArgument))
		}
		return err
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the directory has %v", left)
	}
}

func TestAHostGroupGivesViewsOrAnError(t *testing.T) {
	for _, wiring := range []string{"shm", "inproc", "tcp"} {
		t.Run(wiring, func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("shared memory needs Linux")
			}
			newWorld(t, wiring, 3, nil).Run(func(ctx context.Context, world comm) error {
				c, err := world.SplitByHost(ctx)
				if err != nil {
					return err
				}
				buf, err := collective.Alloc[int](c, 1000)
				views, shareErr := collective.Share(ctx, c, buf[700:][:c.Rank()])
				if err := errors.Join(err, shareErr); err != nil {
					return err
				}
				if c.Rank() == 0 {
					views[1][0], views[2][1] = 5, 6
				}
				return errors.Join(c.Barrier(ctx), equal("own", buf[700]+buf[701], []int{0, 5, 6}[c.Rank()]), c.Barrier(ctx), collective.Release(c, buf), c.Barrier(ctx),
					equal("nil", views[0] == nil, false), equal("a view that is still mapped", c.Rank() == 2 || views[2][1] <= 6, true),
					mentions(drop(collective.Share(ctx, c, make([]int, 1))), "not from Alloc"), c.Err())
			})
		})
	}
}

func TestAReadMayPickOverlappingRuns(t *testing.T) {
	const n = 300_000 // more than one stripe
	path, all := filepath.Join(t.TempDir(), "state"), fill(n, func(i int) int32 { return int32(i) })
	image, _ := binary.Append(nil, binary.NativeEndian, all)
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		f, err := collective.OpenFile(ctx, c, path)
		if err != nil {
			return err
		}
		defer f.Close()
		for i, where := range []collective.Layout{
			collective.Strided(c.Rank(), 5000, 90, 55), collective.Strided(4, 3, 5, 0), collective.Indexed([]int{n - 1, 5, 0, 5}),
			collective.Parts(collective.Range(2, n-2), collective.Strided(c.Rank(), 500, 1, 2)),
		} {
			got, want := make([]int32, where.Len()), make([]int32, where.Len())
			f.SetOffset(0)
			err = errors.Join(err, collective.CopyView(collective.Whole(want), collective.ViewOf(all, where)),
				collective.ReadLayout(ctx, f, collective.Whole(got), n, where), same(fmt.Sprint("layout ", i), got, want))
		}
		return err
	})
}

func TestAFileKeepsItsLinkAndItsPermissions(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "target")
	write := func() {
		collectivetest.Run(t, 2, func(ctx context.Context, c comm) error { return save(ctx, c, link, cube{2, 2, 2}, 1) })
	}
	if err := os.Symlink("target", link); err != nil {
		t.Fatal(err)
	}
	write()
	if err := os.Chmod(target, 0o666); err != nil {
		t.Fatal(err)
	}
	write()
	info, err := os.Lstat(target)
	if err := errors.Join(err, drop(os.Readlink(link))); err != nil {
		t.Fatal(err)
	}
	if info.Mode() != 0o666 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
