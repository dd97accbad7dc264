package files

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// The hints that have an effect. ROMIO's names are the ones that programs and libraries set.
const (
	gatherHint      = "collective_buffering"
	gatherReadHint  = "romio_cb_read"
	gatherWriteHint = "romio_cb_write"
	sieveHint       = "romio_ds_write" // only at opening
	permissionsHint = "file_perm"      // only at creation
)

const (
	automatic = "automatic"
	enable    = "enable"
	disable   = "disable"
)

var defaultHints = core.Hints{{Key: gatherHint, Value: "true"}, {Key: gatherReadHint, Value: automatic}, {Key: gatherWriteHint, Value: automatic}}

// hintOf returns the value of one of ROMIO's switches.
func hintOf(hints core.Hints, key string) string {
	value, _ := hints.Get(key)
	if value = strings.ToLower(value); value == enable || value == disable {
		return value
	}
	return automatic
}

// honoured returns some hints with those of an info that may change at any time.
func honoured(hints core.Hints, info *core.Info) core.Hints {
	for _, h := range defaultHints {
		if value, found := info.Pairs().Get(h.Key); found {
			hints = hints.With(core.Hint{Key: h.Key, Value: value})
		}
	}
	return hints
}

// gathers reports whether the hints let a collective call go in two phases.
func (f *File) gathers(write bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := gatherReadHint
	if write {
		key = gatherWriteHint
	}
	buffering, _ := f.hints.Get(gatherHint)
	return buffering != "false" && hintOf(f.hints, key) != disable
}

// permissionsOf returns those of a new file, before the umask.
func permissionsOf(info *core.Info) (fs.FileMode, error) {
	text, found := info.Pairs().Get(permissionsHint)
	if !found {
		return 0o666, nil
	}
	bits, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return 0, abi.Errorf(errInfoValue, "the hint %s is %q, and should be octal permissions such as 0640", permissionsHint, text)
	}
	return fs.FileMode(bits), nil
}

var errInfoValue = abi.Named("MPI_ERR_INFO_VALUE")

//mpi:call MPI_File_set_info
func setInfo(f *File, info *core.Info) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hints = honoured(f.hints, info)
}

//mpi:call MPI_File_get_info
func getInfo(f *File, out core.Ref[*core.Info]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	out.SetNew(&core.Info{Hints: f.hints})
}
