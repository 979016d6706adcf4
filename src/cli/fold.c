#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/commands.h"
#include "launch/suggest.h"
#include "ring/keeper.h"

#include <signal.h>
#include <unistd.h>

enum {
    OPTION_UNTIL_ENDED = 256
};

static const struct argp_option options[] = {
    {"until-ended", OPTION_UNTIL_ENDED, NULL, 0,
     "Stop once DIR holds traces, and none of this machine's is being written", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    bool ends_with_job;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    (void)text;
    if (key == ARGP_KEY_END && arguments->paths.count > 1)
        argp_error(state, "name only one folder");
    if (key != OPTION_UNTIL_ENDED)
        return vrs_parse_operands(key, state, "name the folder that the job records into",
                                  &arguments->paths);
    arguments->ends_with_job = true;
    return 0;
}

static vrs_status fold(const char *directory, bool ends_with_job)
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

int vrs_command_fold(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "DIR",
        .doc = "Folds the old events of a job that records into rings, so that they never fill up."
               "\v`vramscope run --ring` does this itself. For a job that was set up with "
               "`vramscope env --ring`, or whose `run` was killed, start one on each host."};
    struct arguments arguments = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    vrs_status status = fold(arguments.paths.items[0], arguments.ends_with_job);
    if (status == VRS_OK)
        vrs_suggest("Next:", "seal", arguments.paths.items, 1);
    return vrs_finish(status);
}
