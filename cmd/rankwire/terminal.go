package main

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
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
	go relaySignals(caught, forwarded)
	return forwarded
}

// suspendDelay is how long the ranks have to hear of Ctrl-Z before this process stops.
const suspendDelay = 100 * time.Millisecond

func relaySignals(caught <-chan os.Signal, forwarded chan<- os.Signal) {
	var suspend <-chan time.Time // set from SIGTSTP until this process stops
	var continued time.Time
	for {
		select {
		case <-suspend:
			suspend = nil
			if len(caught) == 0 {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // cannot fail
			} else {
				suspend = time.After(suspendDelay) // it may be a SIGCONT
			}
		case sig := <-caught:
			switch sig {
			case syscall.SIGPIPE: // the write that caused it fails instead
			case syscall.SIGTSTP:
				// Go delivers signals that arrive together in the order of their
				// numbers, so a SIGCONT just before may have been sent just after.
				if time.Since(continued) > suspendDelay {
					forwarded <- syscall.SIGSTOP
					suspend = time.After(suspendDelay)
				}
			case syscall.SIGCONT:
				suspend = nil
				forwarded <- sig
				continued = time.Now()
			default:
				forwarded <- sig
			}
		}
	}
}

// exitOnSignal takes over once the job has ended, when only the summary is left
// to write: a reader that has stalled must not make this process unstoppable.
func exitOnSignal(signals <-chan os.Signal) {
	for sig := range signals {
		switch sig {
		case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
			time.Sleep(2 * time.Second)
			os.Exit(128 + int(sig.(syscall.Signal)))
		}
	}
}
