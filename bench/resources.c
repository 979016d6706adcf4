/*
 * The same requests to vramscope's resources and to RMM's, over the same upstream of fake
 * addresses. The contestants take turns, for PAIRS frees and allocations in each thread.
 *
 *     resources DEPTH THREADS LIVE PAIRS ROUNDS vramscope|rmm:bare|tracking|stacks|pool|logging...
 *
 * LIVE blocks are shared out among the threads. Depth 0 calls the resource straight from the loop.
 * Prints a line for each contestant: its name, the most that it held of the upstream if there is
 * one thread, and each round's thread CPU time for a pair, in nanoseconds.
 */
#include "resources.h"

#include "stacks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_THREADS = 8,
    MAX_CONTESTANTS = 2 * KIND_COUNT,
    MAX_ROUNDS = 99,
    UNTIMED_ROUNDS = 2, /* one fills, and one warms up */
    SIZE_CLASSES = 43,
    KEPT_ADDRESSES = 512,
    LOOK_AHEAD = 8,
};

/* Like a caching allocator, it gives the address that was freed last in a power-of-two class. */
struct upstream {
    uintptr_t next;
    size_t held_bytes, peak_bytes;
    size_t kept_count[SIZE_CLASSES];
    void *kept[SIZE_CLASSES][KEPT_ADDRESSES];
};

struct block {
    void *ptr;
    uint32_t bytes, stack;
};

struct request {
    struct block *block;
    uint32_t bytes, stack;
};

/* One thread's part of one contestant. */
struct lane {
    const struct side *side;
    void *resource, *stream;
    struct block *blocks;
    uint64_t random;
    double pair_ns[UNTIMED_ROUNDS + MAX_ROUNDS];
    struct upstream upstream;
};

static struct contestant {
    const char *name;
    const struct side *side;
    enum kind kind;
    void *resource;
    struct block *blocks;
    struct lane lanes[MAX_THREADS];
} contestants[MAX_CONTESTANTS];

static size_t depth, thread_count, blocks_per_thread, pair_count, round_count, contestant_count;
static pthread_barrier_t turn;
static _Thread_local struct lane *lane;

static void require(bool holds, const char *subject, const char *complaint)
{
    if (holds)
        return;
    fprintf(stderr, "resources: %s %s\n", subject, complaint);
    exit(1);
}

static void *new_array(size_t count, size_t item_bytes)
{
    void *array = calloc(count, item_bytes);
    require(array, "there is", "no memory");
    return array;
}

static int size_class(size_t bytes)
{
    return 64 - __builtin_clzl((bytes - 1) | 255);
}

void *upstream_allocate(size_t bytes)
{
    struct upstream *upstream = &lane->upstream;
    int class = size_class(bytes);
    if (class >= SIZE_CLASSES)
        return NULL;
    upstream->held_bytes += bytes;
    if (upstream->held_bytes > upstream->peak_bytes)
        upstream->peak_bytes = upstream->held_bytes;
    if (upstream->kept_count[class])
        return upstream->kept[class][--upstream->kept_count[class]];
    upstream->next += (size_t)1 << class;
    return (void *)(upstream->next - ((size_t)1 << class));
}

void upstream_deallocate(void *ptr, size_t bytes)
{
    struct upstream *upstream = &lane->upstream;
    int class = size_class(bytes);
    upstream->held_bytes -= bytes;
    if (upstream->kept_count[class] < KEPT_ADDRESSES)
        upstream->kept[class][upstream->kept_count[class]++] = ptr;
}

int event_call(void)
{
    return 0;
}

static int replace_block(const uint8_t *path, const void *argument)
{
    const struct request *request = argument;
    struct block *block = request->block;
    if (block->ptr)
        lane->side->deallocate(lane->resource, block->ptr, block->bytes, lane->stream);
    void *ptr = lane->side->allocate(lane->resource, request->bytes, lane->stream);
    if (!ptr)
        abort();
    *block = (struct block){ptr, request->bytes, request->stack};
    return *path;
}

/* A pool gets any size up to 16 MiB, under a bound that is a random power of two. */
static size_t draw_bytes(enum kind kind)
{
    uint64_t random = next_random(&lane->random);
    if (kind != KIND_POOL)
        return sizes[random % SIZES];
    return 1 + next_random(&lane->random) % ((size_t)256 << random % 17);
}

/* The requests are drawn beforehand and their blocks prefetched, so that the workload's own cache
 * misses hide none of a contestant's. */
static double take_turn(enum kind kind, bool fills, struct request *requests)
{
    size_t count = fills ? blocks_per_thread : pair_count;
    for (size_t i = 0; i < count; i++) {
        requests[i].block =
            &lane->blocks[fills ? i : next_random(&lane->random) % blocks_per_thread];
        requests[i].bytes = (uint32_t)draw_bytes(kind);
        requests[i].stack = (uint32_t)(next_random(&lane->random) >> 16) % STACKS;
    }
    pthread_barrier_wait(&turn);
    double start_ns = thread_cpu_ns();
    for (size_t i = 0; i < count; i++) {
        const uint8_t *path = paths[requests[i].stack];
        __builtin_prefetch(requests[i + LOOK_AHEAD].block);
        if (depth)
            functions[*path](path + 1, &requests[i]);
        else
            replace_block(path, &requests[i]);
    }
    double pair_ns = (thread_cpu_ns() - start_ns) / (double)count;
    pthread_barrier_wait(&turn);
    return pair_ns;
}

