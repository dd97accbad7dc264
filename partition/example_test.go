package partition_test

import (
	"fmt"

	"github.com/rankwire/rankwire/partition"
)

// A step that XORs every key with one mask has one partner per rank.
func Example() {
	hash := partition.HashFromRows([][]uint64{{0b0011}, {0b0110}, {0b1100}})
	buckets := partition.NewBuckets(hash.Bits(), 4)
	delta := hash.Bucket([]uint64{0b1000})

	var plan partition.Plan
	for rank := range 4 {
		buckets.Plan(&plan, rank, []uint64{delta})
		fmt.Println(rank, "holds", buckets.Range(rank), "and sends to", plan.Sends[0].Peer)
	}
	// Output:
	// 0 holds {0 2} and sends to 2
	// 1 holds {2 4} and sends to 3
	// 2 holds {4 6} and sends to 0
	// 3 holds {6 8} and sends to 1
}

func ExampleWeighted() {
	fmt.Println(partition.Weighted([]int64{9, 1, 2, 3, 3, 4, 5}, 3))
	// Output: [{0 1} {1 5} {5 7}]
}
