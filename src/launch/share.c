#include "launch/share.h"

#include "base/error.h"
#include "base/launcher.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/format.h"

#include <inttypes.h>
#include <sys/random.h>

/* It is never in a host's name as the recorder spells it, so it also tells that there is a label.
 */
#define LABEL_END "@"

/* A task is not always a rank: srun may start one torchrun on each node. */
const char *vrs_share_label(bool is_shared, struct vrs_arena *arena)
{
    if (is_shared) {
        uint64_t number;
        if (getentropy(&number, sizeof number) != 0)
            number = vrs_clock_ns(CLOCK_REALTIME);
        return vrs_arena_format(arena, "run%016" PRIx64 LABEL_END, number);
    }
    struct vrs_launcher_rank rank = vrs_launcher_rank();
    if (rank.number < 0)
        return "";
    if (rank.attempt)
        return vrs_arena_format(arena, "task%" PRId64 ".%" PRIu64 LABEL_END, rank.number,
                                rank.attempt);
    return vrs_arena_format(arena, "task%" PRId64 LABEL_END, rank.number);
}

bool vrs_share_is_taken(const char *folder, const char *label)
{
    if (!*label) {
        VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
        return vrs_inputs_add(&traces, folder) == VRS_OK && traces.files.count;
    }
    VRS_SCOPED(vrs_closedir_at) DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (vrs_ends_with(name, VRS_FILE_SUFFIX) &&
            (vrs_starts_with(name, label) || !strstr(name, LABEL_END)))
            return true;
    }
    return false;
}

vrs_status vrs_share_traces(const char *folder, const char *label, struct vrs_inputs *traces)
{
    if (!*label)
        return vrs_inputs_add(traces, folder);
    VRS_SCOPED(vrs_closedir_at) DIR *entries = opendir(folder);
    vrs_status status = entries ? VRS_OK : vrs_io_error("read", folder);
    for (const struct dirent *entry; status == VRS_OK && (entry = readdir(entries));) {
        if (!vrs_starts_with(entry->d_name, label) ||
            !vrs_ends_with(entry->d_name, VRS_FILE_SUFFIX))
            continue;
        const char *path = vrs_arena_format(&traces->arena, "%s/%s", folder, entry->d_name);
        status = path ? vrs_inputs_add(traces, path) : vrs_out_of_memory();
    }
    return status;
}
