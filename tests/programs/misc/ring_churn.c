/*
 * Threads that allocate and free, and count what they did in a file that outlives a kill.
 *
 *     ring_churn TALLY THREADS PAIRS [WORD...]
 *
 * paced      waits while the ring is more than half full, so that nothing is lost on a slow machine
 * idle       first starts 40 threads that each allocate a block, and then sleep for good
 * waves      does the work in 50 generations of threads
 * fork       a child does the same work afterwards, and counts in TALLY.child
 * failures   ends with 2,000 failures, of 1 to 2,000 bytes
 * calls      makes a call, with its number as the argument, for every 64 pairs
 * meter      prints what a meter read after each generation, and one that was left alone
 *
 * PAIRS is for each thread. A block of SPIKE_BYTES lives for a moment before they start.
 */
#include "trace/ring_format.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vramscope/backend.h>
#include <vramscope/meter.h>
#include <vramscope/vramscope.h>

#define SPIKE_BYTES (UINT64_C(1) << 36)

enum {
    LIVE_BLOCKS = 16,
    MAX_THREADS = 64,
    IDLE_THREADS = 40,
    WAVES = 50,
    FAILURES = 2000,
};

static struct tally {
    _Atomic uint64_t allocations, frees, live_bytes, pid;
} * tally;

static vrs_heap *heap;
static vrs_id function;
static char **words;
static uint64_t pair_count;
static int ring_fd = -1;
static _Atomic uintptr_t last_base;

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool has(const char *word)
{
    for (char **at = words; *at; at++)
        if (strcmp(*at, word) == 0)
            return true;
    return false;
}

static void pace(void)
{
    struct vrs_ring_words ring;
    while (pread(ring_fd, &ring, sizeof ring, VRS_RING_WORDS_OFFSET) == sizeof ring &&
           vrs_excess(ring.filled_slots, ring.released_slots) > ring.spare_slots / 2)
        usleep(200);
}

static void allocate(uintptr_t block, uint64_t bytes)
{
    vrs_note_alloc(heap, (void *)block, bytes, NULL);
    tally->allocations++;
    tally->live_bytes += bytes;
}

static void release(uintptr_t block, uint64_t bytes)
{
    vrs_note_free(heap, (void *)block, NULL);
    tally->frees++;
    tally->live_bytes -= bytes;
}

static uintptr_t new_base(void)
{
    return atomic_fetch_add(&last_base, SPIKE_BYTES) + SPIKE_BYTES;
}

static void *churn(void *unused)
{
    uintptr_t base = new_base();
    uint64_t sizes[LIVE_BLOCKS] = {0};
    for (uint64_t i = 0; i < pair_count; i++) {
        size_t slot = i * 7 % LIVE_BLOCKS;
        if (i % 64 == 0)
            pace();
        if (i % 64 == 0 && function)
            vrs_record(VRS_EVENT_CALL, &(vrs_call_event){function, vrs_now_ns(), .args = {i / 64}},
                       sizeof(vrs_call_event));
        if (sizes[slot])
            release(base + (slot << 20), sizes[slot]);
        sizes[slot] = 1 + i * 7919 % 100000;
        allocate(base + (slot << 20), sizes[slot]);
    }
    return unused;
}

static void *idle(void *barrier)
{
    allocate(new_base(), 12345);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void start_idle_threads(void)
{
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, IDLE_THREADS + 1);
    for (pthread_t thread, i = 0; i < IDLE_THREADS; i++)
        require(pthread_create(&thread, NULL, idle, &barrier) == 0);
    pthread_barrier_wait(&barrier);
}

static VRS_NOINLINE void spike(void)
{
    uintptr_t block = new_base();
    allocate(block, SPIKE_BYTES);
    release(block, SPIKE_BYTES);
}

static void print_meter(const char *label, vrs_meter *meter)
{
    require(vrs_meter_read(meter) == VRS_OK);
    const vrs_measurement *reading = vrs_meter_measurement(meter, 0);
    printf("%s %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 "\n", label,
           reading->peak_bytes.status == VRS_AVAILABLE, reading->allocations, reading->frees,
           reading->final_allocated_bytes.value, (uint64_t)tally->live_bytes);
}

static void work(const char *tally_path, size_t thread_count)
{
    int fd = open(tally_path, O_RDWR | O_CREAT, 0666);
    require(fd >= 0 && ftruncate(fd, sizeof *tally) == 0);
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(tally != MAP_FAILED);
    tally->pid = (uint64_t)getpid();
    if (has("paced"))
        ring_fd = open(vrs_recording_path(), O_RDONLY);
    vrs_meter *whole = NULL;
    require(!has("meter") || vrs_meter_create(&whole) == VRS_OK);
    spike();
    if (has("idle"))
        start_idle_threads();
    for (int wave = has("waves") ? WAVES : 1; wave > 0; wave--) {
        pthread_t threads[MAX_THREADS];
        for (size_t i = 0; i < thread_count; i++)
            require(pthread_create(&threads[i], NULL, churn, NULL) == 0);
        for (size_t i = 0; i < thread_count; i++)
            pthread_join(threads[i], NULL);
        vrs_meter *brief;
        if (whole && wave % 10 == 1 && vrs_meter_create(&brief) == VRS_OK) {
            print_meter("brief", brief);
            vrs_meter_destroy(brief);
        }
    }
    if (whole)
        print_meter("whole", whole);
    vrs_meter_destroy(whole);
    for (size_t bytes = 1; has("failures") && bytes <= FAILURES; bytes++)
        vrs_note_refusal(heap, bytes, 1);
}

int main(int argc, char **argv)
{
    require(argc >= 4);
    words = argv + 4;
    size_t thread_count = vrs_min(strtoul(argv[2], NULL, 10), MAX_THREADS);
    pair_count = strtoull(argv[3], NULL, 10) / (has("waves") ? WAVES : 1);
    heap = vrs_heap_register("churn", VRS_SPACE_DEVICE, 0);
    if (has("calls"))
        function = vrs_define_function(
            &(vrs_function_info){sizeof(vrs_function_info), "churn", "step", "number:u"});
    work(argv[1], thread_count);
    if (has("fork") && fork() == 0) {
        char path[4096];
        snprintf(path, sizeof path, "%s.child", argv[1]);
        work(path, thread_count);
    }
    wait(NULL);
    return 0;
}
