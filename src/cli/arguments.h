/* Parses a command line by the command's tables. A usage error ends the program. */
#pragma once

#include "cli/command.h"
#include "import/traces.h"
#include "render/render.h"

/* The options that mean the same in every command that has them. */
enum {
    VRS_KEY_USAGE = 256,
    VRS_KEY_JSON,
    VRS_KEY_TOP,
    VRS_KEY_DEPTH,
    VRS_KEY_ALL_FRAMES,
    VRS_KEY_RANK,
    VRS_KEY_PID,
    VRS_KEY_DEVICE,
    VRS_KEY_SYSROOT,
    VRS_KEY_OWN, /* the first of a command's own */
};

/* A row of a table is {VRS_OPTION_RANK}. For the first three, the command adds the text. */
#define VRS_OPTION_OUTPUT(term) "output", 'o', term, 0
#define VRS_OPTION_JSON "json", VRS_KEY_JSON, NULL, 0
#define VRS_OPTION_TOP "top", VRS_KEY_TOP, "N", 0
#define VRS_OPTION_TOP_ENTRIES VRS_OPTION_TOP, "Show N entries of each list (default: 5; 0 for all)"
#define VRS_OPTION_DEPTH \
    "depth", VRS_KEY_DEPTH, "N", 0, "Show N frames of each stack (default: 4; 0 for all)"
#define VRS_OPTION_ALL_FRAMES                  \
    "all-frames", VRS_KEY_ALL_FRAMES, NULL, 0, \
        "Keep the frames of vramscope, the GPU runtime, libc's start-up, Python and its packages"
#define VRS_OPTION_RANK "rank", VRS_KEY_RANK, "N", 0, "Only the processes of this rank"
#define VRS_OPTION_PID "pid", VRS_KEY_PID, "N", 0, "Only the process with this id"
#define VRS_OPTION_DEVICE "device", VRS_KEY_DEVICE, "N", 0, "Only the device with this number"
#define VRS_OPTION_JOBS "jobs", 'j', "N", 0, "Read N traces at once (default: one for each core)"
#define VRS_OPTION_SYSROOT                                                                        \
    "sysroot", VRS_KEY_SYSROOT, "DIR", 0,                                                         \
        "Look for binaries and debug files under DIR first: the files of the container that ran " \
        "them"

#define VRS_NAME_AN_INPUT "name a folder from `vramscope run`, or a trace"
#define VRS_NAME_AN_OUTPUT "name the result with -o FILE, or -o - for standard output"

/* The first member of a command's own arguments, which are its parser's `state->input`. */
struct vrs_command_line {
    const char *const *operands; /* NULL follows the last */
    size_t operand_count;
    const char *output;
    bool wants_json, all_frames;
    struct vrs_text_options text; /* a command may set its own default for `top` */
    struct vrs_selection selection;
    int64_t device; /* -1 for any */
    size_t jobs;

    const struct vrs_command *command;
    const struct argp_option *option; /* that is being parsed */
};

void vrs_parse_arguments(const struct vrs_command *command, int argc, char **argv,
                         struct vrs_command_line *arguments);

/* Whether an output's path is - or its like. It may be NULL. */
static inline bool vrs_is_standard_output(const char *path)
{
    return vrs_same_text(path, "-") || vrs_same_text(path, "/dev/stdout");
}

/* Also makes the locale this process's, for characters alone. */
bool vrs_locale_is_utf8(void);

/* Flushes stdout, says what went wrong if anything did, and gives the exit status. */
int vrs_finish(vrs_status status);

/* The same, for a command whose answer may be no. */
int vrs_finish_with(vrs_status status, bool is_finding);
