/*
 * Records a made-up training run: in each step, 4,096 sites take a block from a pool and run a
 * kernel, and then give the blocks back in reverse. One site leaks, and one step has a brief spike.
 *
 *     training EVENTS
 */
#include "stacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vramscope/backend.h>

enum {
    SITES = STACKS * FUNCTIONS,
    DEPTH = 32,
    KERNELS = 200,
    SLOT_BYTES = 16 << 20,
    SLOTS_PER_SEGMENT = 16,
    EVENTS_PER_STEP = 4 * SITES,
};

#define SPIKE_ADDRESS UINT64_C(0x7d0000000000)
#define POOL_ADDRESS UINT64_C(0x7e0000000000)
#define LEAK_ADDRESS UINT64_C(0x7f0000000000)
#define RECORD(type, fields, ...) vrs_record(type, &(fields){__VA_ARGS__}, sizeof(fields))

static vrs_id device, driver, pool, stacks[SITES], kernels[KERNELS];

static int capture(const uint8_t *path, const void *site)
{
    stacks[*(const size_t *)site] = vrs_capture_stack();
    return path[-1];
}

static void define(void)
{
    device = vrs_define_device(&(vrs_device_info){sizeof(vrs_device_info), "cuda", "Made-up GPU",
                                                  .capacity_bytes = UINT64_C(80) << 30});
    driver = vrs_define_heap(&(vrs_heap_info){sizeof(vrs_heap_info), "driver", .device = device,
                                              .flags = VRS_HEAP_DRIVER});
    pool = vrs_define_heap(
        &(vrs_heap_info){sizeof(vrs_heap_info), "pool", .device = device, .parent = driver});
    make_stacks(DEPTH, capture);
    for (size_t site = 0; site < SITES; site++) {
        uint8_t path[MAX_DEPTH];
        memcpy(path, paths[site % STACKS], sizeof path);
        path[2] = (uint8_t)(site / STACKS);
        functions[*path](path + 1, &site);
    }
    for (size_t i = 0; i < KERNELS; i++) {
        char name[64];
        snprintf(name, sizeof name, "gemm_kernel<float, %zu>", i);
        kernels[i] = vrs_define_name(name);
    }
}

static void work(vrs_activity_kind kind, size_t site)
{
    static uint64_t last_ns;
    uint64_t now_ns = vrs_now_ns();
    bool is_copy = kind == VRS_ACTIVITY_COPY;
    RECORD(VRS_EVENT_ACTIVITY, vrs_activity_event, kind, device,
           last_ns ? (last_ns + now_ns) / 2 : now_ns, now_ns,
           .name = is_copy ? 0 : kernels[site % KERNELS], .stack = stacks[site],
           .bytes = is_copy ? 1 << 20 : 0, .direction = is_copy ? VRS_DIRECTION_HOST_TO_DEVICE : 0);
    last_ns = now_ns;
}

static void run_step(uint64_t *state, bool has_spike)
{
    vrs_range_push("forward");
    work(VRS_ACTIVITY_COPY, 0);
    for (size_t site = 0; site < SITES; site++) {
        RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, pool, POOL_ADDRESS + site * SLOT_BYTES,
               sizes[next_random(state) % SIZES], stacks[site]);
        work(VRS_ACTIVITY_KERNEL, site);
    }
    if (has_spike) {
        RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, driver, SPIKE_ADDRESS, UINT64_C(4) << 30,
               stacks[2]);
        RECORD(VRS_EVENT_FREE, vrs_free_event, driver, SPIKE_ADDRESS);
    }
    vrs_range_pop();
    vrs_range_push("backward");
    for (size_t site = SITES; site-- > 0;) {
        work(VRS_ACTIVITY_KERNEL, site);
        RECORD(VRS_EVENT_FREE, vrs_free_event, pool, POOL_ADDRESS + site * SLOT_BYTES);
    }
    vrs_range_pop();
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: training EVENTS\n", stderr);
        return 2;
    }
    define();
    for (size_t site = 0; site < SITES; site += SLOTS_PER_SEGMENT)
        RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, driver, POOL_ADDRESS + site * SLOT_BYTES,
               (uint64_t)SLOTS_PER_SEGMENT * SLOT_BYTES, stacks[site]);
    uint64_t state = 1, steps = strtoull(argv[1], NULL, 10) / EVENTS_PER_STEP + 1;
    for (uint64_t step = 0; step < steps; step++) {
        vrs_range_push("step");
        run_step(&state, step == steps / 3);
        uint64_t address = LEAK_ADDRESS + step * SLOT_BYTES;
        RECORD(VRS_EVENT_ALLOC, vrs_alloc_event, driver, address, 1 << 20, stacks[1]);
        vrs_range_pop();
    }
    return 0;
}
