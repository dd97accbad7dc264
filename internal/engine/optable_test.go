package engine

import (
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/queue"
)

func TestAnIDNeverNamesALaterOp(t *testing.T) {
	var table opTable
	random, c, used := rand.New(rand.NewPCG(1, 2)), new(Comm), map[frame.OpID]bool{}
	for _, burst := range []int{10, 5 * queue.Keep, 10, 2 * queue.Keep, 10} {
		ops := make([]*op, burst)
		for i := range ops {
			ops[i] = table.start(recvOp, c, 0, 0)
			if i%5 == 0 {
				used[ops[i].id] = true
				ops[i].finish(nil)
				ops[i].suspend()
				ops[i].resume()
			}
			if used[ops[i].id] || table.unfinished(ops[i].id) != ops[i] {
				t.Fatalf("id %x was used before, or finds another op", ops[i].id)
			}
			used[ops[i].id] = true
		}
		for _, i := range random.Perm(burst) {
			id := ops[i].id
			ops[i].finish(nil)
			ops[i].release()
			if table.byID(id) != nil {
				t.Fatalf("id %x outlives its op", id)
			}
		}
		if table.active != 0 || c.ops != 0 || table.held > queue.Keep || cap(table.slots) > 20*queue.Keep {
			t.Fatalf("after %d ops it holds %d in %d slots", burst, table.held, cap(table.slots))
		}
	}
}
