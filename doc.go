// Package rankwire joins a process to a job of cooperating ranks.
//
// A program hands its work to [Main] and talks to the other ranks through
// [Rank.World], with the functions of package collective:
//
//	func main() {
//		rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
//			sum := make([]float64, 1)
//			return collective.Allreduce(ctx, r.World, sum, []float64{1}, collective.Sum)
//		})
//	}
//
// Started alone, the program is a world of one and opens no socket. Under
// `rankwire run -n 4`, or under srun, mpirun, torchrun or Kubernetes with a NATS
// address and a secret, the ranks meet over NATS and then link directly: by
// shared memory within a host, and by TCP between hosts.
//
// When a rank fails, the calls of all the others return an error that names it,
// and their contexts end. With the option OnFailure set to "continue" the job
// goes on, and the survivors can Shrink the world.
//
// A program that must stay in charge of its process calls [Run], or [Join] and
// [Rank.Close]. They never exit, install signal handlers or keep global state.
package rankwire
