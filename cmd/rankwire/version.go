package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Long:  "Print the version. A launcher, its agents and its ranks must have the same protocol number.",
		Example: `  rankwire version
  rankwire run -H a,b --tag-output rankwire version`,
		Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "rankwire %s, protocol %d, %s %s/%s\n", version.String(), rendezvous.Protocol, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
