/* Folded stacks: "process;memory;outermost;...;innermost WEIGHT", a line for each site. */
#include "export/weights.h"
#include "export/words.h"

#include <inttypes.h>

/* A name that ends in a space and a number would be read as a second weight. */
static void add_name(struct vrs_bytes *line, const char *name)
{
    const char *space = strrchr(name, ' ');
    bool ends_in_number = space && !space[1 + strspn(space + 1, "0123456789.")];
    vrs_bytes_add_name(line, name, ends_in_number ? "; " : ";");
}

static void add_line(struct vrs_bytes *line, const struct vrs_process_report *process,
                     const struct vrs_weighed_site *site, uint64_t weight)
{
    vrs_bytes_add_name(line, vrs_process_phrase(process).text, ";");
    vrs_bytes_add_byte(line, ';');
    vrs_bytes_add_name(line, vrs_memory_phrase(site->memory).text, ";");
    if (!vrs_shown_depth(site->stack))
        vrs_bytes_add_name(line, ";" VRS_NO_STACK, "");
    for (size_t i = vrs_shown_depth(site->stack); i-- > 0;) {
        vrs_frame frame = vrs_shown_frame(site->stack, i);
        vrs_bytes_add_byte(line, ';');
        add_name(line, vrs_is_made_up(&frame) ? frame.function : vrs_frame_phrase(&frame).text);
    }
    char number[32];
    vrs_bytes_add(line, number, (size_t)snprintf(number, sizeof number, " %" PRIu64 "\n", weight));
}

static vrs_status add_process(struct vrs_export *export, const struct vrs_findings *findings)
{
    const struct vrs_export_options *options = export->options;
    VRS_SCOPED(vrs_weights_deinit) struct vrs_weights weights = {0};
    vrs_status status =
        vrs_weigh(export, findings, options->measure == VRS_MEASURE_TOTAL, &weights);
    for (size_t i = 0; status == VRS_OK && i < weights.sites.count; i++) {
        const struct vrs_weighed_site *site = &weights.sites.items[i];
        const struct vrs_tally *tally = &site->tallies[options->measure];
        uint64_t weight = options->counts_blocks ? tally->blocks : tally->bytes;
        if (!weight)
            continue;
        add_line(&export->output.pending, findings->report, site, weight);
        export->has_content = true;
        status = vrs_output_drain(&export->output);
    }
    return status;
}

const struct vrs_exporter vrs_folded_exporter = {
    .name = "folded",
    .suffixes = {".folded", ".collapsed"},
    .needs = "blocks",
    .opener = {"Open it at https://www.speedscope.app, or: flamegraph.pl", " > flame.svg"},
    .is_text = true,
    .has_measure = true,
    .add_process = add_process,
};
