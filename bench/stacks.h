/*
 * The call stacks and block sizes of the benchmarks. Each stack is its own random sequence of
 * sixteen functions with different frame sizes, so stacks share no outer frames.
 */
#pragma once

#include <stdint.h>
#include <time.h>

enum {
    STACKS = 256,
    SIZES = 64,
    FUNCTIONS = 16,
    MAX_DEPTH = 64,
};

typedef int frame_fn(const uint8_t *path, const void *request);

static size_t sizes[SIZES];
static uint8_t paths[STACKS][MAX_DEPTH];
static frame_fn *functions[FUNCTIONS + 1];

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 24;
}

static inline double thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define FRAMES(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DEFINE_FRAME(n)                                            \
    static int frame_##n(const uint8_t *path, const void *request) \
    {                                                              \
        volatile char locals[8 + 16 * (n)];                        \
        locals[0] = (n);                                           \
        return functions[*path](path + 1, request) + locals[0];    \
    }
#define NAME_FRAME(n) frame_##n,

FRAMES(DEFINE_FRAME)
static frame_fn *functions[FUNCTIONS + 1] = {FRAMES(NAME_FRAME)};

/* `depth` counts the caller of the first function, the frames between, and `allocator`. The first
 * two functions spell the stack's number, which makes all of them distinct. */
static void make_stacks(size_t depth, frame_fn *allocator)
{
    uint64_t state = 42;
    functions[FUNCTIONS] = allocator;
    for (size_t stack = 0; stack < STACKS; stack++) {
        for (size_t i = 2; i < depth - 2; i++)
            paths[stack][i] = (uint8_t)(next_random(&state) % FUNCTIONS);
        paths[stack][0] = (uint8_t)(stack / FUNCTIONS);
        paths[stack][1] = (uint8_t)(stack % FUNCTIONS);
        paths[stack][depth - 2] = FUNCTIONS;
    }
    for (size_t i = 0; i < SIZES; i++)
        sizes[i] = 4 * (1 + next_random(&state) % ((size_t)64 << i % 17));
}
