package wait

import "time"

// A yield to a rank that is waiting too returns within microseconds. A yield to a process
// that computes gives away a whole time slice, and the message that ends the wait cannot
// win the core back, as it can for a sleeper. So after such yields a rank sleeps in its
// next waits. Sleeps are slower where nobody computes, so their number grows only while slow
// yields recur.

const (
	// slowYield is shorter than a time slice, and longer than most interruptions.
	slowYield = 500 * time.Microsecond
	// Each rank that shares the core may take turnCost for a turn, and imbalance times as long
	// as this one for its work. What it leaves unused is kept, up to mostCredit.
	turnCost   = 10 * time.Microsecond
	imbalance  = 4
	mostCredit = 4 * time.Millisecond
	// A turn of a rank that only yields again takes less than idleTurn.
	idleTurn = 2500 * time.Nanosecond
	// A slow yield recurs if the rank had been yielding for less than recurrence times as long.
	recurrence = 4
	// The sleeps after one grow by a factor, from none up to mostSleeps.
	sleepsFactor, mostSleeps = 4, 1024
)

// contention notices that a rank shares its core with a process that does not yield.
type contention struct {
	sleeps  int           // left before the next yield
	spell   int           // how many the last slow yield led to, plus one
	tried   time.Duration // since when it has been yielding again
	resumed time.Duration // when this rank last got its core back
	credit  time.Duration // for which the job's other ranks may yet keep the core

	othersIdle bool // they had nothing to do during the last yield
}

// yielded counts a yield on a core that some other ranks share.
func (c *contention) yielded(began, ended time.Duration, others int) {
	took, ranks := ended-began, time.Duration(others)
	c.othersIdle = took <= ranks*idleTurn
	credit := min(c.credit+ranks*(turnCost+imbalance*(began-c.resumed)), ranks*mostCredit)
	if took >= credit+slowYield {
		if began-c.tried >= recurrence*took {
			c.spell = 0
		}
		c.spell = min(max(sleepsFactor*c.spell, 1), mostSleeps)
		c.sleeps, c.tried = c.spell-1, ended
	}
	c.credit, c.resumed = max(credit-took, 0), ended
}

// slept counts a sleep.
func (c *contention) slept(ended time.Duration) {
	c.resumed = ended
	if c.sleeps > 0 {
		c.sleeps, c.tried = c.sleeps-1, ended
	}
}
