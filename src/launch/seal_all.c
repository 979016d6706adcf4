#include "launch/seal_all.h"

#include "base/text.h"
#include "trace/seal.h"

struct vrs_seal_counts vrs_seal_all(const struct vrs_inputs *traces, bool job_has_ended,
                                    bool is_quiet)
{
    struct vrs_seal_counts counts = {0};
    struct vrs_progress progress = vrs_progress_begin("sealing", traces->files.count);
    for (; progress.file < progress.file_count; progress.file++) {
        bool was_sealed;
        vrs_status status =
            vrs_seal(traces->files.items[progress.file],
                     &(struct vrs_seal_options){job_has_ended, &progress}, &was_sealed);
        if (status == VRS_OK) {
            ++*(was_sealed ? &counts.already_sealed : &counts.sealed);
            continue;
        }
        ++*(status == VRS_ERROR_BUSY ? &counts.busy : &counts.failed);
        vrs_progress_clear(&progress);
        if (status != VRS_ERROR_BUSY || !is_quiet)
            vrs_say("not sealed: %s", vrs_last_error());
    }
    vrs_progress_clear(&progress);
    return counts;
}
