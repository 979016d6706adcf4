#include "compare/pairing.h"

enum trait {
    RANK = 1,
    PROGRAM = 2,
    ROLE = 4, /* a worker, or the process that started it */
    DEVICE = 8,
};

/* What two memories of one space must share, in each round. */
static const unsigned rounds[] = {
    RANK | PROGRAM | ROLE | DEVICE, RANK | ROLE | DEVICE, RANK | ROLE, ROLE | DEVICE, ROLE, 0,
};

struct candidate {
    struct vrs_subject subject;
    size_t position;
    bool is_worker;
    struct candidate *partner;
};

struct candidates {
    struct candidate *items;
    size_t count;
};

static bool is_worker(const struct vrs_report *report, const struct vrs_process_report *process)
{
    vrs_array_each(other, &report->processes)
        if (other->memories.count && other->info.pid >= 0 &&
            other->info.pid == process->info.parent_pid && other->info.rank == process->info.rank)
            return true;
    return false;
}

static int by_peak(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    return vrs_order((uint64_t)right->subject.memory->peak_allocated.value,
                     (uint64_t)left->subject.memory->peak_allocated.value)
               ?: vrs_order(left->position, right->position);
}

/* Workers share out their tasks anew in each run, so the largest is compared with the largest. */
static struct candidates candidates_of(const struct vrs_report *report, struct vrs_arena *arena)
{
    size_t count = 0;
    vrs_array_each(process, &report->processes)
        count += process->memories.count;
    struct candidates list = {vrs_arena_new(arena, struct candidate, count)};
    if (!list.items)
        return list;
    vrs_array_each(process, &report->processes)
        vrs_array_each(memory, &process->memories) {
            list.items[list.count] =
                (struct candidate){{process, memory}, list.count, is_worker(report, process)};
            list.count++;
        }
    vrs_array_sort(&list, by_peak);
    return list;
}

static bool share(const struct candidate *a, const struct candidate *b, unsigned traits)
{
    const vrs_process_info *one = &a->subject.process->info, *other = &b->subject.process->info;
    const struct vrs_memory_report *left = a->subject.memory, *right = b->subject.memory;
    return left->space == right->space && (!(traits & RANK) || one->rank == other->rank) &&
           (!(traits & ROLE) || a->is_worker == b->is_worker) &&
           (!(traits & DEVICE) || left->device.ordinal == right->device.ordinal) &&
           (!(traits & PROGRAM) || vrs_same_text(one->program, other->program));
}

static void pair_up(struct candidate *old, struct candidate *new)
{
    old->partner = new;
    new->partner = old;
}

struct vrs_pairs vrs_pair_memories(const struct vrs_report *old, const struct vrs_report *new,
                                   struct vrs_arena *arena)
{
    struct candidates olds = candidates_of(old, arena), news = candidates_of(new, arena);
    bool has_pair = false;
    for (size_t round = 0; round < VRS_COUNT(rounds); round++)
        vrs_array_each(after, &news)
            for (size_t i = 0; !after->partner && i < olds.count; i++)
                if (!olds.items[i].partner && share(&olds.items[i], after, rounds[round])) {
                    pair_up(&olds.items[i], after);
                    has_pair = true;
                }
    if (!has_pair && olds.count && news.count) /* one ran on a CPU, and the other on a GPU */
        pair_up(olds.items, news.items);

    struct vrs_pairs pairs = {vrs_arena_new(arena, struct vrs_pair, olds.count + news.count)};
    if (!pairs.items)
        return pairs;
    vrs_array_each(after, &news)
        pairs.items[pairs.count++] = (struct vrs_pair){
            after->partner ? after->partner->subject : (struct vrs_subject){0}, after->subject};
    vrs_array_each(before, &olds)
        if (!before->partner)
            pairs.items[pairs.count++] = (struct vrs_pair){before->subject};
    return pairs;
}

void vrs_note_mismatch(const struct vrs_pair *pair, struct vrs_arena *arena, struct vrs_notes *out)
{
    const struct vrs_memory_report *old = pair->old.memory, *new = pair->new.memory;
    if (!old || !new)
        return;
    if (old->is_rounded != new->is_rounded)
        vrs_add_note(out, arena,
                     "%s: the %s run's sizes are rounded up by an allocator and the %s run's are "
                     "as requested, so a small change may be only that",
                     vrs_subject_name(pair->new, arena), old->is_rounded ? "old" : "new",
                     old->is_rounded ? "new" : "old");
    if (old->space != new->space)
        vrs_add_note(out, arena,
                     "the runs have no space in common, so %s memory is compared with %s memory",
                     vrs_space_name(old->space), vrs_space_name(new->space));
}
