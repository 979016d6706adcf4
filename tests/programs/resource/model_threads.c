/* Threads that allocate, trim, and free each other's blocks. */
#include "model.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <vramscope/runtimes.h>

enum {
    THREADS = 4,
    STEPS = 1500,
    MAILBOXES = 48,
    MARKED_BYTES = 64, /* at each end of a block */
};

struct parcel {
    struct block block;
    unsigned char mark;
};

struct team {
    const struct subject *subject;
    vrs_resource *resource;
    bool is_on_host;
    pthread_barrier_t start;
    _Atomic(struct parcel *) mailboxes[MAILBOXES];
};

struct member {
    struct team *team;
    size_t stream;
    uint64_t random;
    pthread_t thread;
};

static unsigned char *marked_byte(const struct block *block, size_t index)
{
    size_t offset = index / 2 % block->bytes;
    return (unsigned char *)block->start + (index % 2 ? block->bytes - 1 - offset : offset);
}

static struct parcel *allocate(struct member *member)
{
    struct team *team = member->team;
    size_t bytes = subject_draw_bytes(team->subject, &member->random);
    void *ptr;
    vrs_status status = vrs_allocate(team->resource, bytes, device_stream(member->stream), &ptr);
    if (status == VRS_ERROR_OUT_OF_MEMORY && team->subject->max_bytes)
        return NULL;
    EXPECT_OK(status);
    EXPECT((uintptr_t)ptr % subject_alignment(team->subject, bytes) == 0, "%p is misaligned", ptr);
    struct parcel *parcel = malloc(sizeof *parcel);
    EXPECT(parcel, "the test has no memory");
    *parcel = (struct parcel){{(uintptr_t)ptr, bytes, subject_round(team->subject, bytes)},
                              (unsigned char)random_below(&member->random, 256)};
    if (!team->is_on_host)
        device_begin_block(&parcel->block, member->stream);
    for (size_t i = 0; team->is_on_host && i < 2 * MARKED_BYTES; i++)
        *marked_byte(&parcel->block, i) = parcel->mark;
    return parcel;
}

static void deallocate(struct team *team, struct parcel *parcel, size_t stream)
{
    if (!parcel)
        return;
    void *ptr = (void *)parcel->block.start;
    if (!team->is_on_host)
        device_end_block(&parcel->block, stream);
    for (size_t i = 0; team->is_on_host && i < 2 * MARKED_BYTES; i++)
        EXPECT(*marked_byte(&parcel->block, i) == parcel->mark, "%p was overwritten", ptr);
    vrs_deallocate(team->resource, ptr, parcel->block.bytes, device_stream(stream));
    free(parcel);
}

static void *work(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    pthread_barrier_wait(&team->start);
    for (size_t step = 0; step < STEPS; step++) {
        size_t choice = random_below(&member->random, 100);
        vrs_resource_usage usage = {sizeof usage};
        if (choice == 0)
            EXPECT_OK(vrs_resource_trim(team->resource, 0));
        if (choice == 1)
            EXPECT_OK(vrs_resource_get_usage(team->resource, &usage));
        struct parcel *parcel = choice < 70 ? allocate(member) : NULL;
        size_t mailbox = random_below(&member->random, MAILBOXES);
        deallocate(team, atomic_exchange(&team->mailboxes[mailbox], parcel), member->stream);
    }
    return NULL;
}

/* With an odd seed, the threads share two streams. */
static void run_team(const struct subject *subject, vrs_resource *upstream, bool is_on_host,
                     uint64_t seed)
{
    struct team team = {subject, .is_on_host = is_on_host};
    struct member members[THREADS];
    EXPECT_OK(subject_create(subject, upstream, &team.resource));
    pthread_barrier_init(&team.start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        members[i] = (struct member){&team, seed % 2 ? i % 2 : i, seed * THREADS + i};
        EXPECT(pthread_create(&members[i].thread, NULL, work, &members[i]) == 0, "no thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(members[i].thread, NULL);
    for (size_t i = 0; i < MAILBOXES; i++)
        deallocate(&team, team.mailboxes[i], 0);

    vrs_resource_usage usage = {sizeof usage};
    subject_check_adaptors(subject, team.resource, NULL, 0);
    EXPECT_OK(vrs_resource_trim(team.resource, 0));
    EXPECT_OK(vrs_resource_get_usage(team.resource, &usage));
    EXPECT_EQUAL(usage.active_bytes, 0);
    EXPECT_EQUAL(usage.cached_bytes, 0);
    pthread_barrier_destroy(&team.start);
    vrs_resource_release(team.resource);
}

void run_threads_on_device(const struct subject *subject, uint64_t seed)
{
    struct device_options options = {seed % LAYOUT_COUNT, SIZE_MAX / 2,
                                     .shares_handle = seed % 4 >= 2};
    run_team(subject, device_create(options), false, seed);
    EXPECT_EQUAL(device_facts().segments, 0);
    EXPECT_EQUAL(device_facts().events, 0);
}

/* The double's own lock orders the threads, which would hide races from ThreadSanitizer. */
void run_threads_on_host(const struct subject *subject, uint64_t seed)
{
    vrs_resource *host;
    EXPECT_OK(vrs_host_resource_create(&host));
    run_team(subject, host, true, seed);
}
