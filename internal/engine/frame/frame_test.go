package frame

import (
	"math"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/transport"
)

func check[T comparable](t *testing.T, f Frame, kind Kind, got, want T) {
	t.Helper()
	if KindOf(&f.Header) != kind || got != want || f.Payload == nil && int(f.Header.Len) > len(f.Words) {
		t.Errorf("kind %d: got %+v, want %+v", KindOf(&f.Header), got, want)
	}
}

func TestEveryFieldSurvives(t *testing.T) {
	loan := transport.Loan{Address: 1 << 47, Terms: math.MaxUint64}
	for _, k := range []match.Envelope{{}, {Source: MaxRanks - 1, Tag: math.MaxInt32}, {Source: 3, Tag: match.CollectiveTag + math.MaxUint32}} {
		m, offer := Message{math.MaxUint64, k, 77}, Offer{1 << 40, 5<<32 + 6, loan, k.Source == 3, k.Tag > 0}
		f := offer.Frame(m)
		check(t, f, KindOffer, MessageOf(&f.Header), m)
		check(t, f, KindOffer, OfferOf(f.Words[:]), offer)
	}
	request, data, copied := Request{1, 2, 1 << 33, 1 << 34, loan}, Data{9, 1 << 35}, Copied{4, 1 << 36, time.Second}
	f := request.Frame()
	check(t, f, KindRequest, RequestOf(&f.Header, f.Words[:]), request)
	f = data.Frame(make([]byte, 3))
	check(t, f, KindData, DataOf(&f.Header), data)
	f = copied.Frame()
	check(t, f, KindCopied, CopiedOf(&f.Header), copied)
	f = Credit{1 << 37}.Frame()
	check(t, f, KindCredit, CreditOf(&f.Header), Credit{1 << 37})
	f = WithValue(Message{}, KindCall, struct{ A int }{5})
	value, _ := ValueOf[struct{ A int }](f.Payload)
	check(t, f, KindCall, value.A, 5)
}

func TestIsEagerComparesEverything(t *testing.T) {
	m := Message{1, match.Envelope{Source: 2, Tag: 3}, 4}
	eager, offer := m.Frame(KindEager), m.Frame(KindOffer)
	if !m.IsEager(&eager.Header) || m.IsEager(&offer.Header) {
		t.Error("it misjudges the kind")
	}
	for _, other := range []Message{
		{9, m.Envelope, 4}, {1, m.Envelope, 9}, {1, match.Envelope{Source: 9, Tag: 3}, 4},
		{1, match.Envelope{Source: 2, Tag: 9}, 4}, {1, match.Envelope{Source: 2, Tag: match.CollectiveTag + 3}, 4},
	} {
		if other.IsEager(&eager.Header) {
			t.Errorf("%+v passes for %+v", other, m)
		}
	}
}
