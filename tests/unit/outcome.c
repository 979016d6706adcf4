#include "outcome.h"

#include "base/scope.h"
#include "import/traces.h"
#include "job/build.h"
#include "render/render.h"

static vrs_status render(const struct vrs_report *report, char **json)
{
    VRS_AUTO_FREE char *text = NULL;
    size_t json_size, text_size;
    FILE *json_out = open_memstream(json, &json_size),
         *text_out = open_memstream(&text, &text_size);
    vrs_status status = vrs_render_json(report, json_out);
    if (status == VRS_OK)
        status = vrs_render_text(report, &(struct vrs_text_options){5, 4, true}, text_out);
    fclose(json_out);
    fclose(text_out);
    return status;
}

static void inspect(const struct vrs_process_report *process, struct outcome *out)
{
    out->is_complete = process->is_complete;
    out->sites_add_up = true;
    vrs_array_each(warning, &process->warnings)
        out->warns_of_damage |= strstr(*warning, "damaged") || strstr(*warning, "cut short");
    vrs_array_each(memory, &process->memories) {
        const struct vrs_observed *peak = &memory->peak_allocated;
        out->claims_exact_peak |= peak->status == VRS_AVAILABLE && peak->kind == VRS_EXACT;
        out->sites_add_up &= memory->at_peak.total.bytes == (uint64_t)peak->value;
    }
}

struct outcome outcome_of(const char *path)
{
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    struct outcome outcome = {.status = vrs_traces_open(&path, 1, &traces)};
    if (outcome.status == VRS_OK)
        outcome.status = vrs_report_build(&report, traces,
                                          &(struct vrs_report_options){.rates_efficiency = true});
    if (outcome.status == VRS_OK)
        outcome.status = render(&report, &outcome.json);
    if (outcome.status == VRS_OK)
        inspect(report.processes.items, &outcome);
    return outcome;
}

void outcome_deinit(struct outcome *outcome)
{
    free(outcome->json);
}
