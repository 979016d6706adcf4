#include "render/activity.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"

static void render_works(struct vrs_page *page, const char *title, const struct vrs_works *works)
{
    static const char *const directions[] = {"",
                                             " host to device",
                                             " device to host",
                                             " within the device",
                                             " between devices",
                                             " within the host"};
    if (!works->count)
        return;
    fprintf(page->out, "\n  %s\n", title);
    size_t shown = vrs_min(works->count, page->options->top);
    for (const struct vrs_work_report *work = works->items; work < works->items + shown; work++) {
        vrs_print(page->out, "%12s %14s  %s",
                  work->total_ns ? DURATION(work->total_ns) : "no times",
                  THINGS(work->count, "run"), vrs_function_phrase(work->name ?: "(unnamed)").text);
        if (work->bytes)
            vrs_print(page->out, ", %s%s", BYTES(work->bytes), directions[work->direction]);
        else if (work->direction)
            vrs_print(page->out, ",%s", directions[work->direction]);
        vrs_print(page->out, "\n");
        if (work->stack->depth)
            vrs_print(page->out, "%29sfrom %s\n", "", vrs_stack_phrase(work->stack).text);
    }
    if (shown < works->count)
        vrs_print(page->out, "%29sand %s more\n", "", COUNT(works->count - shown));
    page->has_left_out |= shown < works->count;
}

static void render_division(const struct vrs_activity_report *activity, FILE *out)
{
    uint64_t span_ns = activity->span_ns;
    vrs_print(out, "%s, %s and %s over %s\n", THINGS(activity->kernels.runs, "kernel"),
              THINGS(activity->copies.runs, "copy"), THINGS(activity->memsets.runs, "fill"),
              DURATION(span_ns));
    vrs_print(out, "  Useful %s (%d%%), communication %s (%d%%), idle %s (%d%%).\n",
              DURATION(activity->useful_ns), vrs_percent(activity->useful_ns, span_ns),
              DURATION(activity->communication_ns),
              vrs_percent(activity->communication_ns, span_ns), DURATION(activity->idle_ns),
              vrs_percent(activity->idle_ns, span_ns));
}

/* For a trace with kernels or copies, and not both. */
static void render_part(const struct vrs_activity_report *activity, FILE *out)
{
    bool is_of_kernels = activity->knows_kernels;
    uint64_t busy_ns = activity->span_ns - activity->idle_ns;
    vrs_print(out, "%s over %s\n",
              is_of_kernels ? THINGS(activity->kernels.runs, "kernel")
                            : THINGS(activity->copies.runs, "copy"),
              DURATION(activity->span_ns));
    vrs_print(out, "  They took %s (%d%%). %s were not traced, so idle time is unknown.\n",
              DURATION(busy_ns), vrs_percent(busy_ns, activity->span_ns),
              is_of_kernels ? "Copies" : "Kernels");
}

void vrs_render_activity(struct vrs_page *page, const struct vrs_activity_report *activity)
{
    fputc('\n', page->out);
    vrs_print(page->out,
              "Time on %s: ", vrs_device_phrase(activity->device.runtime, &activity->device).text);
    if (activity->knows_kernels && activity->knows_copies)
        render_division(activity, page->out);
    else
        render_part(activity, page->out);
    if (activity->collective_ns)
        vrs_print(page->out, "  NCCL or RCCL ran for %s, which is %d%% of the useful time.\n",
                  DURATION(activity->collective_ns),
                  vrs_percent(activity->collective_ns, activity->useful_ns));
    render_works(page, "Top kernels", &activity->kernels);
    render_works(page, "Top copies", &activity->copies);
    render_works(page, "Top fills", &activity->memsets);
}
