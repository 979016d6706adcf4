#include "import/profile.h"

#include "base/error.h"

#define FIRST_SPARE_CALL_ID (UINT64_C(1) << 48)

enum {
    PROCESS_COST_BYTES = 4 << 10
};

enum vrs_likeness vrs_profile_recognise(struct vrs_infile *file,
                                        enum vrs_likeness (*judge)(struct vrs_database *database))
{
    if (!vrs_is_database(file))
        return VRS_UNLIKE;
    VRS_SCOPED(vrs_database_deinit) struct vrs_database database;
    vrs_database_init(&database, file);
    return judge(&database);
}

vrs_status vrs_profile_init(struct vrs_profile *profile, struct vrs_import *import,
                            const char *runtime, struct vrs_infile *file)
{
    *profile = (struct vrs_profile){.import = import, .runtime = runtime};
    vrs_database_init(&profile->database, file);
    return vrs_database_finish(&profile->database);
}

void vrs_profile_deinit(struct vrs_profile *profile)
{
    vrs_array_deinit(&profile->processes);
    vrs_array_deinit(&profile->calls);
    vrs_array_deinit(&profile->ranges);
    vrs_map_deinit(&profile->process_ids);
    vrs_map_deinit(&profile->call_ids);
    vrs_map_deinit(&profile->strings);
    vrs_map_deinit(&profile->names);
    vrs_database_deinit(&profile->database);
}

vrs_status vrs_profile_finish(struct vrs_profile *profile, const char *advice)
{
    struct vrs_database *database = &profile->database;
    vrs_array_each(process, &profile->processes)
        for (size_t i = 0; i < database->gaps.count; i++) {
            vrs_trace *trace = (*process)->builder->trace;
            if (!vrs_database_spend(database, strlen(database->gaps.items[i]) + i))
                break;
            vrs_trace_warn(trace, "%s", database->gaps.items[i]);
            trace->process.is_intact = false;
        }
    if (vrs_database_finish(database) != VRS_OK || profile->processes.count)
        return database->status;
    if (database->gaps.count)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s has nothing that can be read. %s Was it edited, or written by a later "
                        "version of the profiler?",
                        database->path, database->gaps.items[0]);
    return vrs_fail(VRS_ERROR_FORMAT, "%s holds no GPU calls, work or memory events. %s",
                    database->path, advice);
}

/* ---- Definitions ---------------------------------------------------------------------------- */

struct vrs_profiled *vrs_profile_find_process(const struct vrs_profile *profile, uint64_t key)
{
    return vrs_map_get_pointer(&profile->process_ids, key, 0);
}

struct vrs_profiled *vrs_profile_process(struct vrs_profile *profile, uint64_t key, int64_t pid)
{
    struct vrs_database *database = &profile->database;
    struct vrs_profiled *process = vrs_profile_find_process(profile, key);
    if (process || !vrs_database_spend(database, PROCESS_COST_BYTES))
        return process;
    struct vrs_builder *builder = vrs_import_another_process(profile->import, pid);
    process = vrs_arena_copy(&database->arena, &(struct vrs_profiled){builder}, sizeof *process);
    return vrs_database_check_memory(
               database, builder && process && vrs_array_push(&profile->processes, process) &&
                             vrs_map_put(&profile->process_ids, key, 0, (uintptr_t)process))
               ? process
               : NULL;
}

size_t vrs_profile_measure(struct vrs_profile *profile, const char *text)
{
    size_t length = text && !profile->database.status ? strlen(text) : 0;
    return vrs_database_spend(&profile->database, length) ? length : 0;
}

const char *vrs_profile_text(struct vrs_profile *profile, struct vrs_profiled *process,
                             const char *text)
{
    size_t length = vrs_profile_measure(profile, text);
    return length ? vrs_arena_substring(&process->builder->trace->arena, text, length) : NULL;
}

vrs_id vrs_profile_device(const struct vrs_profile *profile, struct vrs_profiled *process,
                          int64_t ordinal)
{
    return vrs_build_device(process->builder, profile->runtime,
                            (uint64_t)ordinal < VRS_PROFILE_MAX_DEVICES ? ordinal : -1);
}

void vrs_profile_read_strings(struct vrs_profile *profile, const char *table, const char *column)
{
    struct vrs_database *database = &profile->database;
    vrs_map_deinit(&profile->strings);
    int64_t id;
    const char *text;
    vrs_each_row(database, table, VRS_NEEDED("id", id), VRS_TEXT(column, text))
        if ((text = vrs_database_keep(database, text)))
            vrs_database_check_memory(
                database, vrs_map_put(&profile->strings, (uint64_t)id, 0, (uintptr_t)text));
}

const char *vrs_profile_string(const struct vrs_profile *profile, int64_t id)
{
    return vrs_map_get_pointer(&profile->strings, (uint64_t)id, 0);
}

vrs_id vrs_profile_name(struct vrs_profile *profile, struct vrs_profiled *process, const char *text)
{
    vrs_id name = vrs_map_get(&profile->names, (uintptr_t)process, (uintptr_t)text);
    size_t length = name ? 0 : vrs_profile_measure(profile, text);
    if (length) {
        name = vrs_build_name(process->builder, text, length);
        vrs_database_check_memory(
            &profile->database,
            name && vrs_map_put(&profile->names, (uintptr_t)process, (uintptr_t)text, name));
    }
    return name;
}

