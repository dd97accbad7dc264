package inproc_test

import (
	"testing"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
	"github.com/rankwire/rankwire/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, transporttest.Factory{Open: func(_ testing.TB, n int) []transport.Transport { return inproc.New(n) }})
}
