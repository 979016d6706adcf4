/* Forks while the back end's thread walks the loaded files, which it is made to do slowly. */
#include "rig.h"

#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

typedef int visitor(struct dl_phdr_info *, size_t, void *);

static sem_t is_walking;

static int linger(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)file, (void)size, (void)data;
    sem_post(&is_walking);
    usleep(100000);
    return 1;
}

__attribute__((visibility("default"))) int dl_iterate_phdr(visitor *visit, void *data)
{
    int (*real)(visitor *, void *) = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (gettid() != getpid())
        real(linger, NULL);
    return real(visit, data);
}

SCENARIO(forks_in_a_search)
{
    sem_init(&is_walking, 0, 0);
    ALLOCATE(MIB);
    sem_wait(&is_walking);
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(dl_iterate_phdr(linger, NULL) != 1); /* as dlopen and an exception may */
    }
    expect_success(child);
}
