/*
 * One sweep over the run in order of time. Each host and device has stopwatches, which run while
 * any of their intervals does. A range reads them all as it opens and as it closes.
 */
#include "analysis/efficiency.h"

#include "base/system.h"

#include <errno.h>

struct stopwatch {
    uint64_t until_ns, total_ns; /* it runs until then, and will then show this */
};

/* Each host and each device has a pair: the time of interest, and a time that includes it. */
struct pair {
    struct stopwatch part;  /* a host's calls; a device's kernels */
    struct stopwatch whole; /* its lifetime; all its work */
};

struct reading {
    uint64_t part_ns, whole_ns;
};

/* What the stopwatches gained over some stretches of time. */
struct window {
    int64_t open_in; /* processes; it may dip below 0 among the crossings of one instant */
    uint64_t elapsed_ns;
    struct reading hosts, *devices;
};

struct sweep {
    const struct vrs_usage *usage;
    struct pair *hosts, *devices;
    struct window *windows; /* one for each range, and then the whole run's */
};

static void run_during(struct stopwatch *watch, const struct vrs_spooled *item)
{
    uint64_t end_ns = item->start_ns + item->length_ns;
    watch->total_ns += vrs_excess(end_ns, vrs_max(item->start_ns, watch->until_ns));
    watch->until_ns = vrs_max(watch->until_ns, end_ns);
}

/* `sign` is 1 or -1. The sums wrap around until each opening has had its closing. */
static void add_reading(struct reading *sum, const struct pair *pair, uint64_t time_ns,
                        uint64_t sign)
{
    sum->part_ns += sign * (pair->part.total_ns - vrs_excess(pair->part.until_ns, time_ns));
    sum->whole_ns += sign * (pair->whole.total_ns - vrs_excess(pair->whole.until_ns, time_ns));
}

static void cross(const struct sweep *sweep, struct window *window, uint64_t time_ns, int step)
{
    bool was_open = window->open_in > 0;
    window->open_in += step;
    if (was_open == (window->open_in > 0))
        return;
    uint64_t sign = was_open ? 1 : UINT64_MAX;
    window->elapsed_ns += sign * time_ns;
    for (size_t i = 0; i < sweep->usage->hosts; i++)
        add_reading(&window->hosts, &sweep->hosts[i], time_ns, sign);
    for (size_t i = 0; i < sweep->usage->devices.count; i++)
        add_reading(&window->devices[i], &sweep->devices[i], time_ns, sign);
}

/* A process would seem idle in the time that it folded away, so that time counts for none. */
static uint64_t clip(const struct vrs_usage *usage, uint64_t time_ns)
{
    return vrs_max(time_ns, usage->horizon_ns);
}

static void visit(void *context, const struct vrs_spooled *whole)
{
    const struct sweep *sweep = context;
    uint64_t start_ns = clip(sweep->usage, whole->start_ns);
    const struct vrs_spooled *item = &(struct vrs_spooled){
        start_ns, vrs_excess(whole->start_ns + whole->length_ns, start_ns), whole->track};
    if (item->track >= sweep->usage->tracks.count)
        return;
    struct vrs_track track = sweep->usage->tracks.items[item->track];
    switch (track.kind) {
    case VRS_TRACK_IGNORED:
        break;
    case VRS_TRACK_LIFETIME:
        run_during(&sweep->hosts[track.owner].whole, item);
        break;
    case VRS_TRACK_CALLS:
        run_during(&sweep->hosts[track.owner].part, item);
        break;
    case VRS_TRACK_KERNELS:
        run_during(&sweep->devices[track.owner].part, item);
        run_during(&sweep->devices[track.owner].whole, item);
        break;
    case VRS_TRACK_TRANSFERS:
        run_during(&sweep->devices[track.owner].whole, item);
        break;
    case VRS_TRACK_OPENINGS:
    case VRS_TRACK_CLOSINGS:
        cross(sweep, &sweep->windows[track.owner], item->start_ns,
              track.kind == VRS_TRACK_OPENINGS ? 1 : -1);
        break;
    }
}

/* What can be known of one kind of figure; its value is not used. */
static struct vrs_observed provenance(const char *obstacle, const char *doubt, const char *source)
{
    return obstacle ? vrs_unavailable(obstacle)
                    : vrs_observed_fraction(0, doubt ? VRS_ESTIMATED : VRS_EXACT, doubt ?: source);
}

static struct vrs_observed ratio(struct vrs_observed known, double part, double whole,
                                 const char *if_nothing)
{
    return known.status != VRS_AVAILABLE ? known
           : whole > 0 ? vrs_observed_fraction(part / whole, known.kind, known.why)
                       : vrs_unavailable(if_nothing);
}

