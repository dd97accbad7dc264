//go:build cgo

// The functions of runtime.SetCgoTraceback, whose documentation defines these structs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <unwind.h>

struct traceback {
  uintptr_t context, signal_context;
  uintptr_t *pcs;
  uintptr_t max;
};

struct symbol {
  uintptr_t pc;
  const char *file;
  uintptr_t line;
  const char *function;
  uintptr_t entry, more, data;
};

struct walk {
  struct traceback *out;
  uintptr_t n;
};

// Skips the signal handler's own frames, which end at the interrupted one.
static _Unwind_Reason_Code step(struct _Unwind_Context *frame, void *data) {
  struct walk *walk = data;
  int interrupted = 0;
  uintptr_t pc = _Unwind_GetIPInfo(frame, &interrupted);
  if (pc == 0 || walk->n == walk->out->max) return _URC_END_OF_STACK;
  if (interrupted || walk->n > 0) walk->out->pcs[walk->n++] = interrupted ? pc : pc - 1;
  return _URC_NO_REASON;
}

void rankwire_traceback(void *data) {
  struct walk walk = {data, 0};
  _Unwind_Backtrace(step, &walk);
  if (walk.n < walk.out->max) walk.out->pcs[walk.n] = 0;
}

// The unwinder's first use binds symbols and takes locks, which a signal handler must not.
void rankwire_prepare_unwinder(void) {
  uintptr_t pc;
  rankwire_traceback(&(struct traceback){.pcs = &pc, .max = 1});
}

void rankwire_symbolize(void *data) {
  static __thread char file[512], function[512];
  struct symbol *symbol = data;
  Dl_info info;
  *symbol = (struct symbol){.pc = symbol->pc};
  if (symbol->pc == 0 || !dladdr((void *)symbol->pc, &info)) return;
  snprintf(file, sizeof file, "%s+%#lx", info.dli_fname, symbol->pc - (uintptr_t)info.dli_fbase);
  snprintf(function, sizeof function, "%s+%#lx", info.dli_sname ? info.dli_sname : "", symbol->pc - (uintptr_t)info.dli_saddr);
  symbol->file = file;
  symbol->function = info.dli_sname ? function : "?";
  symbol->entry = (uintptr_t)info.dli_saddr;
}
