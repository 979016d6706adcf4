/*
 * The same synthetic blocks, reported to vramscope or to heaptrack from the same call stacks.
 * Prints the CPU time that a thread spent on one allocation and its free, in nanoseconds.
 *
 *     workload vramscope|counted|heaptrack DEPTH THREADS PAIRS
 *     workload idle PAIRS
 *
 * The stack, the block and its size are drawn afresh for every pair. With `counted`, each thread
 * then goes over its draws again, and prints the figures that a report of it should give.
 */
#include "stacks.h"

#include <heaptrack_api.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <vramscope/vramscope.h>

enum {
    LIVE_BLOCKS = 1024,
    MAX_THREADS = 8,
    SLOT_BYTES = 16 << 20,
};

struct request {
    void *block;
    size_t bytes;
    bool replaces_another;
};

static vrs_heap *heap;
static bool uses_heaptrack, is_counted;
static size_t pair_count;
static pthread_barrier_t start_together;

static int allocator(const uint8_t *path, const void *argument)
{
    const struct request *request = argument;
    if (uses_heaptrack) {
        if (request->replaces_another)
            heaptrack_report_free(request->block);
        heaptrack_report_alloc(request->block, request->bytes);
    } else {
        if (request->replaces_another)
            vrs_note_free(heap, request->block, NULL);
        vrs_note_alloc(heap, request->block, request->bytes, NULL);
    }
    return path[-1];
}

struct worker {
    pthread_t thread;
    uintptr_t number;
    double pair_ns;
};

static void print_count(uint64_t state)
{
    size_t live[LIVE_BLOCKS] = {0}, level = 0, peak = 0;
    for (size_t i = 0; i < LIVE_BLOCKS + pair_count; i++) {
        uint64_t random = next_random(&state);
        size_t *bytes = &live[i < LIVE_BLOCKS ? i : random % LIVE_BLOCKS];
        level -= *bytes;
        *bytes = sizes[(random >> 12) % SIZES];
        level += *bytes;
        peak = level > peak ? level : peak;
    }
    printf("allocations %zu\nfrees %zu\npeak_bytes %zu\nfinal_bytes %zu\n",
           LIVE_BLOCKS + pair_count, pair_count, peak, level);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    uintptr_t base = 0x7e0000000000 + worker->number * LIVE_BLOCKS * SLOT_BYTES;
    uint64_t state = worker->number + 1;
    double start_ns = 0;
    pthread_barrier_wait(&start_together);
    for (size_t i = 0; i < LIVE_BLOCKS + pair_count; i++) {
        if (i == LIVE_BLOCKS)
            start_ns = thread_cpu_ns();
        uint64_t random = next_random(&state);
        size_t slot = i < LIVE_BLOCKS ? i : random % LIVE_BLOCKS;
        struct request request = {(void *)(base + slot * SLOT_BYTES), sizes[(random >> 12) % SIZES],
                                  i >= LIVE_BLOCKS};
        const uint8_t *path = paths[(random >> 24) % STACKS];
        functions[*path](path + 1, &request);
    }
    worker->pair_ns = (thread_cpu_ns() - start_ns) / (double)pair_count;
    if (is_counted)
        print_count(worker->number + 1);
    return NULL;
}

static double run_threads(size_t count)
{
    struct worker workers[MAX_THREADS];
    double total_ns = 0;
    pthread_barrier_init(&start_together, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        workers[i].number = i;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            abort();
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        total_ns += workers[i].pair_ns;
    }
    return total_ns / (double)count;
}

/* Nothing is subtracted here: the loop's own cost is included. */
static double run_idle(void)
{
    double start_ns = thread_cpu_ns();
    for (size_t i = 1; i <= pair_count; i++) {
        vrs_note_alloc(heap, (void *)i, i, NULL);
        vrs_note_free(heap, (void *)i, NULL);
    }
    return (thread_cpu_ns() - start_ns) / (double)pair_count;
}

int main(int argc, char **argv)
{
    size_t depth = argc == 5 ? strtoul(argv[2], NULL, 10) : 0;
    size_t threads = argc == 5 ? strtoul(argv[3], NULL, 10) : 0;
    bool is_idle = argc == 3 && strcmp(argv[1], "idle") == 0;
    if (!is_idle && (depth < 4 || depth > MAX_DEPTH || !threads || threads > MAX_THREADS)) {
        fputs("usage: workload vramscope|counted|heaptrack DEPTH THREADS PAIRS, or: workload idle "
              "PAIRS\n",
              stderr);
        return 2;
    }
    pair_count = strtoul(argv[argc - 1], NULL, 10);
    uses_heaptrack = strcmp(argv[1], "heaptrack") == 0;
    is_counted = strcmp(argv[1], "counted") == 0;
    heap = vrs_heap_register("workload", VRS_SPACE_DEVICE, 0);
    if (!is_idle)
        make_stacks(depth, allocator);
    printf("pair_ns %.2f\n", is_idle ? run_idle() : run_threads(threads));
    return 0;
}
