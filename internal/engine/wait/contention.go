package wait

import "time"

// A yield to a rank that is waiting too returns within microseconds. A yield to a process
// that computes gives away a whole time slice, and the message that ends the wait cannot
// win the core back, as it can for a sleeper. So after such yields a rank sleeps in its
// next waits, until that has cost more than another try would.

const (
	// slowYield is shorter than a time slice, and longer than most interruptions.
	slowYield = 500 * time.Microsecond
	// Each rank that shares the core may take turnCost for a turn, and imbalance times as long
	// as this one for its work. What it leaves unused is kept, up to mostCredit.
	turnCost   = 10 * time.Microsecond
	imbalance  = 4
	mostCredit = 4 * time.Millisecond
	// sleepCost is the least that a sleep adds to a wait, and mostSleeps bounds those after one yield.
	sleepCost  = 5 * time.Microsecond
	mostSleeps = 1000
)

// contention notices that a rank shares its core with a process that does not yield.
type contention struct {
	sleeps  int           // left before the next yield
	resumed time.Duration // when this rank last got its core back
	credit  time.Duration // for which the job's other ranks may yet keep the core
}

// yielded counts a yield on a core that some other ranks share.
func (c *contention) yielded(began, ended time.Duration, others int) {
	took, ranks := ended-began, time.Duration(others)
	credit := min(c.credit+ranks*(turnCost+imbalance*(began-c.resumed)), ranks*mostCredit)
	if took >= credit+slowYield {
		c.sleeps = int(min(took/sleepCost, mostSleeps))
	}
	c.credit, c.resumed = max(credit-took, 0), ended
}

// slept counts a sleep.
func (c *contention) slept(ended time.Duration) { c.sleeps, c.resumed = max(c.sleeps-1, 0), ended }
