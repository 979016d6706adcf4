/* Preloaded, as a tool would be. It takes one function, and has a variable with another's name. */
#include <dlfcn.h>
#include <stdio.h>

void *hipFree;

int hipMalloc(void **out, size_t bytes)
{
    int (*real)(void **, size_t) = dlsym(dlopen("libamdhip64.so.5", RTLD_LAZY), "hipMalloc");
    (void)fprintf(stderr, "saw hipMalloc of %zu\n", bytes);
    return real(out, bytes);
}
