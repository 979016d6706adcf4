#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "render/job.h"

#include <inttypes.h>

enum {
    SITES_PER_OUTLIER = 3
};

static struct vrs_phrase who(const struct vrs_process_report *process)
{
    const vrs_process_info *info = &process->info;
    if (info->rank < 0)
        return vrs_process_phrase(process);
    struct vrs_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "rank %" PRId64 "%s%s", info->rank,
             info->host ? " on " : "", info->host ?: "");
    return phrase;
}

static void render_rest(size_t count, size_t top, const char *noun, FILE *out)
{
    if (count > top)
        vrs_print(out, "    and %s\n", THINGS(count - top, noun));
}

static void render_failure(const struct vrs_rank_failure *failure, FILE *out)
{
    const struct vrs_failure_report *allocation = failure->allocation;
    const vrs_process_info *info = &failure->process->info;
    if (!allocation && info->signal) {
        vrs_print(out, "%s was killed by signal %u (%s)", who(failure->process).text, info->signal,
                  strsignal((int)info->signal));
        if (info->signal_unix_ns)
            vrs_print(out, " at %s",
                      DURATION(vrs_excess(info->signal_unix_ns, info->start_unix_ns)));
        return;
    }
    vrs_print(out, "%s %s", who(failure->process).text,
              allocation ? "ran out of memory" : "was killed or crashed");
    if (!(info->flags & VRS_PROCESS_NO_TIMES))
        vrs_print(out, allocation ? " at %s" : " after its last event, at %s",
                  DURATION(allocation ? allocation->time_ns : failure->process->end_ns));
    if (allocation)
        vrs_print(out, " (%s) in %s", vrs_verdict_name(allocation->verdict),
                  vrs_stack_phrase(allocation->stack).text);
}

static void render_delay(const struct vrs_rank_failure *first, const struct vrs_rank_failure *later,
                         FILE *out)
{
    if (first->unix_ns && later->unix_ns > first->unix_ns)
        vrs_print(out, "; %s later", DURATION(later->unix_ns - first->unix_ns));
    fputc('\n', out);
}

static void render_failures(const struct vrs_job_report *job, size_t top, FILE *out)
{
    const struct vrs_rank_failure *first = job->failures.items, *first_stopped = NULL;
    size_t failed = 0;
    vrs_array_each(failure, &job->failures) {
        if (failure->was_stopped) {
            first_stopped = first_stopped ?: failure;
        } else if (failed++ < top) {
            fputs(failure == first ? "  Failed first: " : "    then ", out);
            render_failure(failure, out);
            render_delay(first, failure, out);
        }
    }
    render_rest(failed, top, "more failed rank", out);
    if (first_stopped) {
        vrs_print(out, "    then SIGTERM stopped %s", THINGS(job->failures.count - failed, "rank"));
        render_delay(first, first_stopped, out);
    }
    if (job->order_doubt)
        vrs_print(out, "    The order is uncertain: %s.\n", job->order_doubt);
}

static void render_ranks(const char *before, const struct vrs_rank_spans *spans, const char *after,
                         size_t top, FILE *out)
{
    const struct vrs_rank_span *items = spans->items;
    if (!spans->count)
        return;
    fprintf(out, "  %s rank%s", before, spans->count > 1 || items->first < items->last ? "s" : "");
    for (size_t i = 0; i < vrs_min(spans->count, top); i++) {
        fprintf(out, "%s %" PRId64, i ? "," : "", items[i].first);
        if (items[i].last > items[i].first)
            fprintf(out, "-%" PRId64, items[i].last);
    }
    fprintf(out, "%s%s.\n", spans->count > top ? " and more" : "", after);
}

static void render_spread(const struct vrs_rank_spread *spread, const char *title, size_t top,
                          FILE *out)
{
    if (!spread->max_bytes)
        return;
    if (spread->min_bytes == spread->max_bytes)
        vrs_print(out, "  %s: %s each.\n", title, BYTES(spread->max_bytes));
    else
        vrs_print(out, "  %s: median %s (rank %" PRId64 "), from %s to %s.\n", title,
                  BYTES(spread->median_bytes), spread->median->info.rank, BYTES(spread->min_bytes),
                  BYTES(spread->max_bytes));
    for (size_t i = 0; i < vrs_min(spread->outliers.count, top); i++) {
        const struct vrs_outlier *outlier = &spread->outliers.items[i];
        vrs_print(out, "    %s stands out with %s\n", who(outlier->process).text,
                  BYTES(outlier->bytes));
        for (size_t j = 0; j < vrs_min(outlier->sites.count, vrs_min(top, SITES_PER_OUTLIER));
             j++) {
            const struct vrs_site_excess *site = &outlier->sites.items[j];
            vrs_print(out, "      %s more from %s\n", BYTES(site->bytes - site->typical_bytes),
                      vrs_stack_phrase(site->stack).text);
        }
    }
    render_rest(spread->outliers.count, top, "more outlier", out);
}

static void render_shared_device(const struct vrs_shared_device *device, size_t top, FILE *out)
{
    const struct vrs_device_user *users = device->items;
    const char *host = users->process->info.host;
    vrs_print(out, "  %s share %s%s%s:", THINGS(device->count, "process"),
              vrs_memory_phrase(users->memory).text, host ? " on " : "", host ?: "");
    for (size_t i = 0; i < vrs_min(device->count, top); i++)
        vrs_print(out, "%s %s with a peak of %s", i ? "," : "",
                  vrs_process_phrase(users[i].process).text, vrs_peak_phrase(users[i].memory).text);
    fputs(device->count > top ? " and more\n" : "\n", out);
}

void vrs_render_job(const struct vrs_job_report *job, size_t top, FILE *out)
{
    static const char *const titles[VRS_RANK_MEASURES] = {"Peak", "Growth", "Never freed"};
    vrs_print(out, "Across %s", job->ranks.count ? THINGS(job->ranks.count, "rank") : "processes");
    if (job->hosts > 1)
        vrs_print(out, " on %s", THINGS(job->hosts, "host"));
    fputc('\n', out);
    render_failures(job, top, out);
    render_ranks("No trace of", &job->missing, "", top, out);
    render_ranks("Events were lost in", &job->lossy, ", whose figures may be wrong", top, out);
    for (enum vrs_rank_measure measure = 0; measure < VRS_RANK_MEASURES; measure++)
        render_spread(&job->spreads[measure], titles[measure], top, out);
    for (size_t i = 0; i < vrs_min(job->shared_devices.count, top); i++)
        render_shared_device(&job->shared_devices.items[i], top, out);
    render_rest(job->shared_devices.count, top, "more shared device", out);
}

bool vrs_job_features(const struct vrs_job_report *job, const struct vrs_process_report *process,
                      size_t top)
{
    size_t failed = 0;
    vrs_array_each(failure, &job->failures)
        if (!failure->was_stopped && failed++ < top && failure->process == process)
            return true;
    for (const struct vrs_rank_spread *at = job->spreads; at < job->spreads + VRS_RANK_MEASURES;
         at++)
        for (size_t i = 0; i < vrs_min(at->outliers.count, top); i++)
            if (at->outliers.items[i].process == process)
                return true;
    return process == job->spreads[VRS_RANK_PEAK].median;
}
