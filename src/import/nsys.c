/* Nsight Systems' SQLite exports: the order of reading, device work and NVTX ranges. */
#include "import/nsys.h"

#include "import/formats.h"

#include <inttypes.h>

/* Times count from the session's start, and may lie before it. An export with --ts-normalize has
 * calendar times instead, which no session is long enough to reach. */
#define LEAD_NS (INT64_C(1) << 44)
#define FIRST_CALENDAR_NS INT64_C(1000000000000000000)

enum nvtx_type {
    NVTX_PUSH_POP = 59,
    NVTX_START_END = 60,
    NVTXT_PUSH_POP = 70, /* from a text file that was merged into the report */
    NVTXT_START_END = 71,
};

uint64_t vrs_nsys_time(const struct vrs_nsys *nsys, int64_t time_ns)
{
    if (time_ns >= FIRST_CALENDAR_NS)
        time_ns -= nsys->session_unix_ns;
    return time_ns <= -LEAD_NS ? 1 : (uint64_t)time_ns + LEAD_NS;
}

/* The columns that all tables of device work have. */
struct work_row {
    int64_t start_ns, end_ns, process, device, stream, call;
};

#define WORK_COLUMNS(row)                                                                     \
    VRS_NEEDED("start", (row).start_ns), VRS_NEEDED("end", (row).end_ns),                     \
        VRS_NUMBER("globalPid", (row).process, -1), VRS_NUMBER("deviceId", (row).device, -1), \
        VRS_NUMBER("streamId", (row).stream, 0), VRS_NUMBER("correlationId", (row).call, 0)

static void add_work(struct vrs_nsys *nsys, const struct work_row *row, const char *name,
                     vrs_activity_event work)
{
    struct vrs_profiled *process = vrs_nsys_process(nsys, row->process);
    if (!process)
        return;
    work.name = vrs_profile_name(&nsys->profile, process, name);
    work.device = vrs_profile_device(&nsys->profile, process, row->device);
    work.start_ns = vrs_nsys_time(nsys, row->start_ns);
    work.end_ns = vrs_nsys_time(nsys, row->end_ns);
    work.stream = (uint64_t)row->stream;
    work.call = (uint64_t)row->call;
    vrs_profile_add_work(&nsys->profile, process, work);
}

static void read_kernels(struct vrs_nsys *nsys)
{
    struct vrs_profile *profile = &nsys->profile;
    struct work_row row;
    int64_t demangled, mangled, bare;
    vrs_each_row(&profile->database, "CUPTI_ACTIVITY_KIND_KERNEL", WORK_COLUMNS(row),
                 VRS_NUMBER("demangledName", demangled, -1), VRS_NUMBER("mangledName", mangled, -1),
                 VRS_NUMBER("shortName", bare, -1)) {
        const char *name = vrs_profile_string(profile, demangled)
                               ?: vrs_profile_string(profile, mangled)
                               ?: vrs_profile_string(profile, bare);
        add_work(nsys, &row, name, (vrs_activity_event){VRS_ACTIVITY_KERNEL});
    }
}

static void read_graphs(struct vrs_nsys *nsys)
{
    struct vrs_database *database = &nsys->profile.database;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map names = {0};
    struct work_row row;
    int64_t graph;
    vrs_each_row(database, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", WORK_COLUMNS(row),
                 VRS_NUMBER("graphId", graph, 0)) {
        struct vrs_profiled *process = vrs_nsys_process(nsys, row.process);
        const char *name = vrs_map_get_pointer(&names, (uintptr_t)process, (uint64_t)graph);
        if (process && !name) {
            name = vrs_arena_format(&database->arena, "CUDA graph %" PRId64, graph);
            vrs_database_check_memory(
                database,
                name && vrs_map_put(&names, (uintptr_t)process, (uint64_t)graph, (uintptr_t)name));
            vrs_trace_warn_aside(
                process->builder->trace,
                "Each launch of a CUDA graph counts as one kernel, gaps and copies "
                "included. To see inside, record with --cuda-graph-trace=node.");
        }
        add_work(nsys, &row, name, (vrs_activity_event){VRS_ACTIVITY_KERNEL});
    }
}

