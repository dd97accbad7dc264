package ranktest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/launcher"
	"github.com/rankwire/rankwire/ranktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // most tests wait, and the command line still wins
	m.Run()
}

// bothModes runs a test with goroutines and with processes.
func bothModes(t *testing.T, test func(t *testing.T, mode ranktest.Option)) {
	t.Parallel()
	for name, mode := range map[string]ranktest.Option{"goroutines": ranktest.Configure(func(*rankwire.Options) {}), "real (processes)": ranktest.Processes()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

func count(ctx context.Context, c *collective.Comm, want int) error {
	sum := []int{1}
	if err := collective.Allreduce(ctx, c, sum, sum, collective.Sum); err != nil || sum[0] == want {
		return err
	}
	return fmt.Errorf("counted %d ranks, want %d", sum[0], want)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want %q", err, part)
		}
	}
}

func TestEveryRankRunsInEveryCall(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		for _, n := range []int{1, 3} {
			ranktest.Run(t, n, func(ctx context.Context, r *rankwire.Rank) error {
				if err := os.WriteFile(filepath.Join(ranktest.Dir(ctx), fmt.Sprint(r.World.Rank())), nil, 0o600); err != nil {
					return err
				}
				if err := count(ctx, r.World, n); err != nil {
					return err
				}
				if files, _ := os.ReadDir(ranktest.Dir(ctx)); len(files) != n {
					t.Errorf("the ranks share %d files, want %d", len(files), n)
				}
				return nil
			}, mode)
		}
	})
}

func TestPretendHosts(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		ranktest.Run(t, 4, func(ctx context.Context, r *rankwire.Rank) error {
			rank := r.World.Rank()
			if got, want := fmt.Sprintln(r.Host, r.LocalRank, r.LocalSize, r.Route(rank^2)), fmt.Sprintf("host%d %d 2 tcp\n", rank/2, rank%2); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			return count(ctx, r.World, 4)
		}, mode, ranktest.Hosts(2))
	})
}

func TestTheFirstCauseIsReturned(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		wantError(t, failRank1(t, mode, func(ctx context.Context) error { ranktest.Kill(ctx); return nil }), "rank 1 on ", "SIGKILL")
		wantError(t, failRank1(t, mode, func(context.Context) error { return errors.New("no paper") }), "rank 1 on ", "no paper")
		wantError(t, failRank1(t, mode, func(context.Context) error { panic("no ink") }), "rank 1 on ", "no ink", "ranktest_test.go")
	})
}

func failRank1(t *testing.T, mode ranktest.Option, fail func(context.Context) error) error {
	return ranktest.Try(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
		if r.World.Rank() == 1 {
			return fail(ctx)
		}
		return r.World.Barrier(ctx)
	}, mode)
}

func TestARankThatIgnoresItsContextDoesNotHangTheTest(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		err := ranktest.Try(t, 2, func(_ context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == 0 {
				time.Sleep(time.Hour)
			}
			return errors.New("no paper")
		}, mode)
		wantError(t, err, "rank 1 on ", "no paper")
	})
}

func TestAStallIsExplained(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		err := ranktest.Try(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
			if err := r.World.Barrier(ctx); err != nil || r.World.Rank() == 1 {
				<-ctx.Done()
				return err
			}
			return r.World.Barrier(ctx)
		}, mode, ranktest.Configure(func(o *rankwire.Options) { o.StallTimeout = time.Second }))
		wantError(t, err, "Barrier", "missing: rank 1")
	})
}

func TestWaitsOnTheControlPlaneAreExplained(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		err := ranktest.Try(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == 1 {
				_, err := r.World.Split(ctx, 0, 0)
				return err
			}
			_, err := r.World.Agree(ctx, true)
			return err
		}, mode, ranktest.Configure(func(o *rankwire.Options) { o.StallTimeout = time.Second }))
		wantError(t, err, "Agree, Shrink or Meet has waited", "wait cycle: 0 -> 1 -> 0")

		err = ranktest.Try(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == 1 {
				<-ctx.Done()
			}
			return nil
		}, mode, ranktest.Configure(func(o *rankwire.Options) { o.StallTimeout = time.Second }))
		wantError(t, err, "Close has waited", "missing: rank")
	})
}

func TestAShortPauseAndADelayAreSurvived(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		for _, fault := range []func(context.Context, time.Duration){ranktest.Pause, ranktest.Delay} {
			ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
				const d = 200 * time.Millisecond
				start := time.Now()
				if err := r.World.Barrier(ctx); err != nil {
					return err
				}
				if r.World.Rank() == 1 {
					fault(ctx, d)
				}
				err := count(ctx, r.World, 2)
				if took := time.Since(start); r.World.Rank() == 0 && took < d {
					t.Errorf("the fault cost only %v", took)
				}
				return err
			}, mode, ranktest.Hosts(2))
		}
	})
}

