#include "base/text.h"
#include "cli/commands.h"
#include "cli/runs.h"
#include "render/compare.h"

struct arguments {
    struct vrs_operands paths;
    struct vrs_listing listing;
};

static error_t parse(int key, char *text __attribute__((unused)), struct argp_state *state)
{
    static const char usage[] = "name two runs: the old, then the new";
    struct arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->listing;
    if (key == ARGP_KEY_SUCCESS && arguments->paths.count != 2)
        argp_error(state, usage);
    return vrs_parse_operands(key, state, usage, &arguments->paths);
}

int vrs_command_diff(int argc, char **argv)
{
    static const struct argp parser = {
        NULL, parse, "OLD NEW",
        "Says what changed between two runs in the peak, leaks and copies, and at which sites."
        "\vOLD and NEW are each an INPUT. " VRS_INPUT_HELP " " VRS_STORED_HELP,
        vrs_listing_parsers};
    struct arguments arguments = {0};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    VRS_SCOPED(vrs_report_deinit) struct vrs_report old = {0}, new = {0};
    VRS_SCOPED(vrs_diff_deinit) struct vrs_diff diff = {0};
    struct vrs_report_options options = {.lists_transfers = true};
    vrs_status status = vrs_read_run(arguments.paths.items, 1, options, &old)
                            ?: vrs_read_run(arguments.paths.items + 1, 1, options, &new)
                            ?: vrs_diff_build(&diff, &old, &new);
    if (status != VRS_OK)
        return vrs_finish(status);
    vrs_array_each(warning, &diff.warnings)
        vrs_say("warning: %s", *warning);
    if (arguments.listing.wants_json)
        return vrs_finish(vrs_render_diff_json(&diff, stdout));
    vrs_render_diff_text(&diff, &arguments.listing.text, stdout);
    return vrs_finish(VRS_OK);
}
