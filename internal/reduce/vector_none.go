//go:build purego || !(amd64 || arm64)

package reduce

func accelerate(generic table) table { return generic }
