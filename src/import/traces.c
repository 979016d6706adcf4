#include "import/traces.h"

#include "base/error.h"
#include "base/scope.h"
#include "import/finder.h"
#include "import/run.h"
#include "trace/reader.h"

#include <inttypes.h>
#include <sys/stat.h>

struct vrs_traces {
    struct vrs_finder finder;
    size_t next_file, runs_begun;
    vrs_trace_list ready; /* of the latest run; NULL for those that were handed over */
    size_t next_ready;
    bool has_read_any, has_given_any;
    struct vrs_selection selection;
    struct vrs_progress progress;
};

bool vrs_selects(struct vrs_selection selection, const vrs_process_info *process)
{
    return (selection.rank < 0 || selection.rank == process->rank) &&
           (selection.pid < 0 || selection.pid == process->pid);
}

vrs_status vrs_nothing_selected(struct vrs_selection selection)
{
    char rank[32] = "", pid[32] = "";
    if (selection.rank >= 0)
        snprintf(rank, sizeof rank, " rank %" PRId64, selection.rank);
    if (selection.pid >= 0)
        snprintf(pid, sizeof pid, " pid %" PRId64, selection.pid);
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "no process has%s%s%s. A plain `vramscope report` lists the processes", rank,
                    *rank && *pid ? " and" : "", pid);
}

vrs_status vrs_traces_open(const char *const *paths, size_t count, vrs_traces **out)
{
    return vrs_traces_open_selected(paths, count, VRS_ALL_PROCESSES, out);
}

vrs_status vrs_traces_open_selected(const char *const *paths, size_t count,
                                    struct vrs_selection selection, vrs_traces **out)
{
    if (!paths || !count || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_traces_open needs a path and `out`");
    *out = calloc(1, sizeof **out);
    if (!*out)
        return vrs_out_of_memory();
    (*out)->selection = selection;
    (*out)->progress.next_draw_ns = UINT64_MAX;
    vrs_status status = vrs_finder_find(&(*out)->finder, paths, count);
    if (status != VRS_OK)
        vrs_traces_close(vrs_take(*out));
    return status;
}

void vrs_traces_close(vrs_traces *traces)
{
    if (!traces)
        return;
    vrs_trace_list_deinit(&traces->ready);
    vrs_finder_deinit(&traces->finder);
    free(traces);
}

const char *vrs_traces_warning(const vrs_traces *traces, size_t index)
{
    return index < traces->finder.warnings.count ? traces->finder.warnings.items[index] : NULL;
}

struct vrs_progress *vrs_traces_show_progress(vrs_traces *traces, const char *verb)
{
    traces->progress = vrs_progress_begin(verb, traces->finder.run_count);
    return &traces->progress;
}

bool vrs_traces_include(const vrs_traces *traces, const char *path)
{
    struct stat wanted, other;
    if (stat(path, &wanted) != 0)
        return false;
    vrs_array_each(file, &traces->finder.files)
        if (stat(file->path, &other) == 0 && other.st_dev == wanted.st_dev &&
            other.st_ino == wanted.st_ino)
            return true;
    return false;
}

size_t vrs_traces_independent_count(const vrs_traces *traces)
{
    vrs_array_each(file, &traces->finder.files)
        if (file->importer)
            return 1;
    return traces->finder.files.count;
}

void vrs_traces_tolerate(vrs_traces *traces)
{
    traces->has_read_any = true;
    vrs_array_each(file, &traces->finder.files)
        file->was_named = false;
}

static vrs_status read_our_own(struct vrs_infile *file, vrs_trace_list *out)
{
    const char *content = file->path;
    vrs_status status =
        vrs_infile_offset(file, file->end) ? vrs_infile_seekable_path(file, &content) : VRS_OK;
    if (status == VRS_OK && !vrs_array_extend(out, 1))
        status = vrs_out_of_memory();
    return status == VRS_OK ? vrs_reader_open(file->path, content, out->items) : status;
}

static vrs_status read_run(vrs_traces *traces, struct vrs_found *found, size_t count)
{
    VRS_AUTO_FREE struct vrs_infile *files = calloc(count, sizeof *files);
    if (!files)
        return vrs_out_of_memory();
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < count; i++) {
        files[i] = found[i].open_file;
        found[i].open_file = (struct vrs_infile){0};
        if (!files[i].path)
            status = vrs_infile_init(&files[i], found[i].path);
        files[i].progress = &traces->progress;
    }
    if (status == VRS_OK)
        status = found->importer ? vrs_import_run(found->importer, files, count, &traces->ready)
                                 : read_our_own(files, &traces->ready);
    for (size_t i = 0; i < count; i++)
        vrs_infile_deinit(&files[i]);
    return status;
}

static vrs_status read_next_run(vrs_traces *traces)
{
    struct vrs_found *found = traces->finder.files.items + traces->next_file;
    size_t count = 0, left = traces->finder.files.count - traces->next_file;
    bool was_named = false;
    for (; count < left && found[count].run == found->run; count++)
        was_named |= found[count].was_named;
    traces->next_file += count;
    traces->progress.file = traces->runs_begun++;
    vrs_progress_update(&traces->progress, 0);

    vrs_trace_list_deinit(&traces->ready);
    traces->next_ready = 0;
    vrs_status status = read_run(traces, found, count);
    if (status == VRS_OK)
        return VRS_OK;
    vrs_trace_list_deinit(&traces->ready);
    if (status == VRS_ERROR_OUT_OF_MEMORY)
        return vrs_fail(status, "out of memory while reading %s", found->path);
    /* One ruined file in a job's folder must not hide the other ranks. */
    bool was_last_hope = count == left && !traces->has_read_any;
    return was_named || was_last_hope ? status : vrs_finder_leave_out(&traces->finder);
}

static vrs_status take_next(vrs_traces *traces, vrs_trace **out)
{
    *out = NULL;
    while (traces->next_ready == traces->ready.count) {
        if (traces->next_file == traces->finder.files.count)
            return VRS_OK;
        vrs_status status = read_next_run(traces);
        if (status != VRS_OK)
            return status;
    }
    *out = vrs_take(traces->ready.items[traces->next_ready]);
    traces->next_ready++;
    traces->has_read_any = true;
    return VRS_OK;
}

vrs_status vrs_traces_next(vrs_traces *traces, vrs_trace **out)
{
    vrs_status status = take_next(traces, out);
    for (; *out && !vrs_selects(traces->selection, &(*out)->process);
         status = take_next(traces, out))
        vrs_trace_close(*out);
    traces->has_given_any |= *out != NULL;
    if (status == VRS_OK && !traces->has_given_any && !vrs_selects_all(traces->selection))
        return vrs_nothing_selected(traces->selection);
    return status;
}

vrs_status vrs_trace_open(const char *path, vrs_trace **out)
{
    if (!path || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_trace_open needs a path and `out`");
    *out = NULL;
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(&path, 1, &traces);
    if (status == VRS_OK)
        status = vrs_traces_next(traces, out);
    if (*out && (traces->ready.count > 1 || traces->next_file < traces->finder.files.count))
        vrs_trace_warn(*out, "%s holds several processes, and this is the first.", path);
    return status;
}
