#include "live/tail.h"

#include "analysis/moments.h"
#include "base/error.h"
#include "base/scope.h"
#include "fold/summary.h"
#include "trace/reader.h"

#include <fcntl.h>

enum {
    EVENTS_PER_LOOK_UP = 1 << 18 /* between looks at the control */
};

static bool count_block(struct vrs_tail *tail, const vrs_event *event,
                        const struct vrs_block *block)
{
    struct vrs_pace *pace = vrs_map_get_pointer(&tail->site_paces, (uintptr_t)block->charge, 0);
    if (!pace) {
        pace = vrs_arena_new(&tail->arena, struct vrs_pace, 1);
        if (!pace || !vrs_map_put(&tail->site_paces, (uintptr_t)block->charge, 0, (uintptr_t)pace))
            return false;
    }
    if (event->alloc.flags & VRS_BLOCK_PREEXISTING)
        return true;
    vrs_pace_add(pace, event->time_ns, 1);
    vrs_pace_add(&tail->flows[VRS_FLOW_ALLOCATIONS], event->time_ns, 1);
    vrs_pace_add(&tail->flows[VRS_FLOW_ALLOCATED_BYTES], event->time_ns, block->bytes);
    return true;
}

static void count_work(struct vrs_tail *tail, const vrs_event *event)
{
    if (event->activity.kind == VRS_ACTIVITY_KERNEL)
        vrs_pace_add(&tail->flows[VRS_FLOW_KERNELS], event->time_ns, 1);
    if (event->activity.kind == VRS_ACTIVITY_COPY) {
        vrs_pace_add(&tail->flows[VRS_FLOW_COPIES], event->time_ns, 1);
        vrs_pace_add(&tail->flows[VRS_FLOW_COPIED_BYTES], event->time_ns, event->activity.bytes);
    }
}

static bool saw(struct vrs_witness *witness, struct vrs_ledger *ledger, const vrs_event *event,
                const struct vrs_block *block, const struct vrs_block *segment)
{
    struct vrs_tail *tail = (struct vrs_tail *)witness;
    bool is_scouting = ledger != &tail->running.main.ledger;
    if (++tail->events % EVENTS_PER_LOOK_UP == 0) {
        uint64_t span_ns = vrs_excess(tail->last_ns, tail->from_ns);
        uint64_t done_ns = vrs_min(vrs_excess(event->time_ns, tail->from_ns), span_ns);
        tail->control->percent =
            (is_scouting ? 1 : 50) + (unsigned)(49 * (double)done_ns / (double)(span_ns ?: 1));
        if (tail->control->should_stop)
            return false;
    }
    if (is_scouting)
        return true;
    switch (event->type) {
    case VRS_EVENT_ALLOC:
        if (block && tail->failures.open_count)
            vrs_failures_note_alloc(&tail->failures, ledger->trace, event, block, segment);
        return !block || !block->charge || count_block(tail, event, block);
    case VRS_EVENT_MAP:
        vrs_failures_note_map(&tail->failures, event, block);
        return true;
    case VRS_EVENT_FAILURE:
        return vrs_failures_add(&tail->failures, ledger, event);
    case VRS_EVENT_SUMMARY:
        vrs_restore_failures(&tail->failures, ledger, event);
        return !ledger->out_of_memory;
    case VRS_EVENT_SAMPLE:
        vrs_moments_note_sample(ledger, event);
        return true;
    case VRS_EVENT_ACTIVITY:
        count_work(tail, event);
        return true;
    default:
        return true;
    }
}

struct vrs_tail *vrs_tail_create(const char *path, struct vrs_tail_control *control)
{
    struct vrs_tail *tail = calloc(1, sizeof *tail);
    if (!tail)
        return NULL;
    *tail = (struct vrs_tail){{saw}, control, strdup(path), .pin = -1};
    tail->running.witness = &tail->witness;
    if (tail->path)
        return tail;
    free(tail);
    return NULL;
}

static void forget_counts(struct vrs_tail *tail)
{
    vrs_failures_deinit(&tail->failures);
    vrs_map_deinit(&tail->site_paces);
    vrs_stack_book_deinit(&tail->stacks);
    vrs_arena_deinit(&tail->arena);
    tail->failures = (struct vrs_failures){0};
    tail->site_paces = (struct vrs_map){0};
    tail->arena = (struct vrs_arena){0};
    tail->stacks =
        (struct vrs_stack_book){.trace = tail->running.follower.trace, .arena = &tail->arena};
    memset(tail->flows, 0, sizeof tail->flows);
    tail->from_ns = 0;
}

