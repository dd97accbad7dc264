//go:build ncclheaders

package nccl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/rankwire/rankwire/internal/clib/clibtest"
	"github.com/rankwire/rankwire/internal/reduce"
)

func installed(path string) string { return filepath.Join(os.Getenv("NCCL_HOME"), path) }

// signatures gives each function's parameters in the order in which this
// package passes them.
var signatures = [functionCount]string{
	getVersion:         "int*",
	getErrorString:     "ncclResult_t",
	getLastError:       "ncclComm_t",
	getUniqueID:        "ncclUniqueId*",
	commInitRankConfig: "ncclComm_t*, int, ncclUniqueId, int, ncclConfig_t*",
	commGetAsyncError:  "ncclComm_t, ncclResult_t*",
	commFinalize:       "ncclComm_t",
	commDestroy:        "ncclComm_t",
	commAbort:          "ncclComm_t",
	send:               "const void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
	recv:               "void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
	allReduce:          "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t",
	reduceToRoot:       "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t, cudaStream_t",
	reduceScatter:      "const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t",
	broadcast:          "const void*, void*, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t",
	allGather:          "const void*, void*, size_t, ncclDataType_t, ncclComm_t, cudaStream_t",
	alltoAll:           "const void*, void*, size_t, ncclDataType_t, ncclComm_t, cudaStream_t",
}

// The C compiler judges each thing that the bindings assume about nccl.h.
func TestBindingsMatchTheHeader(t *testing.T) {
	var source strings.Builder
	source.WriteString("#include <nccl.h>\n")
	for f, info := range functions {
		parameters, returns := signatures[f], "ncclResult_t"
		if count := len(strings.FieldsFunc(parameters, func(r rune) bool { return r == ',' })); count != info.args {
			t.Errorf("%s takes %d arguments, not %d", info.name, count, info.args)
		} else if count == 0 {
			parameters = "void"
		}
		if function(f) == getErrorString || function(f) == getLastError {
			returns = "const char*"
		}
		fmt.Fprintf(&source, "%s (*check%d)(%s) = %s;\n", returns, f, parameters, info.name)
	}
	var c config
	equal := map[string]int64{
		"ncclSuccess": int64(success), "ncclInProgress": int64(inProgress), "ncclUint8": byteType, "ncclAvg": averageOp,
		"NCCL_API_MAGIC": configMagic, "NCCL_CONFIG_UNDEF_INT": unset, "NCCL_VERSION(2, 17, 0)": oldestVersion,
		"sizeof(ncclResult_t)": int64(unsafe.Sizeof(success)), "sizeof(ncclUniqueId)": int64(unsafe.Sizeof(uniqueID{})),
	}
	for field, offset := range map[string]uintptr{
		"magic": unsafe.Offsetof(c.magic), "version": unsafe.Offsetof(c.version), "blocking": unsafe.Offsetof(c.blocking),
		"cgaClusterSize": unsafe.Offsetof(c.cgaClusterSize), "minCTAs": unsafe.Offsetof(c.minCTAs),
		"maxCTAs": unsafe.Offsetof(c.maxCTAs), "netName": unsafe.Offsetof(c.netName), "splitShare": nonBlocking().size,
	} {
		equal["offsetof(ncclConfig_t, "+field+")"] = int64(offset)
	}
	named := func(v fmt.Stringer) string { return "nccl" + strings.ToUpper(v.String()[:1]) + v.String()[1:] }
	for code, typ := range dataTypes {
		equal[named(typ)] = int64(code)
	}
	for code, op := range redOps {
		equal[named(op)] = int64(code)
	}
	if dataTypes[byteType] != reduce.Uint8 {
		t.Error("byteType is not a byte")
	}
	for expression, value := range equal {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, \"\");\n", expression, value)
	}
	clibtest.Compiles(t, source.String(), "gcc", "-Werror", "-Itestdata/include", "-I"+installed("include"), "-xc")
}

func TestTheLibraryExportsEveryFunction(t *testing.T) {
	var names []string
	for _, f := range functions {
		names = append(names, f.name)
	}
	clibtest.Exports(t, installed("lib/"+defaultLibrary), names)
}

// Without a GPU the real library still loads, and checks its arguments.
func TestTheRealLibraryAnswers(t *testing.T) {
	l, err := load(installed("lib/" + defaultLibrary))
	if err != nil {
		t.Fatal(err)
	}
	var state result
	c := caller{library: l}
	err = c.call(commGetAsyncError, 0, uintptr(unsafe.Pointer(&state)))
	if err == nil || !strings.Contains(err.Error(), "invalid argument") || !strings.Contains(err.Error(), "NULL") {
		t.Errorf("NCCL %s says of a missing communicator: %v", versionText(l.version), err)
	}
}