/* By ENUM_CUDA_MEMCPY_OPER. An array is on a device, and the last three are page migrations. */
static const vrs_direction directions[] = {
    [1] = VRS_DIRECTION_HOST_TO_DEVICE,   [2] = VRS_DIRECTION_DEVICE_TO_HOST,
    [3] = VRS_DIRECTION_HOST_TO_DEVICE,   [4] = VRS_DIRECTION_DEVICE_TO_HOST,
    [5] = VRS_DIRECTION_WITHIN_DEVICE,    [6] = VRS_DIRECTION_WITHIN_DEVICE,
    [7] = VRS_DIRECTION_WITHIN_DEVICE,    [8] = VRS_DIRECTION_WITHIN_DEVICE,
    [9] = VRS_DIRECTION_WITHIN_HOST,      [10] = VRS_DIRECTION_BETWEEN_DEVICES,
    [11] = VRS_DIRECTION_HOST_TO_DEVICE,  [12] = VRS_DIRECTION_DEVICE_TO_HOST,
    [13] = VRS_DIRECTION_BETWEEN_DEVICES,
};

enum {
    FIRST_MIGRATION_KIND = 11
};

/* By ENUM_CUDA_MEM_KIND. A migration moves managed pages, whatever its row calls their two homes.
 */
static vrs_endpoint endpoint_of(int64_t kind, int64_t copy_kind)
{
    static const vrs_endpoint kinds[] = {
        VRS_ENDPOINT_PAGEABLE, VRS_ENDPOINT_PINNED, VRS_ENDPOINT_DEVICE,  VRS_ENDPOINT_DEVICE,
        VRS_ENDPOINT_MANAGED,  VRS_ENDPOINT_DEVICE, VRS_ENDPOINT_MANAGED,
    };
    return copy_kind >= FIRST_MIGRATION_KIND   ? VRS_ENDPOINT_MANAGED
           : (uint64_t)kind < VRS_COUNT(kinds) ? kinds[kind]
                                               : VRS_ENDPOINT_UNKNOWN;
}

static void read_transfers(struct vrs_nsys *nsys, const char *table, vrs_activity_kind kind)
{
    struct work_row row;
    int64_t bytes, copy_kind, address, from, to;
    vrs_each_row(&nsys->profile.database, table, WORK_COLUMNS(row), VRS_NUMBER("bytes", bytes, 0),
                 VRS_NUMBER("copyKind", copy_kind, 0), VRS_NUMBER("virtualAddress", address, 0),
                 VRS_NUMBER("srcKind", from, -1), VRS_NUMBER("dstKind", to, -1)) {
        copy_kind = (uint64_t)copy_kind < VRS_COUNT(directions) ? copy_kind : 0;
        add_work(nsys, &row, copy_kind >= FIRST_MIGRATION_KIND ? "unified memory migration" : NULL,
                 (vrs_activity_event){kind, .bytes = bytes < 0 ? 0 : (uint64_t)bytes,
                                      .direction = directions[copy_kind],
                                      .source = (uint64_t)address, .destination = (uint64_t)address,
                                      .source_kind = endpoint_of(from, copy_kind),
                                      .destination_kind = endpoint_of(to, copy_kind)});
    }
}

static void read_ranges(struct vrs_nsys *nsys)
{
    struct vrs_profile *profile = &nsys->profile;
    int64_t start_ns, end_ns, type, thread, end_thread, registered;
    const char *text;
    vrs_each_row(&profile->database, "NVTX_EVENTS", VRS_NEEDED("start", start_ns),
                 VRS_NUMBER("end", end_ns, INT64_MAX), VRS_NUMBER("eventType", type, -1),
                 VRS_NUMBER("globalTid", thread, -1), VRS_NUMBER("endGlobalTid", end_thread, -1),
                 VRS_NUMBER("textId", registered, -1), VRS_TEXT("text", text)) {
        bool is_paired = type == NVTX_START_END || type == NVTXT_START_END;
        bool is_pushed = type == NVTX_PUSH_POP || type == NVTXT_PUSH_POP;
        bool is_range = is_paired || is_pushed || (type < 0 && end_ns != INT64_MAX);
        struct vrs_profiled *process = is_range ? vrs_nsys_process(nsys, thread) : NULL;
        if (!process)
            continue;
        vrs_profile_keep_range(
            profile,
            (struct vrs_profiled_range){
                .process = process,
                .name = vrs_database_keep(&profile->database, text)
                            ?: vrs_profile_string(profile, registered) ?: "(unnamed)",
                .thread = vrs_nsys_thread(thread),
                .start_ns = vrs_nsys_time(nsys, start_ns),
                .end_ns = end_ns == INT64_MAX ? UINT64_MAX : vrs_nsys_time(nsys, end_ns),
                .end_thread = is_paired ? vrs_nsys_thread(end_thread < 0 ? thread : end_thread) : 0,
            });
    }
    vrs_profile_add_ranges(profile);
}

