/* The CSV files of rocprofv3, and the kernel tables of rocprof and rocprofv2. */
#include "base/error.h"
#include "import/importer.h"
#include "import/rocprof_events.h"
#include "input/number.h"

/* Files that lie further apart than this are of different runs, whatever their names say. */
#define RUN_GAP_NS (24 * 3600 * UINT64_C(1000000000))

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    return vrs_rocprof_content(file) ? VRS_SURELY : VRS_UNLIKE;
}

/* Where the name says what the file holds, or NULL. */
static const char *find_topic(const char *path)
{
    static const char *const topics[] = {
        "agent_info",
        "kernel_",
        "memory_copy_",
        "memory_allocation_",
        "scratch_memory_",
        "hip_api_",
        "hsa_api_",
        "marker_api_",
        "rccl_api_",
        "rocdecode_api_",
        "rocjpeg_api_",
        "domain_",
        "hip_",
        "hsa_",
        "marker_",
        "counter_collection",
    };
    const char *last = NULL;
    for (size_t i = 0; i < VRS_COUNT(topics); i++)
        for (const char *at = vrs_file_name(path); (at = strcasestr(at, topics[i])); at++) {
            const char *rest = at + strlen(topics[i]);
            bool is_whole = rest[-1] != '_' || strncasecmp(rest, "trace", 5) == 0 ||
                            strncasecmp(rest, "stats", 5) == 0;
            if (is_whole && (!last || at > last))
                last = at;
        }
    return last;
}

/* rocprof writes results.stats.csv beside results.csv. */
static size_t run_prefix(const char *path)
{
    const char *name = vrs_file_name(path), *end = find_topic(path);
    const char *stats = strstr(name, "stats.csv");
    end = end ?: stats ? memrchr(name, '.', (size_t)(stats - name)) : strstr(name, ".csv");
    return end ? (size_t)(end - path) : strlen(path);
}

/* Unless told otherwise, rocprofv3 names its files after the process. */
static int64_t pid_in_name(const char *path)
{
    const char *text = vrs_file_name(path);
    uint64_t pid;
    return vrs_take_digits(&text, &pid) && *text == '_' && text + 1 == find_topic(path) &&
                   pid <= INT32_MAX
               ? (int64_t)pid
               : -1;
}

static vrs_status refuse(const struct vrs_infile *file, enum vrs_rocprof_content content)
{
    static const char *const complaints[] = {
        [VRS_ROCPROF_NOTHING] = "has no table of rocprof's",
        [VRS_ROCPROF_STATISTICS] = "holds rocprof's statistics, not a trace",
        [VRS_ROCPROF_COUNTERS] = "holds rocprof's hardware counters, not a trace",
        [VRS_ROCPROF_UNTIMED] =
            "lists kernels without times, as rocprof does without --timestamp on",
        [VRS_ROCPROF_AGENTS] = "only lists the machine's CPUs and GPUs",
    };
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s %s. Give the run's *_trace.csv files, or record them with `rocprofv3 "
                    "--runtime-trace --output-format csv -- PROGRAM`",
                    file->path, complaints[content]);
}

static void describe(struct vrs_builder *builder, const struct vrs_rocprof_rows *all,
                     const struct vrs_rocprof_file *files, size_t count)
{
    struct vrs_rocprof_file sum = {0};
    for (const struct vrs_rocprof_file *file = files; file < files + count; file++) {
        sum.has_kernels |= file->has_kernels;
        sum.has_copies |= file->has_copies;
        sum.has_blocks |= file->has_blocks;
        sum.has_sizeless_scratch |= file->has_sizeless_scratch;
        vrs_warn_of_damage(builder, file->path, file->damage);
        if (file->original)
            vrs_trace_warn(builder->trace, "%s repeats %s, and is left out.",
                           vrs_file_name(file->path), vrs_file_name(file->original));
    }
    vrs_warn_of_damage(builder, all->agents_path, all->agents_damage);
    builder->clock = VRS_CLOCK_BOOT;
    vrs_trace *trace = builder->trace;
    if (count < all->files.count)
        trace->path = vrs_arena_string(&trace->arena, files->path) ?: trace->path;
    trace->process.flags |= (sum.has_kernels ? 0 : VRS_PROCESS_NO_KERNELS) |
                            (sum.has_copies ? 0 : VRS_PROCESS_NO_COPIES);
    if (!sum.has_blocks)
        vrs_trace_warn(trace,
                       "Allocations are in a run's memory_allocation_trace.csv, which is not "
                       "here. `rocprofv3 --memory-allocation-trace` records it.");
    if (sum.has_sizeless_scratch)
        vrs_trace_warn(trace,
                       "Scratch memory is left out: this version of rocprofv3 gives no sizes.");
    if (count < all->files.count)
        vrs_trace_warn(trace,
                       "%s is over a day away from other files of its prefix, so it counts as "
                       "a run of its own.",
                       vrs_file_name(files->path));
}