/* Threads that the scheduler left on one core would take turns, and never contend. */
static void take_own_core(size_t number)
{
    cpu_set_t cores;
    if (thread_count == 1 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return;
    size_t core = 0;
    for (size_t skipped = number % (size_t)CPU_COUNT(&cores);
         !CPU_ISSET(core, &cores) || skipped--;)
        core++;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

static void *work(void *number)
{
    take_own_core((uintptr_t)number);
    struct request *requests =
        new_array(blocks_per_thread + pair_count + LOOK_AHEAD, sizeof *requests);
    for (size_t round = 0; round < UNTIMED_ROUNDS + round_count; round++) {
        for (size_t i = 0; i < contestant_count; i++) {
            lane = &contestants[i].lanes[(uintptr_t)number];
            lane->pair_ns[round] = take_turn(contestants[i].kind, round == 0, requests);
        }
    }
    free(requests);
    return NULL;
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct block *)left)->ptr;
    uintptr_t b = (uintptr_t)((const struct block *)right)->ptr;
    return (a > b) - (a < b);
}

static void check_stacks(const struct contestant *who, const struct tracked_block *tracked,
                         size_t count)
{
    for (size_t i = 0; i < count && i < STACKS_CHECKED; i++) {
        require(!tracked[i].stack_hash == (who->kind != KIND_STACKS), who->name,
                "did not capture stacks as it was told");
        for (size_t j = 0; j < i && depth && who->kind == KIND_STACKS; j++)
            require((tracked[i].stack_hash == tracked[j].stack_hash) ==
                        (who->blocks[i].stack == who->blocks[j].stack),
                    who->name, "has other stacks than the workload used");
    }
}

static void check_tracked(const struct contestant *who, size_t count)
{
    struct tracked_block *tracked = new_array(count, sizeof *tracked);
    size_t live_bytes = 0;
    require(who->side->list_tracked(who->resource, count, tracked) == count, who->name,
            "tracks the wrong number of blocks");
    for (size_t i = 0; i < count; i++) {
        require(tracked[i].ptr == who->blocks[i].ptr && tracked[i].bytes == who->blocks[i].bytes,
                who->name, "tracks a block that is not live");
        live_bytes += tracked[i].bytes;
    }
    require(who->side->tracked_bytes(who->resource) == live_bytes, who->name,
            "counts the wrong bytes");
    check_stacks(who, tracked, count);
    free(tracked);
}

static void check(struct contestant *who)
{
    size_t count = blocks_per_thread * thread_count;
    qsort(who->blocks, count, sizeof *who->blocks, by_address);
    for (size_t i = 1; i < count; i++)
        require((uintptr_t)who->blocks[i - 1].ptr + who->blocks[i - 1].bytes <=
                    (uintptr_t)who->blocks[i].ptr,
                who->name, "gave blocks that overlap");
    if (who->kind == KIND_TRACKING || who->kind == KIND_STACKS)
        check_tracked(who, count);
    lane = who->lanes;
    if (who->kind == KIND_LOGGING)
        require(!who->side->allocate(who->resource, (size_t)1 << 50, NULL), who->name,
                "gave a petabyte");
}

static void enter(struct contestant *who, const char *name)
{
    static const char *const kinds[KIND_COUNT] = {"bare", "tracking", "stacks", "pool", "logging"};
    const char *colon = strchrnul(name, ':');
    who->name = name;
    who->side = strncmp(name, "rmm:", 4) == 0 ? &rmm_side : &vramscope_side;
    while (*colon && who->kind < KIND_COUNT && strcmp(colon + 1, kinds[who->kind]) != 0)
        who->kind++;
    require(who->kind < KIND_COUNT && name + strlen(who->side->name) == colon && *colon, name,
            "is not a contestant");
    lane = who->lanes;
    who->resource = who->side->create(who->kind);
    who->blocks = new_array(blocks_per_thread * thread_count, sizeof *who->blocks);
    for (uintptr_t i = 0; i < thread_count; i++)
        who->lanes[i] = (struct lane){who->side,
                                      who->resource,
                                      (void *)(0x1000 * (i + 1)),
                                      who->blocks + i * blocks_per_thread,
                                      i + blocks_per_thread,
                                      .upstream.next = (i + 1) << SIZE_CLASSES};
}

static void print(const struct contestant *who)
{
    printf("%s %zu", who->name, thread_count == 1 ? who->lanes[0].upstream.peak_bytes : 0);
    for (size_t round = 0; round < round_count; round++) {
        double total_ns = 0;
        for (size_t i = 0; i < thread_count; i++)
            total_ns += who->lanes[i].pair_ns[UNTIMED_ROUNDS + round];
        printf(" %.1f", total_ns / (double)thread_count);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    require(argc > 6 && argc <= 6 + MAX_CONTESTANTS,
            "usage:", "resources DEPTH THREADS LIVE PAIRS ROUNDS SIDE:KIND...");
    depth = strtoul(argv[1], NULL, 10);
    thread_count = strtoul(argv[2], NULL, 10);
    blocks_per_thread = strtoul(argv[3], NULL, 10) / (thread_count ?: 1);
    pair_count = strtoul(argv[4], NULL, 10);
    round_count = strtoul(argv[5], NULL, 10);
    require((!depth || depth >= 4) && depth <= MAX_DEPTH && thread_count &&
                thread_count <= MAX_THREADS && blocks_per_thread && pair_count &&
                round_count <= MAX_ROUNDS,
            "a number", "is out of range");
    make_stacks(depth ?: 4, replace_block);
    for (int i = 6; i < argc; i++)
        enter(&contestants[contestant_count++], argv[i]);

    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&turn, NULL, (unsigned)thread_count);
    for (uintptr_t i = 0; i < thread_count; i++)
        require(pthread_create(&threads[i], NULL, work, (void *)i) == 0, "a thread",
                "did not start");
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < contestant_count; i++) {
        check(&contestants[i]);
        print(&contestants[i]);
    }
    return 0;
}
