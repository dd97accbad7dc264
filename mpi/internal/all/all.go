// Package all binds every MPI function that works.
package all

import (
	// Each binds a chapter of the standard.
	_ "github.com/rankwire/rankwire/mpi/internal/coll"
	_ "github.com/rankwire/rankwire/mpi/internal/comms"
	_ "github.com/rankwire/rankwire/mpi/internal/env"
	_ "github.com/rankwire/rankwire/mpi/internal/files"
	_ "github.com/rankwire/rankwire/mpi/internal/point"
	_ "github.com/rankwire/rankwire/mpi/internal/rma"
	_ "github.com/rankwire/rankwire/mpi/internal/types"
)
