/* Each command parses its own arguments, calls the libraries, and returns the exit status. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vramscope/status.h>

enum {
    VRS_EXIT_OK = 0,
    VRS_EXIT_FINDING = 1,
    VRS_EXIT_ERROR = 2,
};

int vrs_command_run(int argc, char **argv);
int vrs_command_env(int argc, char **argv);
int vrs_command_fold(int argc, char **argv);
int vrs_command_seal(int argc, char **argv);
int vrs_command_report(int argc, char **argv);
int vrs_command_top(int argc, char **argv);
int vrs_command_calls(int argc, char **argv);
int vrs_command_diff(int argc, char **argv);
int vrs_command_check(int argc, char **argv);
int vrs_command_export(int argc, char **argv);
int vrs_command_fit(int argc, char **argv);
int vrs_command_plan(int argc, char **argv);
int vrs_command_pack(int argc, char **argv);
int vrs_command_replay(int argc, char **argv);
int vrs_command_doctor(int argc, char **argv);

#define VRS_INPUT_HELP                                                                           \
    "An INPUT is a folder from `vramscope run` or a trace in one; or another tool's file, or a " \
    "folder of them: a PyTorch memory snapshot or profile, an Nsight Systems SQLite export, "    \
    "rocprofv3's CSV or database, roctracer's text, or an RMM log. It may be compressed with "   \
    "gzip or zstd."

/* The arguments that are not options. */
struct vrs_operands {
    const char *const *items;
    size_t count;
};

/* For an argp parser's other keys: takes the operands, and insists on one. */
error_t vrs_parse_operands(int key, struct argp_state *state, const char *missing,
                           struct vrs_operands *out);

/* argp_parse for a command that reads traces, which all take --sysroot. */
void vrs_parse_with_sysroot(const struct argp *parser, int argc, char **argv, void *input);

/* A whole number within bounds, or the end of the program. */
size_t vrs_parse_number(struct argp_state *state, const char *option, const char *text,
                        size_t least, size_t most);

/* Bytes, from a size such as 24G, or the end of the program. */
uint64_t vrs_parse_size_option(struct argp_state *state, const char *option, const char *text);

#define VRS_SIZE_HELP \
    "A SIZE is bytes, or has a unit: 24G and 24GiB are powers of 1024, and 24GB of 1000."

bool vrs_locale_is_utf8(void);

/* Flushes stdout, says what went wrong if anything did, and gives the exit status. */
int vrs_finish(vrs_status status);

/* argp_parse. It exits for a usage error; this also exits if it has no memory. */
void vrs_parse_arguments(const struct argp *parser, int argc, char **argv, unsigned flags,
                         void *input);
