// Crash calls a C library as the CUDA driver is called, and dies in it.
package main

import (
	"log"
	"os"

	"github.com/ebitengine/purego"

	_ "github.com/rankwire/rankwire/nativetrace"
)

func main() {
	lib, err := purego.Dlopen(os.Args[1], purego.RTLD_NOW)
	if err != nil {
		log.Fatal(err)
	}
	var outer func(abort bool)
	purego.RegisterLibFunc(&outer, lib, "outer")
	outer(os.Args[2] == "SIGABRT")
}
