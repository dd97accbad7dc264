// Package symbolize finds the source line of an address in this process's C or Fortran code.
package symbolize

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

var known sync.Map // by return address

// Caller describes the call that returns to an address: its file and line where there is debug
// information, and else its function, or its place in the program or library.
func Caller(returnAddress uintptr) string {
	if line, found := known.Load(returnAddress); found {
		return line.(string)
	}
	line := describe(uint64(returnAddress) - 1)
	known.Store(returnAddress, line)
	return line
}

func describe(address uint64) string {
	maps, _ := os.ReadFile("/proc/self/maps") // without it the address is all that is known
	name, offset := mappingOf(string(maps), address)
	file, err := elf.Open(name)
	if err != nil {
		return fmt.Sprintf("%#x", address)
	}
	defer file.Close()
	return Describe(file, path.Base(name), linkedAddress(file, offset))
}

// mappingOf returns the file that is mapped at an address, and the offset in it.
func mappingOf(maps string, address uint64) (name string, offset uint64) {
	for line := range strings.Lines(maps) {
		var start, end uint64
		var permissions string
		_, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &permissions, &offset)
		if slash := strings.IndexByte(line, '/'); err == nil && slash >= 0 && start <= address && address < end {
			return strings.TrimSuffix(line[slash:], "\n"), offset + address - start
		}
	}
	return "", 0
}

// linkedAddress converts an offset in a file to the address that its symbols use.
func linkedAddress(file *elf.File, offset uint64) uint64 {
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Off <= offset && offset < p.Off+p.Filesz {
			return offset - p.Off + p.Vaddr
		}
	}
	return offset
}

// Describe is Caller for an address as a file was linked.
func Describe(file *elf.File, name string, address uint64) string {
	if line := sourceLine(file, address); line != "" {
		return line
	}
	if line := separateSourceLine(file, address); line != "" {
		return line
	}
	if function := functionAt(file, address); function != "" {
		return fmt.Sprintf("%s in %s", function, name)
	}
	return fmt.Sprintf("%s+%#x", name, address)
}

func sourceLine(file *elf.File, address uint64) string {
	data, err := file.DWARF()
	if err != nil {
		return ""
	}
	unit, err := data.Reader().SeekPC(address)
	if err != nil {
		return ""
	}
	lines, err := data.LineReader(unit)
	if err != nil || lines == nil {
		return ""
	}
	// The rows ascend only within a sequence, and an optimized unit has several.
	var row, next dwarf.LineEntry
	for row.EndSequence = true; lines.Next(&next) == nil; row = next {
		if !row.EndSequence && row.File != nil && row.Address <= address && address < next.Address {
			return fmt.Sprintf("%s:%d", path.Base(row.File.Name), row.Line)
		}
	}
	return ""
}

// separateSourceLine looks in the file that a distribution's package of debug symbols installs.
func separateSourceLine(file *elf.File, address uint64) string {
	const noteHeader = 16
	section := file.Section(".note.gnu.build-id")
	if section == nil {
		return ""
	}
	note, err := section.Data()
	if err != nil || len(note) < noteHeader+2 {
		return ""
	}
	debug, err := elf.Open(fmt.Sprintf("/usr/lib/debug/.build-id/%02x/%x.debug", note[noteHeader], note[noteHeader+1:]))
	if err != nil {
		return ""
	}
	defer debug.Close()
	return sourceLine(debug, address)
}

func functionAt(file *elf.File, address uint64) string {
	all, _ := file.Symbols() // a stripped file has only the dynamic ones
	dynamic, _ := file.DynamicSymbols()
	for _, s := range append(all, dynamic...) {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Value <= address && address < s.Value+s.Size {
			return demangle.Filter(s.Name, demangle.NoParams)
		}
	}
	return ""
}
