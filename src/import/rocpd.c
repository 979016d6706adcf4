/* rocpd databases: their runs, device work and memory events. */
#include "import/rocpd.h"

#include "base/error.h"
#include "import/formats.h"
#include "import/rocm.h"

enum {
    MAX_SUFFIX_BYTES = 64
};

/* ---- Device work ---------------------------------------------------------------------------- */

static void add_work(struct vrs_rocpd *run, const struct vrs_rocpd_row *row, int64_t agent,
                     const char *name, vrs_activity_event work)
{
    struct vrs_profiled *process = vrs_rocpd_process(run, row->process);
    if (!process)
        return;
    work.device = vrs_rocpd_device(run, process, agent);
    work.name = vrs_profile_name(run->profile, process, name);
    work.call = (uint64_t)vrs_rocpd_event(run, row->event)->call;
    if (row->start_ns > 0 && row->end_ns > 0) {
        work.start_ns = (uint64_t)row->start_ns;
        work.end_ns = (uint64_t)row->end_ns;
    }
    vrs_profile_add_work(run->profile, process, work);
}

static void read_kernels(struct vrs_rocpd *run)
{
    struct vrs_rocpd_row row;
    int64_t agent, kernel, stream;
    vrs_each_row(&run->profile->database, vrs_rocpd_table(run, "kernel_dispatch"),
                 VRS_ROCPD_COLUMNS(row), VRS_NUMBER("agent_id", agent, -1),
                 VRS_NUMBER("kernel_id", kernel, -1), VRS_NUMBER("stream_id", stream, 0))
        add_work(run, &row, agent, vrs_map_get_pointer(&run->kernels, (uint64_t)kernel, 0),
                 (vrs_activity_event){VRS_ACTIVITY_KERNEL, .stream = (uint64_t)stream});
}

static void read_copies(struct vrs_rocpd *run)
{
    struct vrs_profile *profile = run->profile;
    struct vrs_rocpd_row row;
    int64_t name_id, from, to, source, destination, bytes, stream;
    vrs_each_row(&profile->database, vrs_rocpd_table(run, "memory_copy"), VRS_ROCPD_COLUMNS(row),
                 VRS_NUMBER("name_id", name_id, -1), VRS_NUMBER("src_agent_id", from, -1),
                 VRS_NUMBER("dst_agent_id", to, -1), VRS_NUMBER("src_address", source, 0),
                 VRS_NUMBER("dst_address", destination, 0), VRS_NUMBER("size", bytes, 0),
                 VRS_NUMBER("stream_id", stream, 0)) {
        const char *name = vrs_profile_string(profile, name_id);
        vrs_direction direction =
            vrs_rocm_direction(vrs_profile_measure(profile, name) ? name : "");
        if (direction == VRS_DIRECTION_WITHIN_DEVICE && from != to)
            direction = VRS_DIRECTION_BETWEEN_DEVICES;
        bool is_from_host = direction == VRS_DIRECTION_HOST_TO_DEVICE ||
                            vrs_rocpd_agent(run, from)->kind == VRS_ROCPD_CPU;
        int64_t agent = is_from_host ? to : from;
        if (vrs_rocpd_agent(run, agent)->kind == VRS_ROCPD_CPU)
            continue; /* no GPU had a part in it */
        add_work(run, &row, agent, NULL,
                 (vrs_activity_event){VRS_ACTIVITY_COPY, .stream = (uint64_t)stream,
                                      .bytes = bytes < 0 ? 0 : (uint64_t)bytes,
                                      .direction = direction, .source = (uint64_t)source,
                                      .destination = (uint64_t)destination});
    }
}

/* ---- Memory --------------------------------------------------------------------------------- */

enum level {
    REAL,
    VIRTUAL, /* named by a handle */
    SCRATCH, /* a queue's, and named by that */
};

struct memory_row {
    struct vrs_profiled *process;
    uint64_t time_ns, thread;
    int64_t agent, block, bytes, stream;
    enum level level;
    bool is_free;
    size_t number;
};

static int by_time(const void *a, const void *b)
{
    const struct memory_row *left = a, *right = b;
    return vrs_order(left->time_ns, right->time_ns) ?: vrs_order(left->number, right->number);
}

