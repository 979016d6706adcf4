/*
 * Seeded random tests of sub-allocators against the model of model.h.
 *
 *     resource_model SCENARIO SUBJECT FIRST_SEED SEEDS
 */
#include "model.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <vramscope/log.h>
#include <vramscope/suballocators.h>

#define ROOMY_BYTES ((size_t)1 << 40)

char run_name[200];
static struct run run;
static size_t fault_index;
static bool expects_messages;

void broken(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    faults.kind = FAULT_NONE;
    fprintf(stderr, "%s", run_name);
    if (faults.injected)
        fprintf(stderr, ", failing %s call %zu", faults.persists ? "from" : "at", fault_index);
    fputs(": ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

static void on_message(void *context, vrs_log_level level, const char *message)
{
    (void)context, (void)level;
    EXPECT(expects_messages || faults.injected, "right use was logged: %s", message);
}

/* The seed also chooses the device, and how many streams there are. */
static bool begin(const struct subject *subject, uint64_t seed, size_t capacity_bytes)
{
    run.subject = subject;
    run.random = seed;
    run.device =
        (struct device_options){seed % LAYOUT_COUNT, capacity_bytes, seed % 7 == 6, seed % 3 == 2};
    run.stream_count = (size_t[]){3, 2, 1, 4, 5}[seed % 5];
    return run_begin(&run);
}

static void drain(void)
{
    run_free_all(&run);
    run_check_coalesced(&run);
    run_trim(&run, 0);
    if (subject_is_plain(run.subject))
        EXPECT_EQUAL(device_facts().held_bytes, 0);
}

static void roomy(const struct subject *subject, uint64_t seed)
{
    begin(subject, seed, ROOMY_BYTES);
    run_steps(&run, 1200);
    drain();
    run_end(&run);
}

static void cramped(const struct subject *subject, uint64_t seed)
{
    begin(subject, seed, subject_has(subject, LAYER_FIXED_SIZE) ? 70 * KIB : 2 * MIB);
    run_steps(&run, 1200);
    drain();
    run_end(&run);
}

static void many_streams(const struct subject *subject, uint64_t seed)
{
    begin(subject, seed, seed % 2 ? ROOMY_BYTES : 4 * MIB);
    run.stream_count = 100;
    run_steps(&run, 1200);
    drain();
    run_end(&run);
}

/* It is destroyed while streams still use its free memory, or with blocks that were never freed. */
static void abrupt_end(const struct subject *subject, uint64_t seed)
{
    begin(subject, seed, ROOMY_BYTES);
    run_steps(&run, 150);
    expects_messages = seed % 2;
    if (expects_messages)
        device_abandon_blocks();
    else
        run_free_all(&run);
    run_end(&run);
}

static void huge_sizes(const struct subject *subject, uint64_t seed)
{
    static const size_t offsets[] = {0,   1,    254,  255,      256, 257,    511,
                                     512, 4095, 4096, 64 * KIB, MIB, 2 * MIB};
    begin(subject, seed, seed % 2 ? ROOMY_BYTES : SIZE_MAX / 2);
    run_steps(&run, 30);
    for (size_t i = 0; i < COUNT(offsets); i++) {
        EXPECT(!run_allocate(&run, SIZE_MAX - offsets[i]), "it gave the whole address space");
        EXPECT(!run_allocate(&run, SIZE_MAX / 2 + 1 + offsets[i]),
               "it gave half of the address space");
    }
    /* Statistics are signed sums, so they count no block as more than 2^56 bytes. */
    size_t most_bits = subject_has(subject, LAYER_STATISTICS) ? 55 : 62;
    for (size_t bits = 30; bits <= most_bits; bits++) {
        run_allocate(&run, ((size_t)1 << bits) - 1 + random_below(&run.random, 3));
        run_free_all(&run);
        run_trim(&run, bits % 2 ? SIZE_MAX : 0);
    }
    run_steps(&run, 30);
    drain();
    run_end(&run);
}

static vrs_status create_with(enum layer layer, size_t a, size_t b, vrs_resource *device,
                              vrs_resource **out)
{
    vrs_pool_options pool = {sizeof pool, NULL, a, b};
    vrs_arena_options arena = {sizeof arena, NULL, a, .superblock_bytes = b};
    vrs_fixed_size_options fixed = {sizeof fixed, NULL, a, b};
    vrs_binning_options binning = {sizeof binning, NULL, (size_t[]){a, b}, 2};
    return layer == LAYER_POOL         ? vrs_pool_create(device, &pool, out)
           : layer == LAYER_ARENA      ? vrs_arena_create(device, &arena, out)
           : layer == LAYER_FIXED_SIZE ? vrs_fixed_size_create(device, &fixed, out)
                                       : vrs_binning_create(device, &binning, out);
}

/* It may refuse such options, or any request under them, but a block that it gives must be sound.
 */
static void huge_options(const struct subject *subject, uint64_t seed)
{
    static const size_t values[] = {
        0, 512, SIZE_MAX / 512 + 2, SIZE_MAX / 2 + 1, SIZE_MAX - 256, SIZE_MAX - 255, SIZE_MAX};
    for (size_t i = 0; i < COUNT(values) * COUNT(values); i++) {
        vrs_resource *device =
            device_create((struct device_options){seed % LAYOUT_COUNT, 64 * MIB});
        vrs_status status = create_with(subject->layers[0], values[i / COUNT(values)],
                                        values[i % COUNT(values)], device, &run.resource);
        EXPECT((status == VRS_OK) == (run.resource != NULL), "status %d is at odds with the result",
               status);
        vrs_resource_release(device);
        for (size_t j = 0; j < 8 && run.resource; j++) {
            void *ptr;
            if (vrs_allocate(run.resource, 512, NULL, &ptr) == VRS_OK)
                device_begin_block(&(struct block){(uintptr_t)ptr, 512, 512}, 0);
        }
        expects_messages = true;
        device_abandon_blocks();
        run_end(&run);
    }
}

/* Returns whether the run got as far as the call that was to fail. */
static bool run_with_fault(const struct subject *subject, uint64_t seed, struct faults planned)
{
    size_t host_blocks_before = host_blocks();
    faults = planned;
    if (begin(subject, seed, ROOMY_BYTES)) {
        run_steps(&run, 80);
        run_free_all(&run);
        run_trim(&run, 0);
        bool has_struck = faults.injected;
        if (has_struck)
            faults.kind = FAULT_NONE;
        run_steps(&run, 20);
        if (has_struck && !events_were_lost())
            drain();
        run_free_all(&run);
        device_abandon_blocks(); /* its destruction may be unable to wait, but must free all */
    }
    run_end(&run);
    faults.kind = FAULT_NONE;
    if (planned.kind != FAULT_NONE)
        EXPECT_EQUAL(host_blocks(), host_blocks_before);
    return faults.injected;
}

static void fail_each_call(const struct subject *subject, uint64_t seed, enum fault_kind kind)
{
    run_with_fault(subject, seed, (struct faults){FAULT_NONE}); /* makes what a thread keeps */
    for (int persists = 0; persists < 2; persists++) {
        fault_index = 0;
        while (run_with_fault(subject, seed, (struct faults){kind, fault_index, persists}))
            fault_index++;
        EXPECT(fault_index || (kind == FAULT_EVENT && run.device.has_no_streams),
               "no call was made to fail");
    }
}

static void failing_upstream(const struct subject *subject, uint64_t seed)
{
    fail_each_call(subject, seed, FAULT_UPSTREAM);
}

static void failing_events(const struct subject *subject, uint64_t seed)
{
    fail_each_call(subject, seed, FAULT_EVENT);
}

static void failing_malloc(const struct subject *subject, uint64_t seed)
{
    fail_each_call(subject, seed, FAULT_MALLOC);
}

static const struct scenario {
    const char *name;
    void (*run)(const struct subject *subject, uint64_t seed);
} scenarios[] = {
    {"roomy", roomy},
    {"cramped", cramped},
    {"many-streams", many_streams},
    {"abrupt-end", abrupt_end},
    {"huge-sizes", huge_sizes},
    {"huge-options", huge_options},
    {"failing-upstream", failing_upstream},
    {"failing-events", failing_events},
    {"failing-malloc", failing_malloc},
    {"threads-on-device", run_threads_on_device},
    {"threads-on-host", run_threads_on_host},
};

int main(int argc, char **argv)
{
    const struct scenario *scenario = NULL;
    const struct subject *subject = NULL;
    for (size_t i = 0; argc == 5 && i < COUNT(scenarios); i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenario = &scenarios[i];
    for (size_t i = 0; argc == 5 && i < subject_count; i++)
        if (strcmp(argv[2], subjects[i].name) == 0)
            subject = &subjects[i];
    EXPECT(scenario && subject, "usage: resource_model SCENARIO SUBJECT FIRST_SEED SEEDS");
    vrs_set_log_callback(VRS_LOG_WARNING, on_message, NULL);
    unsigned long first = strtoul(argv[3], NULL, 10), count = strtoul(argv[4], NULL, 10);
    for (unsigned long seed = first; seed < first + count; seed++) {
        snprintf(run_name, sizeof run_name, "%s %s, seed %lu", argv[1], argv[2], seed);
        scenario->run(subject, seed);
    }
    return 0;
}
