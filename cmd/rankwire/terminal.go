package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/rankwire/rankwire/internal/procs"
)

// standardInput returns what rank 0 reads. Reading a terminal from the background
// would stop the launcher, and not its ranks; so such a read waits for `fg`.
func standardInput() io.Reader {
	if !term.IsTerminal(0) {
		return os.Stdin
	}
	signal.Ignore(syscall.SIGTTIN)
	return foregroundReader{}
}

type foregroundReader struct{}

func (foregroundReader) Read(p []byte) (int, error) {
	for ; ; time.Sleep(200 * time.Millisecond) {
		if n, err := os.Stdin.Read(p); !errors.Is(err, syscall.EIO) {
			return n, err
		}
	}
}

// catchSignals returns the signals to forward. Ctrl-Z stops the ranks and then
// this process.
func catchSignals() <-chan os.Signal {
	caught, forwarded := make(chan os.Signal, 16), make(chan os.Signal)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE} {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // as nohup asks
			signal.Notify(caught, sig)
		}
	}
	go func() {
		for sig := range caught {
			switch sig {
			case syscall.SIGPIPE: // the write that caused it fails instead
			case syscall.SIGTSTP:
				forwarded <- syscall.SIGSTOP
				time.Sleep(100 * time.Millisecond) // for other hosts to hear of it
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			default:
				forwarded <- sig
			}
		}
	}()
	return forwarded
}

// exitOnSignal takes over once the job has ended, when only the summary is left
// to write: a reader that has stalled must not make this process unstoppable.
func exitOnSignal(signals <-chan os.Signal) {
	for sig := range signals {
		if number, _ := sig.(syscall.Signal); procs.Terminates(number) {
			time.Sleep(2 * time.Second)
			os.Exit(128 + int(number))
		}
	}
}
