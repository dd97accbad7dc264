package abi

import "unsafe"

// Text copies the C string at an address that is not null.
func (a Address) Text() string {
	n := 0
	for *(*byte)(unsafe.Add(a.Pointer(), n)) != 0 {
		n++
	}
	return string(a.Bytes(n))
}

// StoreText writes as much of a text as fits in some room with its closing zero, and returns
// the length of that.
func (a Address) StoreText(text string, room int) int {
	if room <= 0 {
		return 0
	}
	if a == 0 {
		Refuse(ErrArg, "the buffer for a string is a null pointer")
	}
	n := min(len(text), room-1)
	buffer := a.Bytes(n + 1)
	copy(buffer, text)
	buffer[n] = 0
	return n
}
