#include "import/run.h"

#include "base/error.h"
#include "base/units.h"

#include <ctype.h>

struct vrs_builder *vrs_import_another_process(struct vrs_import *import, int64_t pid)
{
    pid = pid < 0 ? -1 : pid;
    import->has_too_many |= import->processes.count == VRS_MAX_IMPORTED_PROCESSES;
    struct vrs_builder *builder = import->has_too_many ? NULL : vrs_builder_create(import->path);
    if (!builder || !vrs_array_push(&import->processes, builder)) {
        vrs_builder_destroy(builder);
        return NULL;
    }
    builder->trace->process.pid = pid;
    return vrs_map_put(&import->by_pid, (uint64_t)pid, 0, (uintptr_t)builder) ? builder : NULL;
}

struct vrs_builder *vrs_import_process(struct vrs_import *import, int64_t pid)
{
    return vrs_map_get_pointer(&import->by_pid, (uint64_t)(pid < 0 ? -1 : pid), 0)
               ?: vrs_import_another_process(import, pid);
}

static void import_deinit(struct vrs_import *import)
{
    vrs_array_each(builder, &import->processes)
        vrs_builder_destroy(*builder);
    vrs_array_deinit(&import->processes);
    vrs_map_deinit(&import->by_pid);
}

void vrs_trace_list_deinit(vrs_trace_list *list)
{
    vrs_array_each(trace, list)
        vrs_trace_close(*trace);
    vrs_array_deinit(list);
}

/* The last "rank3", "rank_3" or "Rank-03" in a file's name or its folder's; -1 if there is none. */
static int64_t rank_in_name(const char *path)
{
    const char *start = vrs_file_name(path);
    for (start -= start > path; start > path && start[-1] != '/';)
        start--;
    int64_t rank = -1;
    for (const char *at = start; (at = strcasestr(at, "rank")); at++) {
        const char *digits = at + strlen("rank");
        digits += *digits && strchr("_-=. ", *digits);
        size_t count = strspn(digits, "0123456789");
        bool begins_word = at == start || !isalpha((unsigned char)at[-1]) || *at == 'R';
        if (begins_word && count && count <= 7)
            rank = strtol(digits, NULL, 10);
    }
    return rank;
}

static void describe(const struct vrs_import *import, const struct vrs_infile *files, size_t count,
                     vrs_trace *trace)
{
    vrs_process_info *process = &trace->process;
    process->format = import->format;
    if (process->rank < 0 && import->processes.count == 1)
        process->rank = rank_in_name(import->path);
    for (size_t i = 0; i < count; i++) {
        if (!files[i].is_cut_short || !process->is_intact)
            continue;
        process->is_intact = false;
        vrs_trace_warn(trace, "%s is cut short, so the figures end where it does.", files[i].path);
    }
}

vrs_status vrs_import_run(const struct vrs_importer *importer, struct vrs_infile *files,
                          size_t count, vrs_trace_list *out)
{
    VRS_SCOPED(import_deinit) struct vrs_import import = {importer->name, files->path};
    vrs_status status = importer->read(&import, files, count);
    if (import.has_too_many)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s has more than %s processes, so it is not a real trace", import.path,
                        COUNT(VRS_MAX_IMPORTED_PROCESSES));
    if (status == VRS_OK && !import.processes.count && !vrs_import_process(&import, -1))
        status = vrs_out_of_memory();
    if (status == VRS_OK && !vrs_array_extend(out, import.processes.count))
        status = vrs_out_of_memory();
    for (size_t i = 0; status == VRS_OK && i < import.processes.count; i++) {
        describe(&import, files, count, import.processes.items[i]->trace);
        status = vrs_builder_finish(import.processes.items[i], &out->items[i]);
    }
    if (status != VRS_OK)
        vrs_trace_list_deinit(out);
    return status;
}
