#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "plan/pack/table.h"
#include "render/packing.h"

#include <inttypes.h>

enum {
    OPTION_CAPACITY = VRS_KEY_OWN,
    OPTION_TIMEOUT,
    OPTION_QUICK,
};

static const struct argp_option options[] = {
    {VRS_OPTION_OUTPUT("OUT.csv"), "Write to OUT.csv; `-` for standard output"},
    {"capacity", OPTION_CAPACITY, "SIZE", 0, "Find a packing in SIZE, or prove that there is none"},
    {"timeout", OPTION_TIMEOUT, "TIME", 0, "Stop after so long (default: 60; inf for never)"},
    {"quick", OPTION_QUICK, NULL, 0, "Without `--capacity`, settle for an early packing"},
    {VRS_OPTION_JSON, "Print the summary as JSON"},
    {0},
};

static const struct vrs_term terms[] = {
    {"IN.csv", VRS_TERM_STREAM,
     "a table with the columns lower, upper and size, and perhaps alignment and any others; or `-` "
     "for standard input. A buffer is live from lower up to but not including upper"},
    {"OUT.csv", VRS_TERM_FILE, "the same table, with the column offset"},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    vrs_pack_options pack;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case OPTION_CAPACITY:
        arguments->pack.capacity_bytes = vrs_size_value(state, text, 1, UINT64_MAX);
        return 0;
    case OPTION_TIMEOUT:
        arguments->pack.timeout_ns = vrs_time_value(state, text) ?: 1; /* 0 would be for never */
        return 0;
    case OPTION_QUICK:
        arguments->pack.effort = VRS_PACK_QUICK;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (!arguments->common.output)
            argp_error(state, VRS_NAME_AN_OUTPUT);
        if (arguments->common.wants_json && vrs_is_standard_output(arguments->common.output))
            argp_error(state, "--json needs standard output for itself, so give -o a file");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static vrs_status pack(const struct arguments *arguments, bool *out_fits)
{
    const char *path = arguments->common.operands[0], *result = arguments->common.output;
    VRS_SCOPED(vrs_pack_table_deinit) struct vrs_pack_table table;
    VRS_SCOPED(vrs_output_deinit) struct vrs_output output = VRS_OUTPUT_NONE;
    vrs_status status = vrs_pack_table_init(&table, path);
    if (status == VRS_OK && table.stray_lines)
        vrs_say("%s has %s that could not be read as a buffer, from line %" PRIu64 " on", path,
                THINGS(table.stray_lines, "line"), table.first_stray_line);
    const vrs_packing *packing = NULL;
    status = status ?: vrs_output_init(&output, result); /* before a long search */
    status = status ?: vrs_packer_pack(table.packer, &arguments->pack, &packing);
    if (status != VRS_OK)
        return status;

    *out_fits = packing->outcome == VRS_PACK_FOUND;
    status = *out_fits ? vrs_pack_table_write(&table, packing, &output) : VRS_OK;
    if (status != VRS_OK)
        return status;
    if (arguments->common.wants_json)
        return vrs_render_packing_json(packing, arguments->pack.capacity_bytes, stdout);
    FILE *out = vrs_is_standard_output(result) ? stderr : stdout;
    vrs_render_packing_text(packing, arguments->pack.capacity_bytes, out);
    if (output.is_file)
        vrs_print(out, "%s %s\n", *out_fits ? "Wrote" : "Did not write", result);
    return VRS_OK;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {
        .pack = {.struct_size = sizeof arguments.pack, .timeout_ns = 60 * VRS_NS_PER_SECOND}};
    vrs_parse_arguments(&vrs_command_pack, argc, argv, &arguments.common);
    bool fits = false;
    vrs_status status = pack(&arguments, &fits);
    return vrs_finish_with(status, !fits);
}

const struct vrs_command vrs_command_pack = {
    .name = "pack",
    .summary = "give offsets in one arena to buffers with known lifetimes",
    .usage = "-o OUT.csv IN.csv",
    .description = "Gives buffers offsets in one arena, so that none overlap while they are live.",
    .options = {options},
    .parse = parse,
    .terms = terms,
    .operands = {"IN.csv", 1, "name a CSV file of buffers",
                 "name one file of buffers; the result's name goes after -o"},
    .finding = "no packing fits the capacity or time ran out, and then nothing is written",
    .examples = {{"Find the smallest arena", "vramscope pack -o packed.csv buffers.csv"},
                 {"Pack into 1 MiB, in ten seconds at most",
                  "vramscope pack --capacity 1M --timeout 10 -o packed.csv buffers.csv"}},
    .run = run,
};
