/*
 * The campaign's program: workload BOARD THREADS ROUNDS FORKS.
 *
 * Each thread makes a fixed series of notes, which oracle.py works out for itself, on a device of
 * its own. On the board, a file that the campaign maps too, it counts those that have returned.
 */
#include "check.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <vramscope/annotate.h>

enum {
    MOST_THREADS = 6,
    MOST_PROCESSES = 1024,
    WINDOW = 8,      /* rounds for which a temporary lives */
    KEEP_EVERY = 97, /* rounds between blocks that are never freed */
    PATHS = 64,
    CHILD_ROUNDS = 200,
    EXIT_STATUS = 7,
    LIFETIME_SECONDS = 600,
};

struct row {
    _Atomic uint64_t pid, parent;
    _Atomic uint64_t returned[MOST_THREADS];
};

static struct board {
    _Atomic uint64_t row_count;
    _Atomic uint64_t gate;             /* threads wait before this round, unless it is 0 */
    uint64_t descriptors, file_bytes;  /* limits, plus one, to set before the first note */
    uint64_t closes_descriptors_every; /* rounds, unless it is 0 */
    uint64_t pauses_every;             /* likewise; for a millisecond */
    uint64_t unused[2];
    struct row rows[MOST_PROCESSES];
} * board;

struct worker {
    pthread_t thread;
    struct row *row;
    int index;
    uint64_t rounds, forks, digest;
    vrs_heap *heap;
};

static const void *address_of(uint64_t round)
{
    return (const void *)(uintptr_t)((round + 1) << 16);
}

static size_t size_of(uint64_t round)
{
    return 1 + round * 7919 % 4093;
}

OWN_FRAME static void kept(vrs_heap *heap, uint64_t round)
{
    vrs_note_alloc(heap, address_of(round), size_of(round), NULL);
}

OWN_FRAME static void temporary(vrs_heap *heap, uint64_t round)
{
    vrs_note_alloc(heap, address_of(round), size_of(round), NULL);
}

/* The bits of `path` choose the calls, so that new stacks keep coming. */
OWN_FRAME static void allocate(vrs_heap *heap, uint64_t round, uint64_t path)
{
    if (!path) {
        (round % KEEP_EVERY ? temporary : kept)(heap, round);
    } else if (path & 1) {
        allocate(heap, round, path >> 1);
        __asm__ volatile("");
    } else {
        allocate(heap, round, path >> 1);
    }
}

static void play_round(struct worker *worker, uint64_t round)
{
    _Atomic uint64_t *returned = &worker->row->returned[worker->index];
    errno = EDOM;
    allocate(worker->heap, round, PATHS + round / 128 % PATHS);
    ++*returned;
    if (round >= WINDOW && (round - WINDOW) % KEEP_EVERY != 0) {
        vrs_note_free(worker->heap, address_of(round - WINDOW), NULL);
        ++*returned;
    }
    worker->digest = worker->digest * 31 + (uint64_t)errno;
}

static struct row *take_row(uint64_t parent)
{
    uint64_t index = board->row_count++;
    CHECK(index < MOST_PROCESSES);
    board->rows[index].parent = parent;
    board->rows[index].pid = (uint64_t)getpid();
    alarm(LIFETIME_SECONDS); /* in case the campaign itself dies */
    return &board->rows[index];
}

static void fork_child(struct worker *worker, bool has_child_too)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        worker->row = take_row(worker->row->pid);
        for (uint64_t round = 0; round < CHILD_ROUNDS; round++)
            play_round(worker, round);
        if (has_child_too)
            fork_child(worker, false);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static bool is_due(uint64_t round, uint64_t every)
{
    return every && round % every == 0;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->heap = vrs_heap_register("counted", VRS_SPACE_DEVICE, worker->index);
    for (uint64_t round = 0, forked = 0; round < worker->rounds; round++) {
        while (round && round == board->gate)
            usleep(200);
        play_round(worker, round);
        if (forked * worker->rounds < round * worker->forks)
            fork_child(worker, ++forked % 4 == 0);
        if (is_due(round, board->closes_descriptors_every))
            closefrom(3);
        if (is_due(round, board->pauses_every))
            usleep(1000);
    }
    return NULL;
}

static void set_limit(int resource, uint64_t plus_one)
{
    if (plus_one)
        CHECK(setrlimit(resource, &(struct rlimit){plus_one - 1, plus_one - 1}) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    int fd = open(argv[1], O_RDWR);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(board != MAP_FAILED && close(fd) == 0);
    struct row *row = take_row(0);
    set_limit(RLIMIT_NOFILE, board->descriptors);
    set_limit(RLIMIT_FSIZE, board->file_bytes);

    struct worker workers[MOST_THREADS];
    int count = (int)strtol(argv[2], NULL, 10);
    CHECK(count <= MOST_THREADS);
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){.row = row,
                                     .index = i,
                                     .rounds = strtoull(argv[3], NULL, 10),
                                     .forks = strtoull(argv[4], NULL, 10)};
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < count; i++) {
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
        printf("thread %d: %" PRIx64 "\n", i, workers[i].digest);
    }
    return EXIT_STATUS;
}
