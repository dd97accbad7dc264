//go:build linux && cgo

// Questions to the CUDA driver, if the program has loaded one. It is never loaded or started here.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "driver.h"

typedef int get_attribute_function(void *value, int attribute, unsigned long long address);
enum { ATTRIBUTE_MEMORY_TYPE = 2, ATTRIBUTE_IS_MANAGED = 8, MEMORY_TYPE_DEVICE = 2 };

static get_attribute_function *get_attribute;

struct search {
  unsigned long long loads; // how many libraries the process had loaded by the last search, and then by this one
  int begun;
  char path[PATH_MAX];
};

static int visit(struct dl_phdr_info *library, size_t size, void *opaque) {
  struct search *search = opaque;
  if (!search->begun && library->dlpi_adds == search->loads)
    return -1;
  search->begun = 1;
  search->loads = library->dlpi_adds;
  const char *slash = strrchr(library->dlpi_name, '/');
  if (strncmp(slash ? slash + 1 : library->dlpi_name, "libcuda.so", strlen("libcuda.so")))
    return 0;
  snprintf(search->path, sizeof search->path, "%s", library->dlpi_name);
  return 1;
}

static get_attribute_function *find_driver(void) {
  static unsigned long long searched;
  get_attribute_function *found = __atomic_load_n(&get_attribute, __ATOMIC_ACQUIRE);
  if (found)
    return found;
  struct search search;
  search.loads = __atomic_load_n(&searched, __ATOMIC_ACQUIRE);
  search.begun = 0;
  // The handle is kept, so that the driver cannot be unloaded under a question.
  void *driver = dl_iterate_phdr(visit, &search) == 1 ? dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (driver && (found = dlsym(driver, "cuPointerGetAttribute")))
    __atomic_store_n(&get_attribute, found, __ATOMIC_RELEASE);
  else if (search.begun)
    __atomic_store_n(&searched, search.loads, __ATOMIC_RELEASE);
  return found;
}

enum rankwire_place rankwire_place_of(uintptr_t address) {
  get_attribute_function *ask = find_driver();
  if (!ask)
    return RANKWIRE_NO_DRIVER;
  // The driver fails for memory that it does not know, and before it has been started.
  unsigned type = 0, managed = 0;
  if (ask(&type, ATTRIBUTE_MEMORY_TYPE, address) || type != MEMORY_TYPE_DEVICE)
    return RANKWIRE_HOST;
  return !ask(&managed, ATTRIBUTE_IS_MANAGED, address) && managed ? RANKWIRE_HOST : RANKWIRE_DEVICE;
}

// The last library is this one or one that it needs, and those are never unloaded. The loader links
// the next to it. Constructors run under the loader's lock, so the list stands still.
static void *newcomer;

__attribute__((constructor)) static void watch_loader(void) {
  Dl_info self;
  struct link_map *last = NULL;
  if (!dladdr1((void *)watch_loader, &self, (void **)&last, RTLD_DL_LINKMAP))
    return;
  while (last->l_next)
    last = last->l_next;
  newcomer = &last->l_next;
}

uintptr_t *rankwire_newcomer(void) {
  static uintptr_t always = 1;
  return newcomer && !find_driver() ? newcomer : &always;
}
