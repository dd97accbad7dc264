package match

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/internal/engine/queue"
)

// suits is MPI's rule, written out.
func suits(receive, message Envelope) bool {
	if message.Tag >= PrivateTag {
		return receive == message
	}
	return (receive.Source == AnySource || receive.Source == message.Source) && (receive.Tag == AnyTag || receive.Tag == message.Tag)
}

func randomEnvelope(random *rand.Rand, wildcards int) Envelope {
	k := Envelope{random.IntN(3), random.IntN(40) / 10 * random.IntN(30)}
	if random.IntN(4) == 0 {
		k.Tag += []int{CollectiveTag, PrivateTag}[random.IntN(2)]
		return k
	}
	if random.IntN(10) < wildcards {
		k.Source = AnySource
	}
	if random.IntN(10) < wildcards {
		k.Tag = AnyTag
	}
	return k
}

func TestAMessageTakesTheOldestReceiveThatSuits(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var q Posted[int]
		var list []*Entry[int]
		for step := range 1000 {
			switch random.IntN(7) {
			case 0, 1, 2:
				r := &Entry[int]{Envelope: randomEnvelope(random, int(seed%4)), Item: &step}
				q.Add(r)
				list = append(list, r)
			case 3:
				if len(list) > 0 {
					i := random.IntN(len(list))
					q.Remove(list[i])
					q.Remove(list[i])
					list = slices.Delete(list, i, i+1)
				}
			default:
				message := randomEnvelope(random, 0)
				if len(list) > 0 && list[0].pattern() == exact && seed%2 == 0 {
					message = list[0].Envelope
				}
				var want *int
				if i := slices.IndexFunc(list, func(r *Entry[int]) bool { return suits(r.Envelope, message) }); i >= 0 {
					want = list[i].Item
					list = slices.Delete(list, i, i+1)
				}
				if got := q.Take(message); got != want {
					t.Fatalf("seed %d, step %d: the wrong receive took %+v", seed, step, message)
				}
			}
			if next := q.Next(); next != nil && next != list[0] {
				t.Fatalf("seed %d, step %d: Next is not the oldest", seed, step)
			}
		}
	}
}

func TestAReceiveFindsTheOldestMessageThatSuits(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		var q Unexpected[int]
		var list []*Message[int]
		for step := range 600 {
			if random.IntN(2) == 0 {
				list = append(list, &Message[int]{Body: step})
				q.Add(randomEnvelope(random, 0), list[len(list)-1])
				continue
			}
			receive := randomEnvelope(random, step/150) // wildcards come when messages already wait
			i := slices.IndexFunc(list, func(m *Message[int]) bool { return suits(receive, m.Envelope()) })
			got := q.Find(receive)
			if i < 0 && got != nil || i >= 0 && (got != list[i] || !receive.Suits(got.Envelope())) {
				t.Fatalf("seed %d, step %d: %+v found the wrong message", seed, step, receive)
			}
			if i >= 0 {
				q.Remove(got)
				list = slices.Delete(list, i, i+1)
			}
		}
		plain := slices.DeleteFunc(slices.Clone(list), func(m *Message[int]) bool { return m.Envelope().Private() })
		collective := slices.DeleteFunc(slices.Clone(list), func(m *Message[int]) bool { return !m.Envelope().Collective() })
		if !slices.Equal(slices.Collect(q.WithTag(AnyTag)), plain) || len(q.OfCollectives()) != len(collective) || len(q.All()) != len(list) || q.Len() != len(list) {
			t.Fatalf("seed %d: the listings are wrong", seed)
		}
	}
}

func TestAnyTagDoesNotSuitACollective(t *testing.T) {
	if (Envelope{AnySource, AnyTag}).Suits(Envelope{0, CollectiveTag + 1}) || (Envelope{1, AnyTag}).Suits(Envelope{0, 1}) {
		t.Error("a wildcard suits too much")
	}
}

func TestAnEmptiedTableShrinks(t *testing.T) {
	var table Table[int]
	entries := make([]Entry[int], 8*queue.Keep)
	for i := range entries {
		entries[i].Tag = i
		table.Add(&entries[i])
	}
	for i := range entries {
		table.Remove(table.First(Envelope{Tag: i}))
	}
	if table.Len() != 0 || table.buckets != nil {
		t.Errorf("%d entries in %d buckets", table.Len(), len(table.buckets))
	}
}
