// Memory. All of it lies in memfds, so that other processes can map it, and a
// page that faults follows each allocation.
#include "driver.h"

#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <map>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

namespace {

constexpr size_t page = 4096, granule = 2 << 20;

enum Kind { allocated, pinned, opened, mapped, granted };
struct Range { size_t size; Kind kind; int file; };
struct Physical { int file; size_t size; bool own; };
struct Exported { int process, file; size_t size; };

std::map<CUdeviceptr, Range> ranges;
std::map<CUdeviceptr, size_t> reservations;
size_t used;

size_t roundUp(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

int poisonedFile(size_t n) {
  int file = memfd_create("emulator", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, n)) return -1;
  static const std::string poison(1 << 20, '\xA5');
  for (size_t at = 0; at < n; at += poison.size())
    if (pwrite(file, poison.data(), std::min(poison.size(), n - at), at) < 0) return close(file), -1;
  return file;
}

char *addresses(size_t n) { return (char *)mmap(nullptr, n, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0); }

// Maps a file so that it ends as close to the faulting page as alignment allows.
CUresult attach(CUdeviceptr *p, size_t n, Kind kind, int file) {
  if (file < 0) return CUDA_ERROR_OUT_OF_MEMORY;
  size_t whole = roundUp(n, page);
  char *base = addresses(whole + page);
  mmap(base, whole, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
  *p = CUdeviceptr(base + whole - roundUp(n, 256));
  ranges[*p] = {n, kind, file};
  if (kind == allocated) used += n;
  return CUDA_SUCCESS;
}

CUresult detach(CUdeviceptr p, Kind kind) {
  auto r = ranges.find(p);
  REQUIRE(r != ranges.end() && r->second.kind == kind);
  munmap((void *)(p / page * page), roundUp(r->second.size, page) + page);
  close(r->second.file);
  if (kind == allocated) used -= r->second.size;
  ranges.erase(r);
  return CUDA_SUCCESS;
}

} // namespace

bool accessible(CUdeviceptr p, size_t n) {
  for (CUdeviceptr end = p + n; p < end;) {
    auto r = ranges.upper_bound(p);
    if (r == ranges.begin() || (--r)->second.kind == mapped || r->first + r->second.size <= p) return false;
    p = r->first + r->second.size;
  }
  return true;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) { ENTER; return *free = capacity - used, *total = capacity, CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr p) { ENTER; return detach(p, allocated); }
CUresult cuMemFreeHost(void *p) { ENTER; return detach(CUdeviceptr(p), pinned); }
CUresult cuIpcCloseMemHandle(CUdeviceptr p) { ENTER; return detach(p, opened); }

CUresult cuMemAlloc(CUdeviceptr *p, size_t n) {
  ENTER;
  REQUIRE(n > 0);
  return attach(p, n, allocated, n > capacity - used ? -1 : poisonedFile(roundUp(n, page)));
}

CUresult cuMemHostAlloc(void **p, size_t n, unsigned flags) {
  ENTER;
  REQUIRE(n > 0 && flags == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  return attach((CUdeviceptr *)p, n, pinned, n > capacity ? -1 : poisonedFile(roundUp(n, page)));
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr p) {
  ENTER;
  auto r = ranges.find(p);
  REQUIRE(r != ranges.end() && r->second.kind == allocated);
  Exported e{getpid(), r->second.file, r->second.size};
  memcpy(handle->reserved + sizeof *handle - sizeof e, &e, sizeof e); // the far end, to test passing by value
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *p, CUipcMemHandle handle, unsigned flags) {
  ENTER;
  REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  Exported e;
  memcpy(&e, handle.reserved + sizeof handle - sizeof e, sizeof e);
  if (e.process == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", e.process, e.file);
  int file = open(path, O_RDWR | O_CLOEXEC);
  return file < 0 ? CUDA_ERROR_INVALID_HANDLE : attach(p, e.size, opened, file);
}

CUresult cuMemAddressReserve(CUdeviceptr *p, size_t n, size_t alignment, CUdeviceptr, unsigned long long flags) {
  ENTER;
  REQUIRE(n > 0 && n % granule == 0 && alignment == granule && flags == 0);
  char *base = addresses(n + granule);
  if (base == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *p = roundUp(CUdeviceptr(base), granule);
  size_t skipped = (char *)*p - base;
  munmap(base, skipped), munmap(base + skipped + n, granule - skipped);
  return reservations[*p] = n, CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr p, size_t n) {
  ENTER;
  REQUIRE(reservations.count(p) && reservations[p] == n && ranges.lower_bound(p) == ranges.lower_bound(p + n));
  return munmap((void *)p, n), reservations.erase(p), CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t n, const CUmemAllocationProp *prop, unsigned long long flags) {
  ENTER;
  CUmemAllocationProp want{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  want.allocFlags.gpuDirectRDMACapable = 1;
  REQUIRE(n > 0 && n % granule == 0 && flags == 0 && !memcmp(prop, &want, sizeof want));
  int file = n > capacity - used ? -1 : poisonedFile(n);
  if (file < 0) return CUDA_ERROR_OUT_OF_MEMORY;
  return used += n, *handle = uintptr_t(new Physical{file, n, true}), CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER;
  Physical *memory = (Physical *)handle;
  if (memory->own) used -= memory->size;
  return close(memory->file), delete memory, CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr p, size_t n, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
  ENTER;
  auto r = reservations.upper_bound(p);
  REQUIRE(r != reservations.begin() && (--r, p + n <= r->first + r->second));
  REQUIRE(p % granule == 0 && n == ((Physical *)handle)->size && offset == 0 && flags == 0 && !ranges.count(p));
  mmap((void *)p, n, PROT_NONE, MAP_SHARED | MAP_FIXED, ((Physical *)handle)->file, 0);
  return ranges[p] = {n, mapped, -1}, CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr p, size_t n, const CUmemAccessDesc *access, size_t count) {
  ENTER;
  CUmemAccessDesc want{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  REQUIRE(count == 1 && !memcmp(access, &want, sizeof want));
  for (CUdeviceptr at = p; at < p + n; at += ranges[at].size) {
    REQUIRE(ranges.count(at) && ranges[at].kind >= mapped);
    ranges[at].kind = granted;
  }
  return mprotect((void *)p, n, PROT_READ | PROT_WRITE), CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr p, size_t n) {
  ENTER;
  CUdeviceptr at = p; // several whole mappings may go at once
  for (; at < p + n; at += ranges[at].size) REQUIRE(ranges.count(at) && ranges[at].kind >= mapped);
  REQUIRE(n > 0 && at == p + n);
  mmap((void *)p, n, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
  return ranges.erase(ranges.find(p), ranges.lower_bound(at)), CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *file, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type, unsigned long long flags) {
  ENTER;
  REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
  return *(int *)file = fcntl(((Physical *)handle)->file, F_DUPFD_CLOEXEC, 0), CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle, CUmemAllocationHandleType type) {
  ENTER;
  int file = fcntl(intptr_t(osHandle), F_DUPFD_CLOEXEC, 0);
  REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && file >= 0);
  return *handle = uintptr_t(new Physical{file, size_t(lseek(file, 0, SEEK_END)), false}), CUDA_SUCCESS;
}
