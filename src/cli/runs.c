#include "cli/runs.h"

#include "analysis/names.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "compare/stored.h"

#include <sys/stat.h>

struct inputs {
    VRS_ARRAY(const char *) traces;
    VRS_ARRAY(struct vrs_infile) stored, pipes; /* a pipe's copy lasts as long as its file */
};

static void inputs_deinit(struct inputs *inputs)
{
    vrs_array_each(file, &inputs->stored)
        vrs_infile_deinit(file);
    vrs_array_each(file, &inputs->pipes)
        vrs_infile_deinit(file);
    vrs_array_deinit(&inputs->traces);
    vrs_array_deinit(&inputs->stored);
    vrs_array_deinit(&inputs->pipes);
}

static vrs_status sort_input(struct inputs *inputs, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || S_ISDIR(facts.st_mode))
        return vrs_array_push(&inputs->traces, path) ? VRS_OK : vrs_out_of_memory();

    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    vrs_status status = vrs_infile_init(&file, path);
    if (status != VRS_OK)
        return status;
    if (vrs_is_stored_report(&file)) {
        if (!vrs_array_push(&inputs->stored, file))
            return vrs_out_of_memory();
        file = (struct vrs_infile){0};
        return VRS_OK;
    }
    if (!S_ISREG(facts.st_mode)) { /* it cannot be read from its start again */
        status = vrs_infile_seekable_path(&file, &path);
        if (status != VRS_OK || !vrs_array_push(&inputs->pipes, file))
            return status ?: vrs_out_of_memory();
        file = (struct vrs_infile){0};
    }
    return vrs_array_push(&inputs->traces, path) ? VRS_OK : vrs_out_of_memory();
}

vrs_status vrs_read_run(const char *const *paths, size_t count, struct vrs_report_options options,
                        struct vrs_report *report)
{
    VRS_SCOPED(inputs_deinit) struct inputs inputs = {0};
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < count; i++)
        status = sort_input(&inputs, paths[i]);
    if (status == VRS_OK && inputs.traces.count)
        status =
            vrs_read_report(inputs.traces.items, inputs.traces.count, options, &traces, report);
    vrs_array_each(file, &inputs.stored)
        status = status ?: vrs_read_stored_report(file, report);
    if (status == VRS_OK)
        vrs_say_warnings(&(struct vrs_report){.processes = report->processes});
    return status;
}

enum {
    OPTION_JSON = 512,
    OPTION_TOP,
    OPTION_DEPTH,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Print JSON, with every site and every frame", 0},
    {"top", OPTION_TOP, "N", 0, "Show N entries of each list (default: 5; 0 for all)", 0},
    {"depth", OPTION_DEPTH, "N", 0, "Show N frames of each stack (default: 4; 0 for all)", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_listing *listing = state->input;
    if (key == ARGP_KEY_INIT)
        listing->text = (struct vrs_text_options){.top = 5, .depth = 4};
    else if (key == OPTION_JSON)
        listing->wants_json = true;
    else if (key == OPTION_TOP)
        listing->text.top = vrs_parse_number(state, "--top", text, 0, INT32_MAX) ?: SIZE_MAX;
    else if (key == OPTION_DEPTH)
        listing->text.depth = vrs_parse_number(state, "--depth", text, 0, INT32_MAX) ?: SIZE_MAX;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp listing_parser = {options, parse};
const struct argp_child vrs_listing_parsers[] = {{&listing_parser}, {0}};