static void unpin(struct vrs_tail *tail)
{
    vrs_close_at(&tail->pin);
    tail->pin = -1;
}

static void forget_file(struct vrs_tail *tail)
{
    vrs_running_ledger_deinit(&tail->running);
    forget_counts(tail);
    unpin(tail);
    tail->was_read = tail->writer_lives = false;
    tail->last_ns = 0;
}

void vrs_tail_destroy(struct vrs_tail *tail)
{
    if (!tail)
        return;
    forget_file(tail);
    free(tail->path);
    free(tail);
}

static void close_follower_at(struct vrs_follower **follower)
{
    vrs_follower_close(*follower);
}

static bool is_one_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_untouched(const struct stat *old, const struct stat *now)
{
    return is_one_file(old, now) && old->st_size == now->st_size &&
           memcmp(&old->st_mtim, &now->st_mtim, sizeof now->st_mtim) == 0;
}

/* The probe is an earlier scan than the follower's, which makes its last time a safe one to read up
 * to (see trace/reader.c). Likewise, if it shows an end then the follower has every event. */
static vrs_status read_stretch(struct vrs_tail *tail, struct vrs_container *probe)
{
    tail->from_ns = tail->last_ns;
    vrs_status status = vrs_find_last_time(probe, &tail->last_ns);
    bool may_grow = !(probe->header.flags & VRS_FILE_SEALED) &&
                    probe->gauges[VRS_GAUGE_ENDING] == VRS_ENDING_KILLED;
    uint64_t until_ns = may_grow ? tail->last_ns : UINT64_MAX;
    VRS_SCOPED(close_follower_at) struct vrs_follower *follower = &tail->running.follower;
    bool has_restarted = false;
    status =
        status ?: vrs_running_ledger_open(&tail->running, tail->path, until_ns, &has_restarted);
    if (status != VRS_OK)
        return status;
    if (!is_one_file(&probe->status, &follower->container.status))
        return vrs_fail(VRS_ERROR_BUSY, "%s is being replaced", tail->path);
    if (has_restarted)
        forget_counts(tail);
    status = vrs_running_ledger_advance(&tail->running, until_ns);

    probe->trace = follower->trace;
    tail->writer_lives = vrs_describe_ending(probe, &follower->writer);
    tail->running.main.has_lost_events |= probe->gauges[VRS_GAUGE_LOST] != 0;
    const vrs_process_info *process = &follower->trace->process;
    tail->now_ns = tail->last_ns;
    if (process->ending == VRS_ENDING_RUNNING && process->start_unix_ns)
        tail->now_ns = vrs_max(tail->last_ns,
                               vrs_excess(vrs_clock_ns(CLOCK_REALTIME), process->start_unix_ns));
    return status;
}

static vrs_status read_file(struct vrs_tail *tail)
{
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *scratch = vrs_trace_create(tail->path);
    if (!scratch)
        return vrs_out_of_memory();
    VRS_SCOPED(vrs_container_deinit) struct vrs_container probe;
    vrs_status status =
        vrs_container_init(&probe, scratch, tail->path) ?: vrs_container_scan(&probe);
    if (status != VRS_OK)
        return status;

    /* A bookmark holds only in a file that has done nothing but grow. */
    if (!is_one_file(&tail->file, &probe.status) || probe.status.st_size < tail->file.st_size ||
        !tail->writer_lives)
        forget_file(tail);
    tail->file = probe.status;
    status = read_stretch(tail, &probe);
    tail->was_read = true;
    unpin(tail);
    if (tail->writer_lives)
        tail->pin = fcntl(probe.fd, F_DUPFD_CLOEXEC, 0);
    return status;
}

vrs_status vrs_tail_update(struct vrs_tail *tail, bool *has_changed)
{
    struct stat file;
    bool is_gone = stat(tail->path, &file) != 0;
    *has_changed =
        !tail->was_read || tail->writer_lives || (!is_gone && !is_untouched(&tail->file, &file));
    if (!*has_changed)
        return VRS_OK;
    tail->events = 0;
    vrs_status status = read_file(tail);
    tail->control->percent = 0;
    if (status != VRS_OK)
        forget_file(tail);
    return status;
}
