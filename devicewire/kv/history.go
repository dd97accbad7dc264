package kv

// historyLen is how many ended requests a rank remembers.
const historyLen = 1 << 14

// A history remembers the latest requests to end, so that a late message is not
// taken for a new request, and a rank that starts its half late learns at once
// why the other half is gone.
type history struct {
	entries map[requestKey]ending
	order   []requestKey // once it is full, next is the oldest
	next    int
}

type ending struct {
	failure *failure
	started bool // this rank has called Offer or Receive
}

func (h *history) add(key requestKey, end ending) {
	if h.entries == nil {
		h.entries = map[requestKey]ending{}
	}
	if len(h.order) < historyLen {
		h.order = append(h.order, key)
	} else {
		delete(h.entries, h.order[h.next])
		h.order[h.next], h.next = key, (h.next+1)%historyLen
	}
	h.entries[key] = end
}