static vrs_id heap_of(struct vrs_rocpd *run, const struct memory_row *row)
{
    static const char *const names[] = {"HSA", "HSA virtual memory", "scratch"};
    vrs_heap_info heap = {
        sizeof heap,      names[row->level],
        VRS_ROCM_RUNTIME, VRS_SPACE_PINNED,
        .ordinal = -1,    .flags = VRS_HEAP_DRIVER | (row->level == REAL ? 0 : VRS_HEAP_HANDLES)};
    if (vrs_rocpd_agent(run, row->agent)->kind != VRS_ROCPD_CPU) {
        heap.space = VRS_SPACE_DEVICE;
        heap.device = vrs_rocpd_device(run, row->process, row->agent);
    }
    return vrs_build_heap(row->process->builder, &heap);
}

/* A free names no agent, so `live` knows each block's heap. */
static void add_block(struct vrs_rocpd *run, struct vrs_map *live, const struct memory_row *row)
{
    struct vrs_profile *profile = run->profile;
    uint64_t owner = (uintptr_t)row->process + row->level, block = (uint64_t)row->block;
    uint64_t stream = (uint64_t)row->stream;
    vrs_id heap = row->is_free || row->level == SCRATCH ? vrs_map_take(live, owner, block) : 0;
    if (heap)
        vrs_profile_add_event(
            profile, row->process,
            &(vrs_event){VRS_EVENT_FREE, row->time_ns, row->thread, .free = {heap, block, stream}});
    row->process->unknown_frees += row->is_free && row->level != SCRATCH && block && !heap;
    if (row->is_free || row->bytes <= 0)
        return;
    heap = heap_of(run, row);
    if (!block) { /* it gave no address */
        vrs_profile_add_event(profile, row->process,
                              &(vrs_event){VRS_EVENT_FAILURE, row->time_ns, row->thread,
                                           .failure = {heap, (uint64_t)row->bytes}});
        return;
    }
    vrs_database_check_memory(&profile->database, heap && vrs_map_put(live, owner, block, heap));
    vrs_profile_add_event(
        profile, row->process,
        &(vrs_event){VRS_EVENT_ALLOC, row->time_ns, row->thread,
                     .alloc = {heap, block, (uint64_t)row->bytes, .stream = stream,
                               .flags = row->level == SCRATCH ? VRS_BLOCK_STATIC : 0}});
}

static void read_memory(struct vrs_rocpd *run)
{
    struct vrs_database *database = &run->profile->database;
    VRS_AUTO_ARRAY(struct memory_row) rows = {0};
    struct vrs_rocpd_row record;
    struct memory_row row = {0};
    int64_t queue;
    const char *type, *level;
    vrs_each_row(database, vrs_rocpd_table(run, "memory_allocate"), VRS_ROCPD_COLUMNS(record),
                 VRS_NUMBER("agent_id", row.agent, -1), VRS_NUMBER("address", row.block, -1),
                 VRS_NUMBER("size", row.bytes, 0), VRS_NUMBER("stream_id", row.stream, 0),
                 VRS_NUMBER("queue_id", queue, 0), VRS_TEXT("type", type),
                 VRS_TEXT("level", level)) {
        if (!(row.process = vrs_rocpd_process(run, record.process)))
            break;
        row.level = vrs_same_text(level, "SCRATCH")   ? SCRATCH
                    : vrs_same_text(level, "VIRTUAL") ? VIRTUAL
                                                      : REAL;
        row.is_free = vrs_same_text(type, "FREE") || vrs_same_text(type, "RECLAIM");
        if (row.level == SCRATCH)
            row.block = (int64_t)((uint64_t)queue + 1); /* queue 0 is one too */
        else if (row.block == -1)
            continue;
        /* A block is live from the end of one call to the start of the other. */
        row.time_ns = vrs_rocpd_time(row.is_free ? record.start_ns : record.end_ns);
        row.thread = vrs_rocpd_thread(run, record.thread);
        row.number = rows.count;
        row.process->has_memory |= row.level != SCRATCH && !row.is_free && row.bytes > 0;
        vrs_database_check_memory(database, vrs_array_push(&rows, row));
    }

    VRS_SCOPED(vrs_map_deinit) struct vrs_map live = {0};
    vrs_array_sort(&rows, by_time);
    /* Scratch memory alone would pass for all that the process used. */
    vrs_array_each(entry, &rows)
        if (entry->process->has_memory)
            add_block(run, &live, entry);
}

