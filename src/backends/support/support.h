/* Small things that every back end needs. Like them, this folder sees the public headers alone. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vramscope/backend.h>

#define NS_PER_MS UINT64_C(1000000)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

/* Records an event of a type, given its struct and that struct's initialisers. */
#define RECORD(type, fields, ...) vrs_record(type, &(fields){__VA_ARGS__}, sizeof(fields))

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* At the end of the scope, errno is again what it is here. */
#define KEEP_ERRNO __attribute__((unused, cleanup(restore_errno))) int saved_errno_ = errno

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* For a timed wait on a semaphore or a condition. */
static inline struct timespec deadline_in_ms(uint64_t ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t ns = (uint64_t)now.tv_nsec + ms * NS_PER_MS;
    return (struct timespec){now.tv_sec + (time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

/* Tells the user something through `vramscope run` and the report. */
__attribute__((format(printf, 1, 2))) void notify(const char *format, ...);

/* A zeroed struct from malloc; NULL when out of memory, which counts as a lost event. */
void *allocate(size_t size);
#define NEW(type) ((type *)allocate(sizeof(type)))

/* For a probe. */
__attribute__((format(printf, 3, 4))) void tell(vrs_finding_fn *say, vrs_finding finding,
                                                const char *format, ...);