func TestASilentRankIsLeftBehind(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(context.Context){"cut off": ranktest.CutOff, "frozen": func(ctx context.Context) { ranktest.Pause(ctx, time.Hour) }} {
		t.Run(name, func(t *testing.T) {
			bothModes(t, func(t *testing.T, mode ranktest.Option) {
				ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
					if r.World.Rank() == 2 {
						fault(ctx)
						return count(ctx, r.World, 3)
					}
					if err := count(ctx, r.World, 3); !errors.Is(err, collective.ErrRankFailed) && !errors.Is(err, collective.ErrRevoked) {
						return fmt.Errorf("got %w, want rank 2's failure", err)
					}
					survivors, err := r.World.Shrink(ctx)
					if err != nil {
						return err
					}
					return count(ctx, survivors, 2)
				}, mode, ranktest.Hosts(3), ranktest.Continue(), ranktest.Configure(func(o *rankwire.Options) { o.HeartbeatTimeout = 3 * time.Second }))
			})
		})
	}
}

func TestADeathDuringShrink(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		ranktest.Run(t, 4, func(ctx context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == 3 {
				ranktest.Kill(ctx)
			}
			if err := count(ctx, r.World, 4); err == nil {
				return errors.New("a sum without rank 3 succeeded")
			}
			if r.World.Rank() == 0 { // the others are in Shrink, or about to be
				ranktest.Kill(ctx)
			}
			survivors, err := r.World.Shrink(ctx)
			if err != nil {
				return err
			}
			if a, b := survivors.WorldRank(0), survivors.WorldRank(1); a != 1 || b != 2 {
				t.Errorf("the survivors are %d and %d", a, b)
			}
			return count(ctx, survivors, 2)
		}, mode, ranktest.Hosts(2), ranktest.Continue())
	})
}

func TestContinuingForgivesNoError(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		err := ranktest.Try(t, 2, func(_ context.Context, r *rankwire.Rank) error {
			if r.World.Rank() == 1 {
				panic("no ink")
			}
			return nil
		}, mode, ranktest.Continue())
		wantError(t, err, "no ink")
	})
}

func TestARankStartsAJobOfItsOwn(t *testing.T) {
	bothModes(t, func(t *testing.T, mode ranktest.Option) {
		ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
			ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error { return count(ctx, r.World, 3) })
			script := `[ "$RANKWIRE_RANK/$RANKWIRE_SIZE" = 0/1 ] && [ "$RANKWIRE_SECRET" != "$0" ]`
			if _, err := launcher.Run(ctx, launcher.Config{Ranks: 1, Program: "sh", Args: []string{"-c", script, os.Getenv("RANKWIRE_SECRET")}}); err != nil {
				return err
			}
			return count(ctx, r.World, 2)
		}, mode)
	})
}

// TestVerdicts runs itself in a second go test, where some of its parts fail.
func TestVerdicts(t *testing.T) {
	if os.Getenv("RANKTEST_VERDICTS") != "" {
		for _, name := range []string{"fatal", "error", "skip", "next"} {
			t.Run(name, func(t *testing.T) {
				bothModes(t, func(t *testing.T, mode ranktest.Option) {
					ranktest.Run(t, 2, func(ctx context.Context, r *rankwire.Rank) error {
						if end := map[string]func(...any){"fatal": t.Fatal, "error": t.Error, "skip": t.Skip}[name]; end != nil && r.World.Rank() == 1 {
							end("said", name)
						}
						return r.World.Barrier(ctx)
					}, mode)
				})
			})
		}
		return
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^TestVerdicts$", "-test.v")
	cmd.Env = append(os.Environ(), "RANKTEST_VERDICTS=1")
	out, _ := cmd.CombinedOutput()
	for pattern, want := range map[string]int{
		`--- FAIL: TestVerdicts/(fatal|error)/`:           4,
		`--- SKIP: TestVerdicts/skip/`:                    2,
		`--- PASS: TestVerdicts/next/`:                    2,
		`ranktest_test.go:\d+: said (fatal|error)`:        4,
		`\[1\] +ranktest_test.go:\d+: said (fatal|error)`: 2,
		`ranktest_test.go:\d+: rank 1 on localhost`:       1,
	} {
		if got := len(regexp.MustCompile(pattern).FindAll(out, -1)); got != want {
			t.Fatalf("%d matches of %s, want %d:\n%s", got, pattern, want, out)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for _, n := range []int{2, 8, 64} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				ranktest.Run(b, n, func(ctx context.Context, r *rankwire.Rank) error { return r.World.Barrier(ctx) })
			}
		})
	}
}
