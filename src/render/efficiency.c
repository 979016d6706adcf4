#include "render/efficiency.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "render/page.h"

static struct vrs_label percent_label(struct vrs_observed figure)
{
    struct vrs_label label = {"-"};
    double percent = 100 * figure.fraction;
    if (figure.status == VRS_AVAILABLE && percent > 0 && percent < 0.5)
        return (struct vrs_label){"<1%"};
    if (figure.status == VRS_AVAILABLE)
        snprintf(label.text, sizeof label.text, "%.0f%%", percent);
    return label;
}

#define PERCENT(figure) (percent_label(figure).text)

static void render_metric(FILE *out, const char *branch, const char *name,
                          struct vrs_observed figure, const char *meaning)
{
    bool is_known = figure.status == VRS_AVAILABLE;
    vrs_print(out, "  %s%-*s%5s  %s%s\n", branch, *branch ? 14 : 17, name, PERCENT(figure),
              is_known ? "" : "unknown: ", is_known ? meaning : figure.why);
}

static void render_tree(const struct vrs_rating *run, bool has_unicode, FILE *out)
{
    const char *branch = has_unicode ? "├─ " : "|- ", *last = has_unicode ? "└─ " : "`- ";
    render_metric(out, "", "Parallel", run->parallel,
                  "of the devices' time ran kernels: the product of");
    if (run->knows_devices) {
        render_metric(out, branch, "Load balance", run->load_balance,
                      "how evenly the devices shared the kernels");
        render_metric(out, branch, "Communication", run->communication,
                      "of the busy time went to kernels, not copies and fills");
        render_metric(out, last, "Orchestration", run->orchestration,
                      "of the time the busiest device had work");
    }
    render_metric(out, "", "Device offload", run->device_offload,
                  "of the host's time was its own, outside GPU runtime calls");
}

static void render_notes(const struct vrs_report *report, FILE *out)
{
    const struct vrs_rating *run = &report->efficiency.run;
    uint64_t useful_ns = 0, collective_ns = 0;
    vrs_array_each(process, &report->processes)
        vrs_array_each(activity, &process->activity) {
            useful_ns += activity->useful_ns;
            collective_ns += activity->collective_ns;
        }
    if (collective_ns)
        vrs_print(out, "  NCCL and RCCL kernels count as kernels, and are %d%% of their time.\n",
                  vrs_percent(collective_ns, useful_ns));
    struct vrs_observed figure = run->knows_devices ? run->parallel : run->device_offload;
    if (figure.status == VRS_AVAILABLE && figure.kind == VRS_ESTIMATED)
        vrs_print(out, "  These are estimates, from %s.\n", figure.why);
}

static void render_ranges(const struct vrs_efficiency *efficiency, size_t shown, FILE *out)
{
    bool has_overrun = false;
    fputs("\n        time  parallel = balance x comm. x orch.  offload  range\n", out);
    for (size_t i = 0; i < shown; i++) {
        const struct vrs_range_rating *range = &efficiency->ranges.items[i];
        const struct vrs_rating *rating = &range->rating;
        vrs_print(out, "%12s%10s%10s%8s%8s%9s  %s", DURATION(rating->elapsed_ns),
                  PERCENT(rating->parallel), PERCENT(rating->load_balance),
                  PERCENT(rating->communication), PERCENT(rating->orchestration),
                  PERCENT(rating->device_offload),
                  vrs_range_phrase(range->name, range->entries).text);
        if (range->overrun.fraction >= 0.1) {
            vrs_print(out, ", overrun %s", PERCENT(range->overrun));
            has_overrun = true;
        }
        fputc('\n', out);
    }
    vrs_render_other_ranges(efficiency->ranges.count - shown, efficiency->omitted_entries, 59, out);
    if (has_overrun)
        fputs(
            "  Overrun is the share of a range's work that ran after it ended, and is not in its\n"
            "  figures. To include it, wait for the device before ending the range.\n",
            out);
}

bool vrs_render_efficiency(const struct vrs_report *report, const struct vrs_text_options *options,
                           FILE *out)
{
    const struct vrs_efficiency *efficiency = &report->efficiency;
    if (!efficiency->is_of_interest)
        return false;
    fputc('\n', out);
    if (!efficiency->run.knows_time) {
        vrs_print(out, "Efficiency is unknown: %s.\n", efficiency->run.parallel.why);
        return false;
    }
    vrs_print(out, "Efficiency over %s%s%s\n", DURATION(efficiency->run.elapsed_ns),
              efficiency->devices ? " on " : "",
              efficiency->devices ? THINGS(efficiency->devices, "device") : "");
    render_tree(&efficiency->run, options->has_unicode, out);
    render_notes(report, out);
    size_t shown = vrs_min(efficiency->ranges.count, options->top);
    if (shown)
        render_ranges(efficiency, shown, out);
    return shown < efficiency->ranges.count;
}
