package nccl

import (
	"fmt"
	"math"
	"os"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/rankwire/rankwire/internal/clib"
	"github.com/rankwire/rankwire/internal/reduce"
)

const (
	defaultLibrary = "libnccl.so.2"
	logVariable    = "NCCL_DEBUG_FILE"
	// oldestVersion is the first whose ncclConfig_t has all the fields of config.
	oldestVersion = 21700
	configMagic   = 0xcafebeef
	unset         = math.MinInt32
)

// A function is an entry point of NCCL.
type function int

const (
	getVersion function = iota
	getErrorString
	getLastError
	getUniqueID
	commInitRankConfig
	commGetAsyncError
	commFinalize
	commDestroy
	commAbort
	groupStart
	groupEnd
	send
	recv
	allReduce
	reduceToRoot
	reduceScatter
	broadcast
	allGather
	alltoAll
	functionCount
)

var functions = [functionCount]struct {
	name     string
	args     int
	optional bool
}{
	getVersion:         {name: "ncclGetVersion", args: 1},
	getErrorString:     {name: "ncclGetErrorString", args: 1},
	getLastError:       {name: "ncclGetLastError", args: 1},
	getUniqueID:        {name: "ncclGetUniqueId", args: 1},
	commInitRankConfig: {name: "ncclCommInitRankConfig", args: 5},
	commGetAsyncError:  {name: "ncclCommGetAsyncError", args: 2},
	commFinalize:       {name: "ncclCommFinalize", args: 1},
	commDestroy:        {name: "ncclCommDestroy", args: 1},
	commAbort:          {name: "ncclCommAbort", args: 1},
	groupStart:         {name: "ncclGroupStart"},
	groupEnd:           {name: "ncclGroupEnd"},
	send:               {name: "ncclSend", args: 6},
	recv:               {name: "ncclRecv", args: 6},
	allReduce:          {name: "ncclAllReduce", args: 7},
	reduceToRoot:       {name: "ncclReduce", args: 8},
	reduceScatter:      {name: "ncclReduceScatter", args: 7},
	broadcast:          {name: "ncclBroadcast", args: 7},
	allGather:          {name: "ncclAllGather", args: 6},
	alltoAll:           {name: "ncclAlltoAll", args: 6, optional: true},
}

// result is ncclResult_t.
type result int32

const (
	success    result = 0
	inProgress result = 7
)

// byteType is ncclUint8, which carries everything that is not reduced.
const byteType = 1

// averageOp is ncclAvg.
const averageOp = 4

// dataTypes lists ncclDataType_t, and redOps ncclRedOp_t, in order of value.
var (
	dataTypes = []reduce.Type{
		reduce.Int8, reduce.Uint8, reduce.Int32, reduce.Uint32, reduce.Int64, reduce.Uint64,
		reduce.Float16Type, reduce.Float32, reduce.Float64, reduce.BFloat16Type,
	}
	redOps = []reduce.Op{reduce.Sum, reduce.Prod, reduce.Max, reduce.Min}
)

// uniqueID is ncclUniqueId. It grants entry to a communicator, so it is never logged.
type uniqueID struct{ bytes [128]byte }

// config is the start of ncclConfig_t. NCCL gives the later fields defaults.
type config struct {
	size           uintptr
	magic, version uint32
	blocking       int32
	cgaClusterSize int32
	minCTAs        int32
	maxCTAs        int32
	netName        uintptr
}

func nonBlocking() config {
	return config{unsafe.Sizeof(config{}), configMagic, oldestVersion, 0, unset, unset, unset, 0}
}

// A library is a loaded NCCL. It is never unloaded.
type library struct {
	address [functionCount]uintptr
	version int32
	yield   uintptr // the C library's sched_yield

	// These pass a struct or return a pointer, which takes purego's reflection.
	initRank    func(comm *uintptr, ranks int32, id uniqueID, rank int32, c *config) result
	errorString func(r result) *byte
	lastError   func(comm uintptr) *byte
}

var libraries sync.Map // by path, of func() (*library, error)

func load(path string) (*library, error) {
	open, _ := libraries.LoadOrStore(path, sync.OnceValues(func() (*library, error) { return openLibrary(path) }))
	return open.(func() (*library, error))()
}

// divertLog keeps NCCL's log out of stdout, where the program's results are. NCCL
// truncates the file that it is given, so a stderr that is one is left alone.
func divertLog(stderr *os.File) error {
	if _, set := os.LookupEnv(logVariable); set {
		return nil
	}
	if info, err := stderr.Stat(); err == nil && info.Mode().IsRegular() {
		return nil
	}
	return os.Setenv(logVariable, "/dev/stderr")
}

func openLibrary(path string) (*library, error) {
	if err := divertLog(os.Stderr); err != nil {
		return nil, err
	}
	lib, err := clib.Open(path, purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("cannot load NCCL: %w", err)
	}
	l := new(library)
	for f, info := range functions {
		l.address[f], err = lib.Symbol(info.name)
		if err != nil && !info.optional {
			return nil, fmt.Errorf("%s is not NCCL %s or later: %w", path, versionText(oldestVersion), err)
		}
	}
	l.yield, err = clib.Process.Symbol("sched_yield")
	if err != nil {
		return nil, err
	}
	purego.RegisterFunc(&l.initRank, l.address[commInitRankConfig])
	purego.RegisterFunc(&l.errorString, l.address[getErrorString])
	purego.RegisterFunc(&l.lastError, l.address[getLastError])
	c := caller{library: l}
	if err := c.call(getVersion, uintptr(unsafe.Pointer(&l.version))); err != nil {
		return nil, err
	}
	if l.version < oldestVersion {
		return nil, fmt.Errorf("%s is NCCL %s, but %s or later is needed", path, versionText(l.version), versionText(oldestVersion))
	}
	return l, nil
}

func versionText(v int32) string { return fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100) }

// A caller makes calls for one goroutine at a time, without allocating.
type caller struct {
	*library
	args [8]uintptr
}

// call treats "in progress" as success. An argument may be a pointer,
// converted in the call's argument list.
//
//go:uintptrescapes
func (c *caller) call(f function, args ...uintptr) error { return c.invoke(f, args...) }

// invoke is call for arguments that do not point to Go memory that could move or go.
func (c *caller) invoke(f function, args ...uintptr) error {
	if len(args) != functions[f].args {
		panic(fmt.Sprintf("nccl: %s takes %d arguments, not %d", functions[f].name, functions[f].args, len(args)))
	}
	r, _, _ := purego.SyscallN(c.address[f], c.args[:copy(c.args[:], args)]...)
	return c.check(functions[f].name, result(r))
}

func (l *library) check(function string, r result) error {
	if r == success || r == inProgress {
		return nil
	}
	// The detail is one string for the whole process, so it is copied first.
	detail := unix.BytePtrToString(l.lastError(0))
	return &Error{function, int(r), unix.BytePtrToString(l.errorString(r)), detail}
}

// An Error is a failure that NCCL reported.
type Error struct {
	Function string
	Code     int    // the ncclResult_t
	Text     string // what the code means
	Detail   string // NCCL's latest warning, if any
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: %s (NCCL error %d)", e.Function, e.Text, e.Code)
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}
