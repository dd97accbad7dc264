// With any audit module, glibc sets thread-local storage up before it has seen the program's
// libraries. That breaks three kinds of program, and this file mends them.

#include <fcntl.h>

#define TUNABLES "GLIBC_TUNABLES="
#define RESERVE "glibc.rtld.optional_static_tls="

enum {
	DEFAULT_RESERVE = 512,
	ALWAYS_SPARE = 512, // glibc keeps over 1 KiB more, of which the rest is left for dlopen
	HEADROOM = 2048,    // for the libraries that are still to come
};

static size_t tls_libraries; // how many of those loaded at the start have any

static size_t tls_size(const char *path) {
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[32];
	long fd = kernel(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0, 0);
	if (fd < 0)
		return 0;
	long size = 0;
	if (kernel(SYS_pread64, fd, (long)&header, sizeof header, 0, 0, 0) == sizeof header)
		size = kernel(SYS_pread64, fd, (long)segments, sizeof segments, header.e_phoff, 0, 0);
	kernel(SYS_close, fd, 0, 0, 0, 0, 0);
	for (long i = 0; i < size / (long)sizeof *segments && i < header.e_phnum; i++)
		if (segments[i].p_type == PT_TLS)
			return segments[i].p_memsz + segments[i].p_align;
	return 0;
}

static size_t current_reserve(const char *tunables) {
	const char *digit = after_last(tunables, RESERVE);
	if (!digit)
		return DEFAULT_RESERVE;
	size_t size = 0;
	for (; *digit >= '0' && *digit <= '9'; digit++)
		size = 10 * size + (*digit - '0');
	return size;
}

static char *append_number(char *to, size_t n) {
	if (n >= 10)
		to = append_number(to, n / 10);
	char digit[] = {'0' + n % 10, 0};
	return append(to, digit);
}

// can_restart is false for a loader that was run as a command, since it has dropped its own
// arguments, and under Valgrind, which the new program would escape.
static int can_restart(char **environment) {
	if (after_last(variable(environment, "LD_PRELOAD="), "vgpreload"))
		return 0;
	while (*environment)
		environment++;
	while (!*environment) // The kernel's auxiliary vector follows, and starts with no zero.
		environment++;
	for (const ElfW(auxv_t) *entry = (void *)environment; entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_BASE)
			return entry->a_un.a_val != 0;
	return 0;
}

// restart runs the program again with a setting in place of the variable of that name. It
// returns only if it fails, and the loader then tries its luck.
static void restart(char **arguments, char **environment, const char *name, char *setting) {
	size_t count = 0;
	while (environment[count])
		count++;
	char *changed[count + 2], **next = changed;
	for (; *environment; environment++)
		if (!after(*environment, name))
			*next++ = *environment;
	next[0] = setting;
	next[1] = NULL;

	char program[4096]; // Through the link itself, the process would be named "exe".
	long size = kernel(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program, sizeof program - 1, 0, 0);
	program[size > 0 ? size : 0] = 0;
	kernel(SYS_execve, (long)program, (long)arguments, (long)changed, 0, 0, 0);
}

// make_room_for_tls hears of each library that is loaded at the start. Those with much static
// storage, such as jemalloc and the sanitizers, would not fit into glibc's reserve. The program
// then starts again with a larger one. None of its code has run by then.
static void make_room_for_tls(const char *library, char **arguments, char **environment) {
	static size_t needed;
	size_t size = tls_size(library);
	needed += size;
	tls_libraries += size > 0;
	const char *tunables = variable(environment, TUNABLES);
	if (needed <= current_reserve(tunables) + ALWAYS_SPARE || !can_restart(environment))
		return;
	char setting[sizeof TUNABLES ":" RESERVE + (tunables ? length(tunables) : 0) + 20];
	char *end = append(setting, TUNABLES);
	if (tunables)
		end = append(append(end, tunables), ":");
	append_number(append(end, RESERVE), needed + HEADROOM);
	restart(arguments, environment, TUNABLES, setting);
}

#define PRELOAD "LD_PRELOAD="
#define PRELOAD_LIBC PRELOAD ":libc.so.6:"

// add_libc hears of a program that names no library, as a position-independent Go program may.
// If only the program has storage, the loader fails an assertion. So it starts again with libc.
static void add_libc(char **arguments, char **environment) {
	for (char **entry = environment; *entry; entry++) {
		if (after(*entry, PRELOAD_LIBC)) { // The loader has read it, and children must not.
			(*entry)[0] = 'R';
			(*entry)[1] = 'W';
			return;
		}
	}
	const char *preloaded = variable(environment, PRELOAD);
	if ((!preloaded || !*preloaded) && tls_size("/proc/self/exe") && can_restart(environment))
		restart(arguments, environment, PRELOAD, PRELOAD_LIBC);
}

// The dynamic thread vector has a slot for each library with storage. Slot -1 is its length.
struct slot {
	size_t value, unused;
};

static struct slot **thread_vector(void) {
	struct slot **control_block;
#if defined(__x86_64__)
	__asm__("mov %%fs:0, %0" : "=r"(control_block));
	return control_block + 1;
#else
	__asm__("mrs %0, tpidr_el0" : "=r"(control_block));
	return control_block;
#endif
}

// widen_dtv runs once the libraries are loaded. If they have outgrown the main thread's vector,
// the loader has replaced it with memory of its own, and would abort in realloc when dlopen
// outgrows that too. So the thread gets a vector that is never outgrown.
static void widen_dtv(void) {
	enum { SPARE_SLOTS = 14, SLOTS = 8192 };
	static struct slot wide[SLOTS + 2];
	if (tls_libraries < SPARE_SLOTS)
		return;
	struct slot *old = *thread_vector() - 1;
	size_t slots = old->value;
	if (slots < tls_libraries || slots > tls_libraries + 4 * SPARE_SLOTS || slots > SLOTS)
		return; // This is not the layout that we know.
	for (size_t i = 1; i < slots + 2; i++)
		wide[i] = old[i];
	wide[0].value = SLOTS;
	*thread_vector() = wide + 1;
}
