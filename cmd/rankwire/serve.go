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
comes from --secret-file, RANKWIRE_SECRET or RANKWIRE_SECRET_FILE. It prints the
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
		secret, err := serveSecret(*file)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		b, err := broker.Start(broker.Config{Secret: secret, Listen: *listen, TLS: true})
		if err != nil {
			return err
		}
		defer b.Close()
		host, _, _ := net.SplitHostPort(*listen) // the broker accepted it
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host, _ = os.Hostname()
		}
		fmt.Fprintln(cmd.OutOrStdout(), b.URL(cmp.Or(host, "localhost")))
		<-ctx.Done()
		return nil
	}
	return cmd
}

func serveSecret(file string) (string, error) {
	if file == "" {
		secret, err := jobenv.Secret(os.Getenv)
		if secret == "" && err == nil {
			err = fmt.Errorf("no secret: give --secret-file, or set %s", jobenv.SecretVar)
		}
		return secret, err
	}
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := renameio.WriteFile(file, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
			return "", err
		}
	}
	return jobenv.ReadSecret(file)
}
