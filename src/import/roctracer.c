/* The text of roctracer's tool, on stdout or in the files that `rocprof --hip-trace` keeps. */
#include "base/error.h"
#include "import/importer.h"
#include "import/roctracer_process.h"
#include "import/text.h"

struct run {
    struct vrs_import *import;
    VRS_ARRAY(struct vrs_roctracer_process) processes;
    struct vrs_map places; /* pid -> 1 + its place in `processes` */
    size_t latest;
    uint64_t cpu_agents;
    bool is_past_cpus;
};

static void run_deinit(struct run *run)
{
    vrs_array_each(process, &run->processes)
        vrs_roctracer_process_deinit(process);
    vrs_array_deinit(&run->processes);
    vrs_map_deinit(&run->places);
}

/* A line with no pid is of the process before it, or else of the first that is named. */
static struct vrs_roctracer_process *process_of(struct run *run, int64_t pid)
{
    uint64_t place =
        pid < 0 && run->processes.count ? run->latest : vrs_map_get(&run->places, (uint64_t)pid, 0);
    if (!place) {
        if (run->processes.count && run->processes.items->builder->trace->process.pid < 0) {
            run->processes.items->builder->trace->process.pid = pid;
        } else {
            struct vrs_roctracer_process process = {vrs_import_process(run->import, pid)};
            if (!process.builder || !vrs_array_push(&run->processes, process))
                return NULL;
        }
        if (!vrs_map_put(&run->places, (uint64_t)pid, 0, place = run->processes.count))
            return NULL;
    }
    run->latest = place;
    return &run->processes.items[place - 1];
}

/* Digits may be missing from the end of a last line, or whole parts that are optional. */
static bool looks_cut(const struct run *run, const struct vrs_roctracer_line *line, bool had_id)
{
    if (line->kind == VRS_ROCTRACER_CALL)
        return had_id && !line->id && !line->has_result;
    if (line->kind == VRS_ROCTRACER_ROCTX || !run->processes.count)
        return false;
    return line->pid < 0 ? had_id : !vrs_map_get(&run->places, (uint64_t)line->pid, 0);
}

static vrs_status read_lines(struct run *run, struct vrs_infile *file,
                             struct vrs_text_damage *damage)
{
    VRS_SCOPED(vrs_lines_deinit) struct vrs_lines lines = {file};
    bool had_id = false; /* whether lines end in an id, or an id and a pid */
    for (;;) {
        char *text;
        vrs_status status = vrs_lines_next(&lines, &text);
        if (status || !text) {
            damage->cut_line = file->is_cut_short ? lines.number + 1 : 0;
            return status;
        }
        bool is_cpu = vrs_ends_with(text, " agent cpu");
        run->is_past_cpus |= run->cpu_agents && !is_cpu;
        run->cpu_agents += is_cpu && !run->is_past_cpus;

        bool is_stump = run->processes.count && *text && !text[strspn(text, "0123456789: ")];
        struct vrs_roctracer_line line = vrs_roctracer_parse(text);
        bool is_broken = line.kind == VRS_ROCTRACER_BROKEN;
        if (lines.is_open && (file->is_cut_short || is_broken || is_stump ||
                              (line.kind && looks_cut(run, &line, had_id)))) {
            damage->cut_line = lines.number;
            return VRS_OK;
        }
        if (is_broken && !damage->stray_lines++)
            damage->first_stray_line = lines.number;
        if (is_broken || line.kind == VRS_ROCTRACER_OTHER)
            continue;
        had_id |= line.id && line.pid >= 0 && line.kind != VRS_ROCTRACER_ROCTX;
        struct vrs_roctracer_process *process = process_of(run, line.pid);
        if ((status = process ? vrs_roctracer_add(process, &line) : vrs_out_of_memory()))
            return status;
    }
}

static vrs_status read_files(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    VRS_SCOPED(run_deinit) struct run run = {import};
    VRS_AUTO_ARRAY(struct vrs_text_damage) damage = {0};
    vrs_status status = vrs_array_extend(&damage, count) ? VRS_OK : vrs_out_of_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = read_lines(&run, &files[i], &damage.items[i]);
    if (!status && !run.processes.count)
        return vrs_fail(
            VRS_ERROR_FORMAT,
            "%s has no whole record of roctracer's. If ROCP_OUTPUT_DIR was set, give that "
            "folder; else record with ROCTRACER_DOMAIN=hip",
            files->path);
    for (size_t place = 0; !status && place < run.processes.count; place++) {
        struct vrs_roctracer_process *process = &run.processes.items[place];
        for (size_t i = 0; i < count; i++)
            vrs_warn_of_damage(process->builder, files[i].path, damage.items[i]);
        status = vrs_roctracer_finish(process, run.cpu_agents);
        vrs_roctracer_process_deinit(process);
    }
    return status;
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    struct vrs_infile preview = vrs_lines_preview(file);
    VRS_SCOPED(vrs_lines_deinit) struct vrs_lines lines = {&preview};
    enum vrs_likeness likeness = VRS_UNLIKE;
    /* Not in a binary file, such as a database that holds a program's output. */
    if (memchr(file->at, '\0', vrs_min(vrs_infile_left(file), 64)))
        return VRS_UNLIKE;
    for (char *text; vrs_lines_next(&lines, &text) == VRS_OK && text;) {
        if (vrs_starts_with(text, "ROCtracer (") || vrs_starts_with(text, "ROCTracer (pid="))
            likeness = VRS_MAYBE;
        if (vrs_roctracer_parse(text).kind > VRS_ROCTRACER_BROKEN)
            return VRS_SURELY;
    }
    return likeness;
}

/* Each process's files are PID_TOPIC.txt, and the lines have the pids. */
static size_t run_prefix(const char *path)
{
    static const char *const topics[] = {"hip_api_trace", "hcc_ops_trace", "hsa_api_trace",
                                         "roctx_trace", "async_copy_trace"};
    for (size_t i = 0; i < VRS_COUNT(topics); i++) {
        const char *topic = strcasestr(vrs_file_name(path), topics[i]);
        if (topic)
            return (size_t)(topic - path);
    }
    return strlen(path);
}

const struct vrs_importer vrs_roctracer_importer = {"roctracer", recognise, run_prefix, read_files};
