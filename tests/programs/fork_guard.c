/*
 * Linked into every test program that has AddressSanitizer. GCC 12's does not hold its locks across
 * a fork, so a child that is forked beside other threads now and then hangs, in malloc or in the
 * leak check. This makes such a test fail every time instead.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    LINKS_OF_AN_EMPTY_FOLDER = 2
};

static void refuse_beside_threads(void)
{
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= LINKS_OF_AN_EMPTY_FOLDER + 1)
        return;
    (void)fputs("This test forks beside other threads: mark it `unsanitized`.\n", stderr);
    abort();
}

void guard_forks(void);

__attribute__((constructor)) void guard_forks(void)
{
    pthread_atfork(refuse_beside_threads, NULL, NULL);
}
