//go:build !amd64

package pack

func gather(packed, cache []byte, offsets []int, width int, _ bool) {
	gatherPortable(packed, cache, offsets, width)
}

func scatter(cache, packed []byte, offsets []int, width int, _ bool) {
	scatterPortable(cache, packed, offsets, width)
}
