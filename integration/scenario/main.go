// Scenario is the rank program of the integration tests. Its first argument names
// what the ranks do, usually wrong.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
)

var (
	victim = flag.Int("victim", -1, "the rank that misbehaves")
	code   = flag.Int("code", 0, "its exit code")
	steps  = flag.Int("steps", 0, "sums to make; 0 is until the file exists")
	until  = flag.String("until", "", "a file")
	length = flag.Int("length", 1, "elements in each sum")
	pause  = flag.Duration("pause", 0, "how long the victim, or a save, takes")
	_      = flag.String("mark", "", "lets a test find its processes")
)

type body = func(ctx context.Context, r *rankwire.Rank) error

var scenarios = map[string]body{
	"sum":       sum,
	"resilient": resilient,
	"save":      save,
	"signals":   signals,
	"count":     countSignals,
	"where": func(ctx context.Context, r *rankwire.Rank) error {
		c := r.World
		fmt.Printf("%d of %d on %s, local %d of %d, %s\n", c.Rank(), c.Size(), r.Host, r.LocalRank, r.LocalSize, r.Route((c.Rank()+1)%c.Size()))
		return step(ctx, c, 0)
	},
	"spawn": func(ctx context.Context, _ *rankwire.Rank) error {
		child := exec.CommandContext(ctx, flag.Arg(0), flag.Args()[1:]...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		return child.Run()
	},
	"gpu": func(_ context.Context, r *rankwire.Rank) error {
		fmt.Println(r.Host, strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")[r.Device])
		return nil
	},
	"procs": func(context.Context, *rankwire.Rank) error {
		fmt.Println(runtime.GOMAXPROCS(0))
		return nil
	},
	"all-fail": func(context.Context, *rankwire.Rank) error { return errors.New("input.txt:3: not a number") },
	"cycle": func(ctx context.Context, r *rankwire.Rank) error {
		_, err := collective.Recv(ctx, r.World, []int{0}, (r.World.Rank()+1)%r.World.Size(), 7)
		return err
	},
	"exit": misbehave(func(context.Context, *rankwire.Rank) error {
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(*code)
		return nil
	}),
	"panic": misbehave(func(context.Context, *rankwire.Rank) error { panic("no ink") }),
	"abort": misbehave(func(_ context.Context, r *rankwire.Rank) error { _ = r.Abort(*code, errors.New("enough")); return nil }),
	"block": misbehave(blockOnAChannel),
	"deaf":  deaf,
	"slow":  misbehave(func(context.Context, *rankwire.Rank) error { time.Sleep(*pause); return nil }),
	"compute": misbehave(func(context.Context, *rankwire.Rank) error {
		for start := time.Now(); *pause == 0 || time.Since(start) < *pause; {
		}
		return nil
	}),
	"mismatch": misbehave(func(ctx context.Context, r *rankwire.Rank) error {
		return collective.Bcast(ctx, r.World, []int{0}, 0)
	}),
	"flaky": misbehave(func(_ context.Context, r *rankwire.Rank) error {
		if r.Restarts < 2 {
			return fmt.Errorf("attempt %d went wrong", r.Restarts)
		}
		return nil
	}),
}

func main() {
	name := os.Args[1]
	_ = flag.CommandLine.Parse(os.Args[2:]) // exits on an error
	if os.Getenv("RANKWIRE_RANK") == strconv.Itoa(*victim) {
		switch name {
		case "desert":
			return
		case "dawdle":
			fmt.Println("ready", *victim, os.Getpid())
			time.Sleep(time.Hour)
		}
	}
	if scenarios[name] == nil {
		name = "sum"
	}
	rankwire.Main(scenarios[name])
}

// ready tells the test that all ranks are under way, and who they are.
func ready(ctx context.Context, r *rankwire.Rank) error {
	err := step(ctx, r.World, 0)
	fmt.Println("ready", r.World.Rank(), os.Getpid())
	return err
}

var errStop = errors.New("the file exists")

// step makes one sum and checks it. It returns errStop, on all ranks, once the file exists.
func step(ctx context.Context, c *collective.Comm, number int) error {
	values := make([]int, *length+1)
	for i := range *length {
		values[i] = c.Rank() + number + i
	}
	if _, err := os.Stat(*until); err == nil {
		values[*length] = 1
	}
	if err := collective.Allreduce(ctx, c, values, values, collective.Sum); err != nil {
		return err
	}
	for i, n := 0, c.Size(); i < *length; i++ {
		if want := n*(n-1)/2 + n*(number+i); values[i] != want {
			fmt.Println("WRONG", values[i], want)
			os.Exit(99)
		}
	}
	if values[*length] > 0 {
		return errStop
	}
	return nil
}

func sum(ctx context.Context, r *rankwire.Rank) error {
	err := ready(ctx, r)
	for n := 1; err == nil && n != *steps; n++ {
		err = step(ctx, r.World, n)
		if *until != "" {
			time.Sleep(time.Millisecond) // the test waits for something else; leave it the CPU
		}
	}
	if failed, ok := errors.AsType[*collective.RankFailedError](err); ok {
		fmt.Println("lost", failed.Rank, "then", r.World.Barrier(context.Background()) != nil)
	}
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}

// resilient makes its sums with whoever is left.
func resilient(ctx context.Context, r *rankwire.Rank) error {
	c, err := r.World, ready(ctx, r)
	for n := 1; ; n++ {
		worked, failure := c.Agree(ctx, err == nil || errors.Is(err, errStop))
		if failure == nil && !worked {
			c, failure = c.Shrink(ctx)
		}
		if failure != nil {
			return failure
		}
		if worked && (err != nil || *steps > 0 && n >= *steps) {
			fmt.Println("finished with", c.Size())
			return nil
		}
		err = step(ctx, c, n)
	}
}

// misbehave has the victim do something else before the fifth sum.
func misbehave(instead body) body {
	return func(ctx context.Context, r *rankwire.Rank) error {
		err := ready(ctx, r)
		for n := 2; n <= 6 && err == nil; n++ {
			if n == 5 && r.World.Rank() == *victim {
				if err = instead(ctx, r); err != nil {
					break
				}
			}
			err = step(ctx, r.World, n)
		}
		return err
	}
}

func blockOnAChannel(context.Context, *rankwire.Rank) error {
	<-make(chan int)
	return nil
}

func save(ctx context.Context, r *rankwire.Rank) error {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM)
	if err := ready(ctx, r); err != nil {
		return err
	}
	<-asked
	if err := r.World.Barrier(ctx); err != nil {
		return err
	}
	time.Sleep(*pause)
	fmt.Println("saved")
	return nil
}

func signals(ctx context.Context, r *rankwire.Rank) error {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGUSR1, syscall.SIGUSR2)
	err := ready(ctx, r)
	for n := 0; n < 2 && err == nil; n++ {
		fmt.Println("caught", <-caught)
		err = r.World.Barrier(ctx)
	}
	if len(caught) > 0 {
		return errors.New("a signal came twice")
	}
	return err
}

// countSignals saves its work at the first signal, and says how many came meanwhile.
func countSignals(ctx context.Context, r *rankwire.Rank) error {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGUSR1)
	if err := ready(ctx, r); err != nil {
		return err
	}
	<-caught
	time.Sleep(*pause)
	if err := r.World.Barrier(ctx); err != nil {
		return err
	}
	fmt.Println("saved after", 1+len(caught))
	return nil
}

// deaf blocks every rank as a C call can: it ignores signals, and holds its only
// processor in a system call, so that no goroutine can end the process.
func deaf(ctx context.Context, r *rankwire.Rank) error {
	if err := step(ctx, r.World, 0); err != nil {
		return err
	}
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE, syscall.SIGIO)
	runtime.GOMAXPROCS(1)
	fmt.Println("ready", r.World.Rank(), os.Getpid())
	for b := new(byte); ; {
		_, _, _ = syscall.RawSyscall(syscall.SYS_READ, uintptr(pipe[0]), uintptr(unsafe.Pointer(b)), 1)
	}
}
