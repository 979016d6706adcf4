/* Threads take traces in turn and analyse each on its own. The parts are added in that order. */
#include "job/gather.h"

#include "base/error.h"
#include "base/scope.h"
#include "import/traces.h"
#include "pass/process.h"

#include <pthread.h>
#include <sys/resource.h>

enum {
    PARTS_PER_THREAD = 8, /* how far threads may run ahead of a long trace */
    DESCRIPTORS_PER_THREAD = 64,
};

struct part {
    bool is_done;
    struct vrs_process_report process;
    struct vrs_usage usage;
    struct vrs_arena arena;
};

struct crew {
    struct vrs_report *report;
    struct vrs_usage *usage;
    vrs_traces *traces;
    struct vrs_report_options options;
    pthread_mutex_t mutex;
    pthread_cond_t has_moved;
    struct part *parts; /* a ring */
    size_t capacity, taken, added;
    vrs_status status; /* this and the next two are of the earliest trace that failed */
    size_t failed_turn;
    char message[1024];
};

static void part_deinit(struct part *part)
{
    vrs_usage_deinit(&part->usage);
    vrs_arena_deinit(&part->arena);
    *part = (struct part){0};
}

static void note_status(struct crew *crew, size_t turn, vrs_status status)
{
    if (status == VRS_OK || (crew->status != VRS_OK && crew->failed_turn < turn))
        return;
    crew->status = status;
    crew->failed_turn = turn;
    snprintf(crew->message, sizeof crew->message, "%s", vrs_last_error());
}

static void add_finished_parts(struct crew *crew)
{
    struct part *part;
    while (crew->status == VRS_OK && (part = &crew->parts[crew->added % crew->capacity])->is_done) {
        vrs_arena_adopt(&crew->report->arena, &part->arena);
        if (!vrs_array_push(&crew->report->processes, part->process) ||
            !vrs_usage_merge(crew->usage, &part->usage))
            note_status(crew, crew->added, vrs_out_of_memory());
        part_deinit(part);
        crew->added++;
    }
}

static void *work(void *context)
{
    struct crew *crew = context;
    const struct vrs_report_options *options = &crew->options;
    pthread_mutex_lock(&crew->mutex);
    while (crew->status == VRS_OK) {
        if (crew->taken - crew->added == crew->capacity) {
            pthread_cond_wait(&crew->has_moved, &crew->mutex);
            continue;
        }
        vrs_trace *trace = NULL;
        note_status(crew, crew->taken, vrs_traces_next(crew->traces, &trace));
        if (!trace)
            break;
        size_t turn = crew->taken++;
        struct part *part = &crew->parts[turn % crew->capacity];
        pthread_mutex_unlock(&crew->mutex);

        vrs_status status =
            vrs_analyse_process(trace, options, options->rates_efficiency ? &part->usage : NULL,
                                &part->arena, &part->process);
        vrs_trace_close(trace);

        pthread_mutex_lock(&crew->mutex);
        part->is_done = true;
        note_status(crew, turn, status);
        add_finished_parts(crew);
        pthread_cond_broadcast(&crew->has_moved);
    }
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

static size_t count_threads(const vrs_traces *traces, size_t wanted)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return vrs_min(vrs_min(wanted, vrs_traces_independent_count(traces)),
                   descriptors.rlim_cur / DESCRIPTORS_PER_THREAD)
               ?: 1;
}

vrs_status vrs_report_gather(struct vrs_report *report, struct vrs_usage *usage, vrs_traces *traces,
                             const struct vrs_report_options *options)
{
    size_t count = count_threads(traces, options->threads), started = 0;
    VRS_AUTO_FREE pthread_t *threads = calloc(count, sizeof *threads);
    VRS_AUTO_FREE struct part *parts = calloc(count * PARTS_PER_THREAD, sizeof *parts);
    if (!threads || !parts)
        return vrs_out_of_memory();
    struct crew crew = {report,
                        usage,
                        traces,
                        *options,
                        PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER,
                        parts,
                        count * PARTS_PER_THREAD};
    if (count > 1)
        crew.options.progress = NULL; /* `traces` still counts the files */
    while (started + 1 < count && pthread_create(&threads[started], NULL, work, &crew) == 0)
        started++;
    work(&crew);
    while (started)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < crew.capacity; i++)
        part_deinit(&parts[i]);
    if (crew.status != VRS_OK)
        return vrs_fail(crew.status, "%s", crew.message);

    const char *warning;
    for (size_t i = 0; (warning = vrs_traces_warning(traces, i)); i++)
        if (!vrs_array_push(&report->warnings, vrs_arena_string(&report->arena, warning)))
            return vrs_out_of_memory();
    return VRS_OK;
}
