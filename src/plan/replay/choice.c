/* Which memory a replay is of, and how a user names another. */
#include "plan/replay/replay.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"

#include <inttypes.h>

static bool has_failed(const struct vrs_memory_report *memory)
{
    return memory->failures.count + memory->failures_omitted > memory->recoveries;
}

static int64_t size_bytes(const struct vrs_memory_report *memory)
{
    return memory->peak_reserved.status == VRS_AVAILABLE ? memory->peak_reserved.value
                                                         : memory->peak_allocated.value;
}

static bool is_on_device(const struct vrs_memory_report *memory)
{
    return memory->space == VRS_SPACE_DEVICE || memory->space == VRS_SPACE_MANAGED;
}

static bool goes_before(const struct vrs_memory_report *a, const struct vrs_memory_report *b)
{
    if (!b)
        return true;
    if (has_failed(a) != has_failed(b))
        return has_failed(a);
    return is_on_device(a) == is_on_device(b) ? size_bytes(a) > size_bytes(b) : is_on_device(a);
}

static bool is_wanted(const struct vrs_replay_options *options, const vrs_process_info *process,
                      const struct vrs_memory_report *memory)
{
    return (options->pid < 0 || options->pid == process->pid) &&
           (options->rank < 0 || options->rank == process->rank) &&
           (options->device < 0 || options->device == memory->device.ordinal) &&
           (!options->space || vrs_same_text(options->space, vrs_space_name(memory->space))) &&
           (!options->runtime || vrs_same_text(options->runtime, memory->runtime));
}

/* A trace is open only during its visit, so the best so far is replayed at once. */
static vrs_status choose(struct vrs_visitor *visitor, const struct vrs_findings *findings)
{
    struct vrs_replayer *replayer = (struct vrs_replayer *)visitor;
    const struct vrs_process_report *process = findings->report;
    const struct vrs_memory_report *best = replayer->replay.memory;
    replayer->memories += process->memories.count;
    vrs_array_each(memory, &process->memories)
        if (is_wanted(replayer->options, &process->info, memory) && goes_before(memory, best))
            best = memory;
    return best == replayer->replay.memory
               ? VRS_OK
               : vrs_replay_memory(findings, (size_t)(best - process->memories.items),
                                   replayer->options, &replayer->replay);
}

void vrs_replayer_init(struct vrs_replayer *replayer, const struct vrs_replay_options *options)
{
    *replayer = (struct vrs_replayer){{choose}, options};
}

vrs_status vrs_replayer_finish(const struct vrs_replayer *replayer)
{
    if (replayer->replay.memory)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                    replayer->memories ? "no memory matches the options. Leave them out, and the "
                                         "memories are listed"
                                       : "the input holds no allocations to replay. `vramscope "
                                         "report` says what it does hold");
}

const struct vrs_process_report *vrs_replayed_process(const struct vrs_report *report,
                                                      const struct vrs_replay *replay)
{
    vrs_array_each(process, &report->processes)
        vrs_array_each(memory, &process->memories)
            if (memory == replay->memory)
                return process;
    __builtin_unreachable();
}

struct vrs_report vrs_replayed_part(const struct vrs_report *report,
                                    const struct vrs_replay *replay)
{
    struct vrs_report part = *report;
    if (replay->memory) {
        part.processes.items += vrs_replayed_process(report, replay) - report->processes.items;
        part.processes.count = 1;
    }
    return part;
}

const char *vrs_replay_command(const struct vrs_process_report *process,
                               const struct vrs_memory_report *memory, struct vrs_arena *arena)
{
    size_t alike_in_device = 0, alike_in_place = 0;
    int64_t ordinal = memory->device.ordinal;
    vrs_array_each(other, &process->memories) {
        bool shares_device = ordinal < 0 || other->device.ordinal == ordinal;
        alike_in_device += shares_device;
        alike_in_place += shares_device && other->space == memory->space;
    }
    VRS_AUTO_FREE char *path = vrs_shell_word(process->path);
    VRS_AUTO_FREE char *runtime = vrs_shell_word(memory->runtime ?: "");
    bool may_hold_others = !vrs_same_text(process->info.format, "vramscope");
    const char *pid = may_hold_others && process->info.pid >= 0
                          ? vrs_arena_format(arena, " --pid %" PRId64, process->info.pid)
                          : "";
    const char *device = process->memories.count > 1 && ordinal >= 0
                             ? vrs_arena_format(arena, " --device %" PRId64, ordinal)
                             : "";
    bool names_space = alike_in_device > 1, names_runtime = alike_in_place > 1 && memory->runtime;
    if (!path || !runtime || !pid || !device)
        return NULL;
    return vrs_arena_format(
        arena, "vramscope replay%s%s%s%s%s%s%s %s", pid, device, names_space ? " --space " : "",
        names_space ? vrs_space_name(memory->space) : "", names_runtime ? " --runtime " : "",
        names_runtime ? runtime : "", process->path[0] == '-' ? " --" : "", path);
}