/* ---- Runs ----------------------------------------------------------------------------------- */

static void describe_source(struct vrs_profiled *process)
{
    vrs_trace *trace = process->builder->trace;
    /* The file does not say what was traced. */
    trace->process.flags |= (process->has_kernels ? 0 : VRS_PROCESS_NO_KERNELS) |
                            (process->has_copies ? 0 : VRS_PROCESS_NO_COPIES);
    vrs_rocm_warn_of_frees(process->builder, process->unknown_frees);
    if (!process->has_memory)
        vrs_trace_warn(trace,
                       "The file has no allocations of this process, and its hipMalloc calls "
                       "do not show what they returned. To record memory, add "
                       "--memory-allocation-trace to rocprofv3.");
}

static void run_deinit(struct vrs_rocpd *run)
{
    vrs_map_deinit(&run->processes);
    vrs_map_deinit(&run->threads);
    vrs_map_deinit(&run->agents);
    vrs_map_deinit(&run->events);
    vrs_map_deinit(&run->kernels);
    vrs_map_deinit(&run->devices);
}

static void read_run(struct vrs_profile *profile, const char *suffix)
{
    VRS_SCOPED(run_deinit)
    struct vrs_rocpd run = {profile, suffix, .first_call = profile->calls.count};
    vrs_rocpd_read_info(&run);
    vrs_rocpd_read_regions(&run);
    read_kernels(&run);
    read_copies(&run);
    read_memory(&run);
    vrs_rocpd_add_calls(&run);
}

/* What follows the name of a table of records; NULL for any other table. */
static const char *suffix_of(const char *table)
{
    static const char *const names[] = {"rocpd_region", "rocpd_kernel_dispatch",
                                        "rocpd_memory_copy", "rocpd_memory_allocate"};
    for (size_t i = 0; i < VRS_COUNT(names); i++)
        if (vrs_starts_with(table, names[i]) &&
            strlen(table) <= strlen(names[i]) + MAX_SUFFIX_BYTES)
            return table + strlen(names[i]);
    return NULL;
}

static enum vrs_likeness judge(struct vrs_database *database)
{
    vrs_array_each(table, &database->tables)
        if (vrs_starts_with(*table, "rocpd_") && !database->status)
            return VRS_SURELY;
    return VRS_UNLIKE;
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    return vrs_profile_recognise(file, judge);
}

static vrs_status read_file(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    (void)count;
    VRS_SCOPED(vrs_profile_deinit) struct vrs_profile profile;
    struct vrs_database *database = &profile.database;
    vrs_status status = vrs_profile_init(&profile, import, VRS_ROCM_RUNTIME, files);
    if (status != VRS_OK)
        return status;
    if (vrs_database_has(database, "rocpd_op") && vrs_database_has(database, "rocpd_api"))
        return vrs_fail(
            VRS_ERROR_UNSUPPORTED,
            "%s is an .rpd file from rocmProfileData, whose older tables vramscope does "
            "not read. Record with `rocprofv3 --runtime-trace`",
            files->path);

    VRS_SCOPED(vrs_map_deinit) struct vrs_map done = {0};
    vrs_array_each(table, &database->tables) {
        const char *suffix = suffix_of(*table);
        struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, suffix);
        if (suffix && !vrs_map_get(&done, key.low, key.high) &&
            vrs_database_check_memory(database, vrs_map_put(&done, key.low, key.high, true)))
            read_run(&profile, suffix);
    }
    if (!done.count) /* for the error, if views stand in for the tables */
        read_run(&profile, "");
    vrs_profile_add_ranges(&profile);
    vrs_array_each(process, &profile.processes)
        describe_source(*process);
    return vrs_profile_finish(&profile, "Record with `rocprofv3 --runtime-trace`");
}

const struct vrs_importer vrs_rocpd_importer = {"rocpd", recognise, NULL, read_file};
