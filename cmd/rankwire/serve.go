package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/internal/jobenv"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the meeting point for jobs that a scheduler starts",
		Long: `Serve the meeting point for jobs that srun, mpirun, torchrun or Kubernetes starts.

It is a NATS server that speaks TLS and admits only holders of the secret, which
comes from --secret-file, RANKWIRE_SECRET or RANKWIRE_SECRET_FILE. The secret
needs 20 or more random characters, and its file must be private. It prints the
URL that ranks need in RANKWIRE_NATS, and runs until it is interrupted. Any number
of jobs can share it.`,
		Example: `  rankwire serve --secret-file ~/.rankwire-secret &
  export RANKWIRE_NATS=rankwire://$(hostname):4222 RANKWIRE_SECRET_FILE=~/.rankwire-secret
  srun -n 64 ./solver`,
		Args: cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", ":4222", "`address` to listen on; port 0 picks a free one")
	file := cmd.Flags().String("secret-file", "", "`file` that holds the secret; created if it does not exist")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		host, port, err := net.SplitHostPort(*listen)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
			return exitError{fmt.Errorf("--listen %q: want HOST:PORT or :PORT", *listen), 2}
		}
		secret, err := serveSecret(*file)
		if err != nil {
			return exitError{err, 2}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		b, err := broker.Start(broker.Config{Secret: secret, Listen: *listen, TLS: true})
		if err != nil {
			return err
		}
		defer b.Close()
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname()
		}
		fmt.Fprintln(cmd.OutOrStdout(), b.URL(cmp.Or(host, "localhost")))
		<-ctx.Done()
		return nil
	}
	return cmd
}

// serveSecret returns the secret, and refuses one that would let others in.
func serveSecret(file string) (secret string, err error) {
	if file != "" {
		secret, err = readOrCreateSecret(file)
	} else {
		secret, err = jobenv.Secret(os.Getenv)
		if strings.TrimSpace(os.Getenv(jobenv.SecretVar)) == "" {
			file = os.Getenv(jobenv.SecretFileVar)
		}
	}
	switch {
	case err != nil:
		return "", err
	case secret == "":
		return "", fmt.Errorf("no secret: give --secret-file, or set %s", jobenv.SecretVar)
	case guessable(secret):
		return "", fmt.Errorf("the secret is easy to guess: it needs %d or more random characters; --secret-file creates one if its file does not exist", minSecret)
	case file != "":
		return secret, checkPrivate(file)
	}
	return secret, nil
}

func readOrCreateSecret(file string) (string, error) {
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := renameio.WriteFile(file, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
			return "", err
		}
	}
	return jobenv.ReadSecret(file)
}

const (
	minSecret = 20 // characters
	minPairs  = 16 // different pairs of neighbouring characters
)

// guessable reports whether a secret is short or repetitive. Anyone who can connect
// sees a certificate derived from the secret, and can test guesses against it offline.
func guessable(secret string) bool {
	characters := []rune(secret)
	pairs := map[[2]rune]bool{}
	for i := 1; i < len(characters); i++ {
		pairs[[2]rune(characters[i-1:])] = true
	}
	return len(characters) < minSecret || len(pairs) < minPairs
}

func checkPrivate(file string) error {
	info, err := os.Stat(file)
	if err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o066 != 0 {
		return fmt.Errorf("others can read or change the secret in %s (mode %04o); run chmod 600 on it", file, info.Mode().Perm())
	}
	return err
}
