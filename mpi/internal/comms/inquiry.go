// Package comms serves MPI's groups and communicators.
package comms

//go:generate go run ../gen

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Comm_rank
func rank(c *core.Comm, rank abi.Out) { rank.Set(c.Rank) }

//mpi:call MPI_Comm_size
func size(c *core.Comm, size abi.Out) { size.Set(c.Size) }
