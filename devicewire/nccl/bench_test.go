//go:build fakenccl

package nccl

import (
	"cmp"
	"context"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
)

// BenchmarkOwnCost times a call on one rank whose NCCL does nothing, for profiles.
func BenchmarkOwnCost(b *testing.B) {
	b.Setenv("FAKE_NCCL_IDLE", "1")
	for _, name := range []string{"Allreduce", "prepared"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			collectivetest.Run(b, 1, func(ctx context.Context, c *collective.Comm) error {
				return join(ctx, c, only(Driver{}), func(m member) error {
					p, err := m.Prepare(ctx, func(s device.Stream) error { return member{m.Group, ctx, s, m.src, m.dst}.sum() })
					for err == nil && b.Loop() {
						if name == "prepared" {
							err = cmp.Or(p.Start(ctx, m.stream), p.Wait(ctx, m.stream))
						} else {
							err = m.sum()
						}
					}
					return err
				})
			})
		})
	}
}
