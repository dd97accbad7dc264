// Package match pairs the messages of one communicator with its receives, by MPI's
// rules: a message goes to the oldest receive that suits it, and a receive takes the
// oldest message that suits it.
//
// A receive that finds no message waits in the [Posted] queue. A message that finds
// no receive waits in the [Unexpected] queue. Both take constant time, with
// wildcards too. The package knows nothing of data, links or time.
package match

// The wildcards of a receive.
const (
	AnySource = -1
	AnyTag    = -1
)

// CollectiveTag is added to the sequence number of a collective to make the tag of
// its messages. AnyTag never matches those.
const CollectiveTag = 1 << 32

// PrivateTag is the first of the tags, up to CollectiveTag, of the runtime's own messages.
// AnyTag never matches those either.
const PrivateTag = 1 << 31

// Envelope is what messages are matched by.
type Envelope struct {
	Source int // the sender's rank in the communicator
	Tag    int
}

// Collective reports whether the envelope belongs to a collective.
func (k Envelope) Collective() bool { return k.Tag >= CollectiveTag }

// Private reports whether only a receive with no wildcard may take the message.
func (k Envelope) Private() bool { return k.Tag >= PrivateTag }

// Suits reports whether a receive with envelope k may take a message.
func (k Envelope) Suits(message Envelope) bool {
	return k == message || !message.Private() && k == message.widen(k.pattern())
}

// pattern says which wildcards an envelope has.
type pattern uint

const (
	exact pattern = iota
	anySource
	anyTag
	anything
	patterns
)

func (k Envelope) pattern() pattern {
	p := exact
	if k.Source == AnySource {
		p |= anySource
	}
	if k.Tag == AnyTag {
		p |= anyTag
	}
	return p
}

// widen returns the envelope of a receive that has a pattern and suits k.
func (k Envelope) widen(p pattern) Envelope {
	if p&anySource != 0 {
		k.Source = AnySource
	}
	if p&anyTag != 0 {
		k.Tag = AnyTag
	}
	return k
}
