/*
 * Makes one kind of HIP call over and over, and prints the thread's CPU time for each.
 *
 *     hip_calls launch|copy|allocation CALLS
 *
 * The stack is drawn afresh for every call. Allocations and their frees take turns.
 */
#include "stacks.h"

#include <extras.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 8,
    KERNELS = 64,
    BUFFER_BYTES = 1 << 20,
};

static char stubs[KERNELS], host[BUFFER_BYTES];
static void *block;
static hipStream_t stream;

static void must(hipError_t result)
{
    if (result != hipSuccess)
        abort();
}

static int launch(const uint8_t *path, const void *argument)
{
    const char *stub = &stubs[*(const uint64_t *)argument % KERNELS];
    must(hipLaunchKernel(stub, (dim3){80, 1, 1}, (dim3){256, 1, 1}, NULL, 0, stream));
    return path[-1];
}

static int copy(const uint8_t *path, const void *argument)
{
    size_t bytes = 1 + *(const uint64_t *)argument % BUFFER_BYTES;
    must(hipMemcpyAsync(block, host, bytes, hipMemcpyHostToDevice, stream));
    return path[-1];
}

static int allocation(const uint8_t *path, const void *argument)
{
    static void *live;
    if (live) {
        must(hipFree(live));
        live = NULL;
    } else {
        must(hipMalloc(&live, sizes[*(const uint64_t *)argument % SIZES]));
    }
    return path[-1];
}

static void set_up(void)
{
    static char names[KERNELS][16];
    for (int i = 0; i < KERNELS; i++) {
        (void)snprintf(names[i], sizeof names[i], "kernel_%d", i);
        __hipRegisterFunction(__hipRegisterFatBinary(stubs), &stubs[i], names[i], names[i], -1U,
                              NULL, NULL, NULL, NULL, NULL);
    }
    must(hipStreamCreate(&stream));
    must(hipExtMallocWithFlags(&block, BUFFER_BYTES, 0));
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: hip_calls launch|copy|allocation CALLS\n", stderr);
        return 2;
    }
    size_t count = strtoul(argv[2], NULL, 10);
    uint64_t state = 1;
    set_up();
    make_stacks(DEPTH, strcmp(argv[1], "launch") == 0 ? launch
                       : strcmp(argv[1], "copy") == 0 ? copy
                                                      : allocation);
    double start_ns = thread_cpu_ns();
    for (size_t i = 0; i < count; i++) {
        uint64_t random = next_random(&state);
        const uint8_t *path = paths[(random >> 24) % STACKS];
        functions[*path](path + 1, &random);
    }
    printf("%.2f\n", (thread_cpu_ns() - start_ns) / (double)count);
    return 0;
}
