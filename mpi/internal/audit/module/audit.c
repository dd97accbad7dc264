// The module that glibc's loader consults in every process of a job; see rtld-audit(7).
// It decides nothing: it asks the launcher, or its agent, about names that may be an MPI.
//
// It uses no C library, because the loader would map and start a second one for it.

#if !defined(__LP64__)

// A 32-bit loader complains of a module of another class. It drops this one in silence.
unsigned la_version(unsigned version) { return 0; }

#else

#define _GNU_SOURCE
#include <link.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "freestanding.h"
#include "tls.h"

// These are the constants of the same names in question.go.
#define SOCKET_VARIABLE "RANKWIRE_MPI_SOCKET"
enum { SEARCHING = 's', LOADED = 'l' };
enum { KEEP = 'k', REPLACE = 'r', REFUSE = 'x' };

static char **arguments, **environment;
static struct sockaddr_un address = {AF_UNIX};
static size_t address_size;
static int started; // the libraries that the program names have all been loaded

// The loader holds its lock while it calls the module, so one buffer serves all threads.
static char message[4096 + 2];

// The socket's name is copied, because a program may overwrite its environment.
__attribute__((constructor)) static void start(int argc, char **argv, char **envp) {
	arguments = argv;
	environment = envp;
	const char *name = variable(envp, SOCKET_VARIABLE "=");
	if (name && length(name) < sizeof address.sun_path - 1)
		address_size = append(address.sun_path + 1, name) - (char *)&address;
}

// Anyone may take an abstract name that has become free, and the answer names code to run.
static int trusted(long fd) {
	struct ucred peer = {.uid = -1};
	socklen_t size = sizeof peer;
	kernel(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, (long)&peer, (long)&size, 0);
	return peer.uid == kernel(SYS_geteuid, 0, 0, 0, 0, 0, 0);
}

// ask returns the first byte of the answer, which is left in message, or 0 if none came.
static char ask(char question, const char *name) {
	if (length(name) > sizeof message - 2)
		return KEEP;
	message[0] = question;
	size_t size = append(message + 1, name) - message;
	long fd = kernel(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, 0, 0, 0);
	long received = 0;
	if (kernel(SYS_connect, fd, (long)&address, address_size, 0, 0, 0) == 0 && trusted(fd) &&
	    kernel(SYS_sendto, fd, (long)message, size, MSG_NOSIGNAL, 0, 0) > 0)
		received = kernel(SYS_read, fd, (long)message, sizeof message - 1, 0, 0, 0);
	kernel(SYS_close, fd, 0, 0, 0, 0, 0);
	message[received > 0 ? received : 0] = 0;
	if (message[0] == REFUSE) // The launcher says why, once for all ranks.
		leave();
	return message[0];
}

static const void *dynamic_entry(const struct link_map *object, ElfW(Sxword) tag) {
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		ElfW(Addr) value = entry->d_un.d_ptr;
		if (entry->d_tag == tag) // The loader relocates only entries that it can write to.
			return (const void *)(value < object->l_addr ? value + object->l_addr : value);
	}
	return NULL;
}

static int is_definition(const struct link_map *object, uint32_t index, const char *name) {
	const ElfW(Sym) *symbols = dynamic_entry(object, DT_SYMTAB);
	const char *strings = dynamic_entry(object, DT_STRTAB);
	const char *rest = after(strings + symbols[index].st_name, name);
	return rest && !*rest && symbols[index].st_shndx != SHN_UNDEF;
}

// defines looks a symbol up in the object's own hash table.
static int defines(const struct link_map *object, const char *name) {
	const uint32_t *table = dynamic_entry(object, DT_GNU_HASH);
	if (!table) {
		table = dynamic_entry(object, DT_HASH); // Its second word counts the symbols.
		for (uint32_t index = 0; table && index < table[1]; index++)
			if (is_definition(object, index, name))
				return 1;
		return 0;
	}
	uint32_t hash = 5381;
	for (const char *c = name; *c; c++)
		hash = 33 * hash + *c;
	uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2];
	const uint32_t *buckets = table + 4 + 2 * bloom_words, *chain = buckets + bucket_count;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t link = chain[index - first_hashed];
		if ((link | 1) == (hash | 1) && is_definition(object, index, name))
			return 1;
		if (link & 1)
			break;
	}
	return 0;
}

unsigned la_version(unsigned version) {
	if (!address_size)
		return 0;
	return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// The loader calls this with the name that it was given, and then with each path that it tries.
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
	const char *file = name;
	for (const char *c = name; *c; c++)
		if (*c == '/')
			file = c + 1;
	if (!after(file, "libmpi") && !after(file, "librankwire-mpi"))
		return (char *)name;
	return ask(SEARCHING, name) == REPLACE ? message + 1 : (char *)name;
}

// Profilers and serial stand-ins define MPI_Init too, but only an MPI defines PMPI_Init.
unsigned la_objopen(struct link_map *object, Lmid_t namespace, uintptr_t *cookie) {
	if (!started && !*object->l_name && !dynamic_entry(object, DT_NEEDED))
		add_libc(arguments, environment);
	if (!started)
		make_room_for_tls(object->l_name, arguments, environment);
	if (!defines(object, "PMPI_Init") || defines(object, "rankwire_shim"))
		return 0;
	if (!ask(LOADED, object->l_name)) {
		say("rankwire: this process loads MPI, but cannot reach its launcher for rankwire's library; "
		    "it has outlived the job, or runs as another user or in another network namespace\n");
		leave();
	}
	return 0;
}

void la_activity(uintptr_t *cookie, unsigned flag) {
	if (flag != LA_ACT_CONSISTENT || started)
		return;
	started = 1;
	widen_dtv();
}

#endif
