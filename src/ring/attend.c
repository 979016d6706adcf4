#include "ring/attend.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/text.h"
#include "ring/keeper.h"

#include <signal.h>

vrs_status vrs_attend_rings(const char *directory, bool ends_with_job)
{
    VRS_SCOPED(vrs_closedir_at) DIR *listing = opendir(directory);
    if (!listing || access(directory, W_OK) != 0)
        return vrs_io_error("write in", directory);
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    VRS_SCOPED(vrs_keeper_destroy_at) struct vrs_keeper *keeper = NULL;
    vrs_status status = vrs_keeper_create(directory, "", &keeper);
    if (status == VRS_OK)
        vrs_say("folding this machine's rings in %s, until %s", directory,
                ends_with_job ? "they have ended" : "it is interrupted");
    while (status == VRS_OK && !(ends_with_job && vrs_keeper_is_done(keeper)))
        if (sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = 100 * VRS_NS_PER_MS}) > 0)
            break;
    return status;
}
