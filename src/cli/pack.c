#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "plan/pack/table.h"
#include "render/packing.h"

#include <inttypes.h>

enum {
    OPTION_CAPACITY = 256,
    OPTION_TIMEOUT,
    OPTION_QUICK,
    OPTION_JSON,
};

static const struct argp_option options[] = {
    {"output", 'o', "OUT.csv", 0, "Write to this file, or with - to standard output", 0},
    {"capacity", OPTION_CAPACITY, "SIZE", 0, "Find a packing in SIZE, or prove that there is none",
     0},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "Stop after so long (default: 60; inf for never)", 0},
    {"quick", OPTION_QUICK, NULL, 0, "Without --capacity, settle for an early packing", 0},
    {"json", OPTION_JSON, NULL, 0, "Print the summary as JSON", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    const char *output;
    vrs_pack_options pack;
    bool as_json;
};

static uint64_t parse_timeout_ns(struct argp_state *state, const char *text)
{
    char *end;
    double ns = strtod(text, &end) * (double)VRS_NS_PER_SECOND;
    if (end == text || (*end && strcmp(end, "s") != 0) || !(ns >= 0))
        argp_error(state, "--timeout takes seconds, such as 10 or 0.5, or inf");
    return ns < 1 ? 1 : ns < 0x1p64 ? (uint64_t)ns : UINT64_MAX;
}

static bool writes_stdout(const struct arguments *arguments)
{
    return strcmp(arguments->output, "-") == 0 || strcmp(arguments->output, "/dev/stdout") == 0;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case 'o':
        arguments->output = text;
        return 0;
    case OPTION_CAPACITY:
        arguments->pack.capacity_bytes = vrs_parse_size_option(state, "--capacity", text);
        return 0;
    case OPTION_TIMEOUT:
        arguments->pack.timeout_ns = parse_timeout_ns(state, text);
        return 0;
    case OPTION_QUICK:
        arguments->pack.effort = VRS_PACK_QUICK;
        return 0;
    case OPTION_JSON:
        arguments->as_json = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (arguments->paths.count > 1)
            argp_error(state, "name one file of buffers; the result's name goes after -o");
        else if (!arguments->output || !*arguments->output)
            argp_error(state, "name the result with -o FILE, or -o - for standard output");
        else if (arguments->as_json && writes_stdout(arguments))
            argp_error(state, "--json needs standard output for itself, so give -o a file");
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a CSV file of buffers", &arguments->paths);
    }
}

static vrs_status pack(const struct arguments *arguments, bool *out_fits)
{
    const char *path = arguments->paths.items[0];
    VRS_SCOPED(vrs_pack_table_deinit) struct vrs_pack_table table;
    VRS_SCOPED(vrs_output_deinit) struct vrs_output output = VRS_OUTPUT_NONE;
    vrs_status status = vrs_pack_table_init(&table, path);
    if (status == VRS_OK && table.stray_lines)
        vrs_say("%s has %s that could not be read as a buffer, from line %" PRIu64 " on", path,
                THINGS(table.stray_lines, "line"), table.first_stray_line);
    const vrs_packing *packing = NULL;
    status = status ?: vrs_output_init(&output, arguments->output); /* before a long search */
    status = status ?: vrs_packer_pack(table.packer, &arguments->pack, &packing);
    if (status != VRS_OK)
        return status;

    *out_fits = packing->outcome == VRS_PACK_FOUND;
    status = *out_fits ? vrs_pack_table_write(&table, packing, &output) : VRS_OK;
    if (status != VRS_OK)
        return status;
    if (arguments->as_json)
        return vrs_render_packing_json(packing, arguments->pack.capacity_bytes, stdout);
    FILE *out = writes_stdout(arguments) ? stderr : stdout;
    vrs_render_packing_text(packing, arguments->pack.capacity_bytes, out);
    if (output.is_file)
        vrs_print(out, "%s %s\n", *out_fits ? "Wrote" : "Did not write", arguments->output);
    return VRS_OK;
}

int vrs_command_pack(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "-o OUT.csv IN.csv",
        .doc = "Gives buffers offsets in one arena, so that none overlap while they are live."
               "\vIN.csv has the columns lower, upper and size, and may have alignment and any "
               "others. A buffer is live from lower up to but not including upper. OUT.csv has "
               "the same columns, and offset.\n\n" VRS_SIZE_HELP "\n\nThe status is 1 if no "
               "packing fits the capacity or time ran out, and then nothing is written."};
    struct arguments arguments = {
        .pack = {.struct_size = sizeof arguments.pack, .timeout_ns = 60 * VRS_NS_PER_SECOND}};
    vrs_parse_arguments(&parser, argc, argv, 0, &arguments);
    bool fits = false;
    return vrs_finish(pack(&arguments, &fits)) ?: fits ? VRS_EXIT_OK : VRS_EXIT_FINDING;
}
