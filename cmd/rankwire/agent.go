package main

import (
	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/launcher"
)

func newAgentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "agent",
		Short:  "Run this host's ranks for a launcher on another",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return launcher.ServeAgent() },
	}
}