static int by_pid(const void *a, const void *b)
{
    return vrs_order((uint64_t)(*(const struct vrs_rocprof_row *const *)a)->pid,
                     (uint64_t)(*(const struct vrs_rocprof_row *const *)b)->pid);
}

static vrs_status build_run(struct vrs_import *import, const struct vrs_rocprof_rows *all,
                            const struct vrs_rocprof_file *files, size_t count)
{
    VRS_AUTO_ARRAY(const struct vrs_rocprof_row *) rows = {0};
    int32_t pid = -1;
    for (const struct vrs_rocprof_file *file = files; file < files + count; file++)
        for (size_t i = file->first_row; i < file->first_row + file->row_count; i++) {
            pid = pid < 0 ? all->rows.items[i].pid : pid;
            if (!vrs_array_push(&rows, &all->rows.items[i]))
                return vrs_out_of_memory();
        }
    pid = pid < 0 ? (int32_t)pid_in_name(files->path) : pid;
    vrs_array_each(row, &rows)
        if ((*row)->pid < 0)
            all->rows.items[*row - all->rows.items].pid = pid;
    vrs_array_sort(&rows, by_pid);

    vrs_status status;
    size_t first = 0;
    do {
        size_t end = first;
        pid = rows.count ? rows.items[first]->pid : pid;
        while (end < rows.count && rows.items[end]->pid == pid)
            end++;
        struct vrs_builder *builder = vrs_import_another_process(import, pid);
        if (!builder)
            return vrs_out_of_memory();
        describe(builder, all, files, count);
        status =
            rows.count ? vrs_rocprof_build(builder, all, rows.items + first, end - first) : VRS_OK;
        first = end;
    } while (!status && first < rows.count);
    return status;
}

/* Files with no rows come last. */
static int by_start(const void *a, const void *b)
{
    const struct vrs_rocprof_file *left = a, *right = b;
    return vrs_order(!left->row_count, !right->row_count) ?: vrs_order(left->start_ns, right->start_ns)
               ?: strcmp(left->path, right->path);
}

/* A folder may hold a file twice, as when it was unpacked beside its archive. */
static void drop_duplicates(struct vrs_rocprof_rows *all)
{
    const struct vrs_rocprof_file *kept = NULL;
    vrs_array_each(file, &all->files)
        if (kept && file->row_count && file->row_count == kept->row_count &&
            file->start_ns == kept->start_ns && file->end_ns == kept->end_ns &&
            all->rows.items[file->first_row].kind == all->rows.items[kept->first_row].kind) {
            file->row_count = 0;
            file->original = kept->path;
        } else {
            kept = file;
        }
}

static vrs_status build_runs(struct vrs_import *import, struct vrs_rocprof_rows *all)
{
    vrs_array_sort(&all->files, by_start);
    drop_duplicates(all);
    const struct vrs_rocprof_file *files = all->files.items;
    vrs_status status = VRS_OK;
    for (size_t first = 0, end = 0; !status && first < all->files.count; first = end) {
        uint64_t end_ns = files[first].start_ns;
        for (; end < all->files.count && vrs_excess(files[end].start_ns, end_ns) <= RUN_GAP_NS;
             end++)
            end_ns = vrs_max(end_ns, files[end].end_ns);
        status = build_run(import, all, files + first, end - first);
    }
    return status;
}

static vrs_status read_files(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    VRS_SCOPED(vrs_rocprof_rows_deinit) struct vrs_rocprof_rows all = {0};
    enum vrs_rocprof_content first = vrs_rocprof_content(files);
    for (size_t i = 0; i < count; i++) {
        vrs_status status = vrs_rocprof_content(&files[i]) >= VRS_ROCPROF_AGENTS
                                ? vrs_rocprof_read(&all, &files[i])
                                : VRS_OK;
        if (status)
            return status;
    }
    if (all.is_before_v3)
        import->format = "rocprof";
    return all.files.count ? build_runs(import, &all) : refuse(files, first);
}

const struct vrs_importer vrs_rocprofv3_importer = {"rocprofv3", recognise, run_prefix, read_files};
