// What the module needs of a C library.

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>

// kernel makes a system call, again if a signal interrupts it. An error is a negative errno.
static long kernel(long number, long a, long b, long c, long d, long e, long f) {
	long result;
	do {
#if defined(__x86_64__)
		register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
		__asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
#else
		register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
		register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
		__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
		result = x0;
#endif
	} while (result == -EINTR && number != SYS_close);
	return result;
}

static size_t length(const char *text) {
	size_t n = 0;
	while (text[n])
		n++;
	return n;
}

// append copies text, and returns where its terminator went.
static char *append(char *to, const char *text) {
	while (*text)
		*to++ = *text++;
	*to = 0;
	return to;
}

// after returns what follows prefix in text, or NULL if text starts otherwise.
static const char *after(const char *text, const char *prefix) {
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

// variable takes a name with its equals sign.
static const char *variable(char **environment, const char *name) {
	for (; environment && *environment; environment++)
		if (after(*environment, name))
			return after(*environment, name);
	return NULL;
}

// after_last returns what follows the last occurrence of word in text. Either may be absent.
static const char *after_last(const char *text, const char *word) {
	const char *found = NULL;
	for (; text && *text; text++)
		if (after(text, word))
			found = after(text, word);
	return found;
}

static void say(const char *text) { kernel(SYS_write, 2, (long)text, length(text), 0, 0, 0); }

// leave ends the process with the code of the loader's own failures.
static void leave(void) { kernel(SYS_exit_group, 127, 0, 0, 0, 0, 0); }
