// Command gen writes the code that decodes the arguments of a package's MPI functions, as package
// core describes. It runs in that package's folder.
package main

import (
	"fmt"
	"os"
)

func main() {
	code, err := generate(".")
	if err == nil {
		err = os.WriteFile(generatedFile, code, 0o666)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}