/* `obstacle` is why nothing at all is known, or NULL. */
static struct vrs_rating rate(const struct vrs_usage *usage, const struct window *window,
                              const char *obstacle)
{
    static const char no_time[] = "no time passed";
    const char *no_calls = usage->hosts ? NULL : "the trace holds no runtime calls";
    const char *no_work = usage->lacks_kernels      ? "kernels were not traced"
                          : usage->has_timed_work   ? NULL
                          : usage->has_untimed_work ? "the device records have no times"
                                                    : "the trace holds no device activity";
    struct vrs_observed host = provenance(obstacle ?: no_calls, usage->doubt, "runtime calls");
    struct vrs_observed device =
        provenance(obstacle ?: no_work, usage->doubt ?: usage->device_doubt, "device records");
    struct vrs_rating out = {
        .knows_time = !obstacle,
        .knows_host = host.status == VRS_AVAILABLE,
        .knows_devices = device.status == VRS_AVAILABLE,
        .elapsed_ns = window->elapsed_ns,
        .runtime_ns = window->hosts.part_ns,
        .host_ns = window->hosts.whole_ns - window->hosts.part_ns,
    };
    for (size_t i = 0; i < usage->devices.count; i++) {
        const struct reading *gained = &window->devices[i];
        out.useful_ns += gained->part_ns;
        out.communication_ns += gained->whole_ns - gained->part_ns;
        out.max_useful_ns = vrs_max(out.max_useful_ns, gained->part_ns);
        out.max_busy_ns = vrs_max(out.max_busy_ns, gained->whole_ns);
    }
    double devices = (double)usage->devices.count, elapsed = (double)out.elapsed_ns;
    double useful = (double)out.useful_ns, max_useful = (double)out.max_useful_ns;
    double max_busy = (double)out.max_busy_ns;
    out.device_offload = ratio(host, (double)out.host_ns, (double)window->hosts.whole_ns, no_time);
    out.parallel = ratio(device, useful, devices * elapsed, no_time);
    out.load_balance = ratio(device, useful, devices * max_useful, "no kernel ran");
    if (usage->lacks_copies && out.knows_devices)
        device = vrs_unavailable("copies were not traced");
    out.knows_copies = device.status == VRS_AVAILABLE;
    out.communication = ratio(device, max_useful, max_busy, "no device worked");
    out.orchestration = ratio(device, max_busy, elapsed, no_time);
    return out;
}

static int by_elapsed(const void *a, const void *b)
{
    const struct vrs_range_rating *left = a, *right = b;
    return vrs_order(right->rating.elapsed_ns, left->rating.elapsed_ns)
               ?: strverscmp(left->name ?: "", right->name ?: "");
}

static void summarise(const struct sweep *sweep, const char *obstacle, struct vrs_report *report)
{
    const struct vrs_usage *usage = sweep->usage;
    struct vrs_efficiency *out = &report->efficiency;
    out->devices = usage->devices.count;
    out->omitted_entries = usage->omitted_entries;
    out->run = rate(usage, &sweep->windows[usage->ranges.count], obstacle);
    struct vrs_observed overrun =
        provenance(out->run.knows_devices ? NULL : out->run.parallel.why,
                   usage->doubt ?: usage->device_doubt ?: usage->overrun_doubt,
                   "device records and their calls");
    out->ranges.items = vrs_arena_new(&report->arena, struct vrs_range_rating, usage->ranges.count);
    for (size_t i = 0; out->ranges.items && i < usage->ranges.count; i++) {
        const struct vrs_range *range = &usage->ranges.items[i];
        out->ranges.items[out->ranges.count++] = (struct vrs_range_rating){
            vrs_arena_string(&report->arena, range->name),
            range->entries,
            rate(usage, &sweep->windows[i], obstacle),
            ratio(overrun, (double)range->overrun_ns, (double)range->launched_ns,
                  "it launched no work"),
        };
    }
    vrs_sort(out->ranges.items, out->ranges.count, sizeof *out->ranges.items, by_elapsed);
}

static const char *find_obstacle(const struct vrs_usage *usage, struct vrs_arena *arena)
{
    if (usage->spool.error)
        return vrs_arena_format(arena, "a temporary file in %s failed (%s); set TMPDIR",
                                vrs_temporary_folder(), strerror(usage->spool.error));
    if (!usage->processes)
        return "the trace holds no event that has a time";
    if (usage->processes > 1 && usage->lacks_one_clock)
        return "a process has no calendar time, so it cannot be put on one clock with the rest";
    return NULL;
}

bool vrs_rate_efficiency(struct vrs_usage *usage, struct vrs_report *report)
{
    struct vrs_arena *arena = &usage->arena;
    size_t ranges = usage->ranges.count, devices = usage->devices.count;
    struct sweep sweep = {usage, vrs_arena_new(arena, struct pair, usage->hosts),
                          vrs_arena_new(arena, struct pair, devices),
                          vrs_arena_new(arena, struct window, ranges + 1)};
    for (size_t i = 0; sweep.windows && i <= ranges; i++)
        sweep.windows[i].devices = vrs_arena_new(arena, struct reading, devices);
    if (!sweep.windows || arena->exhausted)
        return false;

    cross(&sweep, &sweep.windows[ranges], clip(usage, usage->span.start_ns), 1);
    vrs_spool_drain(&usage->spool, visit, &sweep);
    cross(&sweep, &sweep.windows[ranges], clip(usage, usage->span.end_ns), -1);
    summarise(&sweep, find_obstacle(usage, &report->arena), report);
    report->efficiency.is_of_interest = usage->hosts || devices;
    return usage->spool.error != ENOMEM && !report->arena.exhausted;
}
