package main

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/mpi"
)

func newMPICommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mpi dir|cflags|libs|flags",
		Short: "Say where the MPI library is, and how to compile for it",
		Long: `Say where the MPI library is, and how to compile for it. It is built if need be.
'rankwire run' gives it to MPI programs by itself, and needs none of this.

  dir     the library's directory, for LD_LIBRARY_PATH under another launcher
  cflags  the compiler's flags for rankwire's mpi.h, which has the standard ABI of MPI 5.0
  libs    the linker's flags for that ABI
  flags   both`,
		Example: `  cc -o solver solver.c $(rankwire mpi flags)
  LD_LIBRARY_PATH=$(rankwire mpi dir) srun ./solver`,
		ValidArgs: []string{"dir", "cflags", "libs", "flags"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return usagef("want one of dir, cflags, libs and flags\nsee 'rankwire mpi --help'")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			library := mpi.Library{Building: func() { fmt.Fprintln(cmd.ErrOrStderr(), "rankwire:", mpi.BuildNotice) }}
			dir, err := library.Dir(ctx)
			if err != nil {
				return err
			}
			cflags := shellquote.Join("-I" + filepath.Join(dir, "include"))
			libs := shellquote.Join("-L"+dir, "-Wl,-rpath,"+dir, "-lmpi_abi")
			answers := map[string]string{"dir": dir, "cflags": cflags, "libs": libs, "flags": cflags + " " + libs}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), answers[args[0]])
			return err
		},
	}
}
