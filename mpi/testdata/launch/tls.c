// As a library, it has BYTES of thread-local storage. As a program, it opens and uses the libraries that it is given.
#include <dlfcn.h>
#include <stdio.h>

#ifdef BYTES
__thread char storage[BYTES];
int touch(void) { return ++storage[BYTES - 1]; }
#else
int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    if (((int (*)(void))dlsym(dlopen(argv[i], RTLD_NOW), "touch"))() < 1) return 1;
  return puts("fine") < 0;
}
#endif
