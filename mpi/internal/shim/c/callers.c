// A report names the program's line, and not that of Fortran or C++ bindings between it and us.
// The first call from each place unwinds the stack to see how far above the program's own return
// address lies. Later calls only read that word.

#include <link.h>
#include <unwind.h>

// Each entry has a return address above the distance in words, which is 0 for the program itself.
enum { DISTANCE_BITS = 16, PLACES = 1024 };
static word places[PLACES];

static int holds_bindings(struct dl_phdr_info *library, size_t size, void *address) {
  static const char *const names[] = {"/libmpifort.", "/libmpichfort.", "/libmpi_usempi", "/libmpicxx.", "/libmpichcxx.", "/libmpi_cxx."};
  int holds = 0;
  for (const ElfW(Phdr) *p = library->dlpi_phdr; p < library->dlpi_phdr + library->dlpi_phnum; p++)
    holds |= p->p_type == PT_LOAD && (word)address - library->dlpi_addr - p->p_vaddr < p->p_memsz;
  for (size_t i = 0; holds && i < sizeof names / sizeof *names; i++)
    if (strstr(library->dlpi_name, names[i])) return 1;
  return 0;
}

// Unlike dladdr, this does not search the symbols of a large program.
static int in_bindings(word address) { return dl_iterate_phdr(holds_bindings, (void *)address); }

struct search {
  word *call, *found;
  int reached; // the bindings
};

static _Unwind_Reason_Code look_at_frame(struct _Unwind_Context *frame, void *argument) {
  struct search *s = argument;
  word address = _Unwind_GetIP(frame);
  s->reached |= address == s->call[1];
  if (!s->reached || in_bindings(address)) return _URC_NO_REASON;
  // This is where the frame's stack ends, so its callee has saved the address just below.
  for (word *slot = (word *)_Unwind_GetCFA(frame) - 1; slot > s->call && !s->found; slot--)
    if (*slot == address) s->found = slot;
  return _URC_END_OF_STACK;
}

__attribute__((noinline)) static word measure_place(word *call) {
  struct search s = {call, NULL, 0};
  if (in_bindings(call[1])) _Unwind_Backtrace(look_at_frame, &s);
  return call[1] << DISTANCE_BITS | (s.found && s.found - call < 1 << DISTANCE_BITS ? s.found - call : 0);
}

// from_program corrects the caller of a call, and returns the call.
__attribute__((noinline)) static word *from_program(word *call) {
  word *pair = &places[(call[1] * 0x9e3779b97f4a7c15 >> 32) % PLACES & ~1]; // two places may share a hash
  word entry = __atomic_load_n(&pair[0], __ATOMIC_RELAXED);
  if (__builtin_expect(entry >> DISTANCE_BITS != call[1], 0)) {
    word first = entry;
    entry = __atomic_load_n(&pair[1], __ATOMIC_RELAXED);
    if (entry >> DISTANCE_BITS != call[1]) entry = measure_place(call);
    __atomic_store_n(&pair[1], first, __ATOMIC_RELAXED);
    __atomic_store_n(&pair[0], entry, __ATOMIC_RELAXED);
  }
  word distance = entry & ((1 << DISTANCE_BITS) - 1);
  if (distance) call[1] = ((volatile word *)call)[distance];
  return call;
}
