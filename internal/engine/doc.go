// Package engine moves a rank's messages and runs its collectives, and turns every
// disagreement, cancellation and death into an error.
//
// One lock guards everything, and the calling goroutine does the work: it polls the
// links until its own operation is done. Exported methods take the lock, and the others
// need it.
//
// # Parts
//
// An [Engine] is made of parts with one job each. A part calls only those in the rows
// below its own, and the packages in this folder, which know nothing of the engine.
//
//	Engine, Comm, Window, Request  the calls: enter, start an op, wait, explain its error
//	inbox                          hands each arriving frame to its part
//	mismatches, departures, cycles ask a silent peer why, and act on the answer
//	failures                       ends a communicator's ops safely, and tells the members
//	collectives                    interprets schedules
//	origins                        cuts one-sided calls into steps
//	targets                        takes those steps on the memory of windows
//	sender, receiver               the two sides of a message
//	fetcher                        gets the data of a rendezvous
//	disputes, unreceived           note a fault at once, to be explained later
//	opTable, commTable, peerTable  what exists
//
// Beside them, blockedCalls and polling know which calls are waiting, the timers ask about
// those that are late, sharedBuffers owns the results of Alloc, and the observer keeps the
// statistics and the trace. A dispute is a mismatch that one rank has seen, while it waits
// to hear the other's side.
//
// Work that a lower part finds for a higher one goes through the ready queue of the
// opTable, which each round of progress empties.
//
// # Frames
//
// A small message is eager: it is sent at once, against credit, and its receiver keeps
// it in the unexpected queue if no receive is posted. Any other goes by rendezvous: it
// is offered, and its data moves once a receive has matched the offer.
//
//	Eager       a message and its data
//	Credit      eager messages were consumed, so more may come
//	Offer       a message, its size, and a loan of its data if the link is direct
//	Request     send this range; with a loan, write it into my buffer
//	Data        part of a requested range
//	Copied      this many bytes were read or written directly, or are not wanted
//	Access      a step of a one-sided call; Data answers it, and Copied grants a lock
//	Revoke      the communicator has failed, and why
//	AskCall     which call did you make as this collective?
//	Call        the answer
//	AskLeft     have you left this communicator?
//	Left        yes: I freed it, or am closing
//	Deadlock    a probe that looks for a cycle of waits
//	Unreceived  I am closing, and never received this message of yours
//	Ping, Pong  all frames before the ping have been handled
//
// Frames between two ranks stay in order, so an answer arrives behind everything that
// its sender sent before. Links are always drained, so none waits behind a flood.
//
// Strided data is never lent. Its sender packs one Data frame at a time, and its receiver
// unpacks each piece as it arrives; see package layout.
//
// # The states of a transfer
//
// A send or a receive that cannot end at once gets an op.
//
//	unmatched  The other side has not shown up, and may never. Such a receive can be
//	           withdrawn with no effect. The engine asks its peer why it is late.
//	moving     Both sides have met. The op ends when all its bytes are counted.
//	finished   Nothing refers to its buffer. It holds its outcome until a call takes
//	           that, which is called reaping it.
//	suspended  A cancelled Wait has withdrawn the receive. Another Wait posts it again.
//
// Two kinds of transfer go another way. A blocking receive first peeks at its sender's
// queue, and needs no op if its message is next there. And to break a cycle of waits, a
// receiver prefetches offered messages into its own memory, ahead of their receives.
//
// # Windows
//
// A one-sided call is a series of steps on one rank's part of a window. Whichever process maps
// the part takes them: the origin itself, or else the owner, to which they travel in order.
// Both run the same code on the same control memory, so their updates are atomic together. A
// step that finds a guard held is deferred with all those after it, and never blocks the engine.
// A step on strided data covers many runs at once, and takes the list of them along if it travels.
//
// # Why lending is safe
//
// A loan lets a peer copy to or from a buffer. On a direct link the receiver copies
// from the sender's buffer, and an idle sender writes part of the message into the
// receiver's. Neither op finishes until the other side reports its bytes as copied, so
// in the normal course a loan ends before its buffer goes back to the program. An op
// that fails recalls its loan first. After a recall the peer cannot write, and a read
// that it had begun is reported as torn and never used. A recall takes bounded time,
// and tears no other loan; see [transport.Direct].
//
// A broadcast to many may lend a copy of its data in the relay, a shared buffer of the
// engine's. One run holds that until it is unloaded, by when its loans have ended.
package engine
