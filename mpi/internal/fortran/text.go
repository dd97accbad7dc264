package fortran

import (
	"bytes"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// A string of Fortran has a length of its own, and is filled up with blanks.

func textRule(f table.Function, p table.Param) rule {
	switch {
	case p.Type == "const char*" || p.Type == "const char[]":
		return textArgument
	case f.Name == "MPI_Info_get_string":
		return measuredTextResult
	}
	return textResult
}

func (t *translation) nextText(given abi.Address) []byte {
	length := int(int32(t.lengths[0])) // older compilers pass an int
	t.lengths = t.lengths[1:]
	return given.Bytes(length)
}

func textArgument(t *translation, _ int, given abi.Address) abi.Word {
	text := append(bytes.Clone(bytes.Trim(t.nextText(given), " ")), 0)
	t.after = append(t.after, func() { clear(text) }) // which keeps it alive
	return abi.Word(abi.AddressOf(&text[0]))
}

// longestResult is more than any string that a call returns.
const longestResult = 2048

func textResult(t *translation, _ int, given abi.Address) abi.Word {
	const unset = 0xff // no text begins so
	text, result := t.nextText(given), make([]byte, longestResult)
	result[0] = unset
	t.after = append(t.after, func() {
		if result[0] != unset {
			n := copy(text, result[:bytes.IndexByte(result, 0)])
			copy(text[n:], bytes.Repeat([]byte{' '}, len(text)-n))
		}
	})
	return abi.Word(abi.AddressOf(&result[0]))
}

// measuredTextResult follows a length that goes both ways, and that counts the closing zero only in C.
func measuredTextResult(t *translation, i int, given abi.Address) abi.Word {
	length := integerAt(t.Address(i - 1))
	if *length > 0 {
		*length++
	}
	t.after = append(t.after, func() { *length = max(*length-1, 0) })
	return textResult(t, i, given)
}