static void read_session_start(struct vrs_nsys *nsys)
{
    int64_t unix_ns;
    vrs_each_row(&nsys->profile.database, "TARGET_INFO_SESSION_START_TIME",
                 VRS_NUMBER("utcEpochNs", unix_ns, 0))
        if (unix_ns >= FIRST_CALENDAR_NS)
            nsys->session_unix_ns = unix_ns;
}

static void describe_source(const struct vrs_nsys *nsys, struct vrs_profiled *process)
{
    struct vrs_builder *builder = process->builder;
    builder->clock = nsys->session_unix_ns ? VRS_CLOCK_CALENDAR : VRS_CLOCK_OWN;
    builder->epoch_unix_ns = vrs_excess((uint64_t)nsys->session_unix_ns, LEAD_NS);
    /* An export does not say whether --delay, --duration or a capture range cut it. */
    builder->trace->process.flags |= VRS_PROCESS_EXCERPT;
    if (!process->has_memory)
        vrs_trace_warn(builder->trace, "The export has no memory events of this process. To record "
                                       "them, add --cuda-memory-usage=true to `nsys profile`.");
}

static bool is_export(const struct vrs_database *database)
{
    static const char *const tables[] = {"StringIds", "META_DATA_EXPORT", "EXPORT_META_DATA",
                                         "CUDA_GPU_MEMORY_USAGE_EVENTS", "NVTX_EVENTS"};
    for (size_t i = 0; i < VRS_COUNT(tables); i++)
        if (vrs_database_has(database, tables[i]))
            return true;
    /* nvprof's tables have the same names. */
    for (size_t i = 0; i < database->tables.count; i++)
        if (vrs_starts_with(database->tables.items[i], "CUPTI_ACTIVITY_KIND_"))
            return !vrs_database_has(database, "StringTable");
    return false;
}

/* This importer also speaks for the databases that are damaged, or are nobody's. */
static enum vrs_likeness judge(struct vrs_database *database)
{
    return database->status || is_export(database) ? VRS_SURELY : VRS_MAYBE;
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    return vrs_profile_recognise(file, judge);
}

static void nsys_deinit(struct vrs_nsys *nsys)
{
    vrs_profile_deinit(&nsys->profile);
}

static vrs_status read_export(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    (void)count;
    VRS_SCOPED(nsys_deinit) struct vrs_nsys nsys = {0};
    struct vrs_profile *profile = &nsys.profile;
    vrs_status status = vrs_profile_init(profile, import, VRS_NSYS_RUNTIME, files);
    if (status != VRS_OK || !is_export(&profile->database))
        return status ?: vrs_database_refuse(&profile->database);

    read_session_start(&nsys);
    vrs_profile_read_strings(profile, "StringIds", "value");
    vrs_nsys_read_calls(&nsys);
    read_kernels(&nsys);
    read_graphs(&nsys);
    read_transfers(&nsys, "CUPTI_ACTIVITY_KIND_MEMCPY", VRS_ACTIVITY_COPY);
    read_transfers(&nsys, "CUPTI_ACTIVITY_KIND_MEMSET", VRS_ACTIVITY_MEMSET);
    vrs_nsys_read_memory(&nsys);
    vrs_nsys_add_calls(&nsys);
    read_ranges(&nsys);
    vrs_nsys_read_target(&nsys);
    vrs_array_each(process, &profile->processes)
        describe_source(&nsys, *process);
    return vrs_profile_finish(
        profile, "Record with `nsys profile --trace=cuda,nvtx --cuda-memory-usage=true`");
}

const struct vrs_importer vrs_nsys_importer = {"nsys", recognise, NULL, read_export};
