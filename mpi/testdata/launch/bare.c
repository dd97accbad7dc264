// Has thread-local storage and no C library. It runs /bin/sh with its arguments.
#include <sys/syscall.h>

__thread long storage;

__attribute__((used)) static void begin(long *stack) {
  char **arguments = (char **)stack + 2, **environment = arguments + stack[0];
  storage = stack[0];
#if defined(__x86_64__)
  __asm__ volatile("syscall" : : "a"(SYS_execve), "D"("/bin/sh"), "S"(arguments), "d"(environment));
#else
  register long x8 __asm__("x8") = SYS_execve;
  register void *x0 __asm__("x0") = "/bin/sh", *x1 __asm__("x1") = arguments, *x2 __asm__("x2") = environment;
  __asm__ volatile("svc 0" : : "r"(x8), "r"(x0), "r"(x1), "r"(x2));
#endif
  __builtin_trap();
}

#if defined(__x86_64__)
__asm__(".text; .globl _start; _start: mov %rsp, %rdi; call begin");
#else
__asm__(".text; .globl _start; _start: mov x0, sp; bl begin");
#endif
