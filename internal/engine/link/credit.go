package link

const (
	// messageOverhead is what a receiver needs to keep a message, apart from its data.
	messageOverhead = 400
	// MinWindow is the least credit that a sender gets.
	MinWindow = 32 << 10
)

// credit bounds the memory that one sender's eager messages take at their receiver.
// The sender starts with a window of bytes and spends it. The receiver returns it as
// it consumes messages, a quarter of the window at a time.
type credit struct {
	window    int
	available int // to this rank as a sender
	owed      int // by this rank as a receiver
}

// cost is what an eager message of n bytes is charged. Its buffer is rounded up.
func cost(n int) int { return n + n/4 + messageOverhead }