/* ---- Calls and their work ------------------------------------------------------------------- */

void vrs_profile_add_event(struct vrs_profile *profile, struct vrs_profiled *process,
                           const vrs_event *event)
{
    if (!profile->database.status)
        profile->database.status = vrs_build_event(process->builder, event);
}

struct vrs_profiled_call *vrs_profile_find_call(const struct vrs_profile *profile,
                                                const struct vrs_profiled *process, int64_t id)
{
    uint64_t number = vrs_map_get(&profile->call_ids, (uintptr_t)process, (uint64_t)id);
    return number ? &profile->calls.items[number - 1] : NULL;
}

void vrs_profile_add_call(struct vrs_profile *profile, struct vrs_profiled_call call)
{
    bool has_id = call.id && call.id < FIRST_SPARE_CALL_ID &&
                  !vrs_map_get(&profile->call_ids, (uintptr_t)call.process, call.id);
    call.id = has_id ? call.id : FIRST_SPARE_CALL_ID + profile->calls.count;
    call.end_ns = vrs_max(call.start_ns, call.end_ns);
    vrs_database_check_memory(
        &profile->database, vrs_array_push(&profile->calls, call) &&
                                (!has_id || vrs_map_put(&profile->call_ids, (uintptr_t)call.process,
                                                        call.id, profile->calls.count)));
}

vrs_event vrs_profile_call_event(const struct vrs_profiled_call *call)
{
    return (vrs_event){VRS_EVENT_CALL, call->end_ns, call->thread,
                       .call = {.start_ns = call->start_ns,
                                .call = call->id,
                                .result = call->result,
                                .stack = call->stack,
                                .stream = call->stream,
                                .flags = call->has_work ? VRS_CALL_LAUNCHED : 0}};
}

void vrs_profile_add_work(struct vrs_profile *profile, struct vrs_profiled *process,
                          vrs_activity_event work)
{
    bool is_kernel = work.kind == VRS_ACTIVITY_KERNEL;
    vrs_event event = {VRS_EVENT_ACTIVITY, vrs_max(work.start_ns, work.end_ns)};
    struct vrs_profiled_call *call = vrs_profile_find_call(profile, process, (int64_t)work.call);
    if (call) {
        /* It must arrive after its call, even one that waited for it. */
        event.time_ns = vrs_max(event.time_ns, call->end_ns + 1);
        event.thread = call->thread;
        work.stack = call->stack;
        call->has_work = true;
        call->device = work.device;
        call->stream = work.stream;
        call->kernel = call->kernel ?: is_kernel ? work.name : 0;
    }
    if (!is_kernel) {
        const char *plain_name = work.kind == VRS_ACTIVITY_COPY ? "memcpy" : "memset";
        work.name =
            work.name ?: vrs_profile_name(profile, process, call ? call->function : plain_name);
    }
    work.call = call ? call->id : 0;
    event.activity = work;
    process->has_kernels |= is_kernel;
    process->has_copies |= !is_kernel;
    vrs_profile_add_event(profile, process, &event);
}

/* ---- Ranges --------------------------------------------------------------------------------- */

void vrs_profile_keep_range(struct vrs_profile *profile, struct vrs_profiled_range range)
{
    range.row = profile->ranges.count;
    range.end_ns = vrs_max(range.start_ns, range.end_ns);
    vrs_profile_measure(profile, range.name);
    vrs_database_check_memory(&profile->database, vrs_array_push(&profile->ranges, range));
}

static int by_thread_then_outermost(const void *a, const void *b)
{
    const struct vrs_profiled_range *left = a, *right = b;
    return vrs_order((uintptr_t)left->process, (uintptr_t)right->process)
               ?: vrs_order(left->thread, right->thread)
               ?: vrs_order(left->start_ns, right->start_ns)
               ?: vrs_order(right->end_ns, left->end_ns) ?: vrs_order(left->row, right->row);
}

static bool begins_inside(const struct vrs_profiled_range *range,
                          const struct vrs_profiled_range *outer)
{
    return range->process == outer->process && range->thread == outer->thread &&
           range->start_ns < outer->end_ns;
}

void vrs_profile_add_ranges(struct vrs_profile *profile)
{
    VRS_AUTO_ARRAY(const struct vrs_profiled_range *) open = {0};
    vrs_array_sort(&profile->ranges, by_thread_then_outermost);
    vrs_array_each(range, &profile->ranges) {
        while (open.count && !begins_inside(range, open.items[open.count - 1]))
            open.count--;
        /* Each NVTX domain has its own stack, so even pushed ranges may cross. */
        bool nests = !range->end_thread &&
                     (!open.count || range->end_ns <= open.items[open.count - 1]->end_ns);
        vrs_database_check_memory(&profile->database, !nests || vrs_array_push(&open, range));

        vrs_range_event id = {nests ? 0 : range->row + 1};
        vrs_event begin = {VRS_EVENT_RANGE_BEGIN, range->start_ns, range->thread, range->name,
                           .range = id};
        vrs_event end = {VRS_EVENT_RANGE_END, range->end_ns, range->end_thread ?: range->thread,
                         .range = id};
        vrs_profile_add_event(profile, range->process, &begin);
        if (range->end_ns != UINT64_MAX)
            vrs_profile_add_event(profile, range->process, &end);
    }
}
