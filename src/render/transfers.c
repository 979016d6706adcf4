#include "render/transfers.h"

#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "pass/transfers.h"

enum {
    INDENT = 14,
    FRAME_INDENT = 24,
    MIN_HABIT_COPIES = 3, /* fewer are no habit */
    ORIGINS_SHOWN = 2,
};

enum topic {
    PAGEABLE,
    ROUND_TRIPS,
    REPEATS,
    THE_REST,
};

static const struct {
    const char *title, *remedy[2];
} topics[] = {
    [PAGEABLE] = {"From or to pageable memory",
                  {"The driver stages these, so they are slower and may hold up the host. Pin the",
                   "host buffer:"}},
    [ROUND_TRIPS] = {"Fetched to the host and sent back",
                     {"Each is a second crossing. Do the host's step on the device, or skip the",
                      "upload if the host only reads."}},
    [REPEATS] = {"Sent again and again",
                 {"The same host buffer goes to the same block. If it has not changed, send it",
                  "once and keep it on the device."}},
    [THE_REST] = {"Other copies between host and device"},
};

struct entry {
    const struct vrs_transfer *site;
    const struct vrs_traffic *traffic;
};

static bool crosses(const struct vrs_transfer *site)
{
    return site->direction == VRS_DIRECTION_HOST_TO_DEVICE ||
           site->direction == VRS_DIRECTION_DEVICE_TO_HOST;
}

/* NULL if the site has nothing to say on the topic. */
static const struct vrs_traffic *traffic_of(const struct vrs_transfer *site, enum topic topic)
{
    if (topic == ROUND_TRIPS || topic == REPEATS) {
        const struct vrs_traffic *habit = topic == REPEATS ? &site->repeats : &site->round_trips;
        return habit->copies >= MIN_HABIT_COPIES ? habit : NULL;
    }
    bool is_pageable = site->host_memory == VRS_ENDPOINT_PAGEABLE;
    return crosses(site) && is_pageable == (topic == PAGEABLE) ? &site->all : NULL;
}

static const char *way_of(vrs_direction direction)
{
    return direction == VRS_DIRECTION_HOST_TO_DEVICE ? "to the device" : "to the host";
}

static void render_traffic(const struct vrs_traffic *traffic, FILE *out)
{
    vrs_print(out, "%12s  in %s", traffic->bytes ? BYTES(traffic->bytes) : "no sizes",
              THINGS(traffic->copies, "copy"));
    if (traffic->bytes && traffic->unsized)
        vrs_print(out, " (%s of unknown size)", COUNT(traffic->unsized));
    if (traffic->total_ns)
        vrs_print(out, ", %s%s", traffic->untimed ? "at least " : "", DURATION(traffic->total_ns));
    if (traffic->rated_ns && vrs_bytes_per_second(traffic) < 0x1p64)
        vrs_print(out, " at %s/s", BYTES((uint64_t)vrs_bytes_per_second(traffic)));
}

static void render_totals(const struct vrs_page *page, vrs_direction direction)
{
    struct vrs_traffic all = {0}, by_kind[VRS_ENDPOINT_MANAGED + 1] = {0};
    vrs_array_each(site, &page->process->transfers) {
        if (site->direction != direction)
            continue;
        vrs_traffic_add(&all, &site->all);
        vrs_traffic_add(&by_kind[site->host_memory], &site->all);
    }
    if (!all.copies)
        return;
    render_traffic(&all, page->out);
    vrs_print(page->out, ", %s", way_of(direction));
    const char *separator = ": ";
    for (size_t i = 1; i <= VRS_COUNT(by_kind); i++) {
        vrs_endpoint kind = (vrs_endpoint)(i % VRS_COUNT(by_kind)); /* the unknown last */
        const struct vrs_traffic *part = &by_kind[kind];
        const char *name = vrs_endpoint_name(kind) ?: "not known to be pinned or pageable";
        if (!part->copies)
            continue;
        if (part->copies == all.copies)
            vrs_print(page->out, ": %s%s", kind ? "all " : "", name);
        else
            vrs_print(page->out, "%s%s %s", separator,
                      part->unsized ? THINGS(part->copies, "copy") : BYTES(part->bytes), name);
        separator = ", ";
    }
    vrs_print(page->out, "\n");
}

static void render_origins(struct vrs_page *page, const struct vrs_copy_ends *ends,
                           const char *preposition, enum topic topic)
{
    size_t count = 0, limit = page->options->top == SIZE_MAX ? SIZE_MAX : ORIGINS_SHOWN;
    vrs_array_each(blocks, ends) {
        if ((topic == REPEATS && !blocks->repeats) ||
            (topic == ROUND_TRIPS && !blocks->round_trips) || count++ >= limit)
            continue;
        vrs_print(page->out, "%*s%s %s", INDENT, "", preposition,
                  vrs_memory_phrase(blocks->memory).text);
        if (blocks->stack->depth) {
            vrs_print(page->out, ", allocated in ");
            vrs_render_stack(page, blocks->stack, 0, FRAME_INDENT);
        } else {
            vrs_print(page->out, "\n");
        }
    }
    if (count > limit)
        vrs_print(page->out, "%*sand %s blocks from %s\n", INDENT, "", preposition,
                  THINGS(count - limit, "other site"));
}

static void render_entry(struct vrs_page *page, struct entry entry, enum topic topic)
{
    const struct vrs_transfer *site = entry.site;
    render_traffic(entry.traffic, page->out);
    vrs_print(page->out, ", %s", way_of(site->direction));
    if (topic != PAGEABLE && site->host_memory)
        vrs_print(page->out, ", %s", vrs_endpoint_name(site->host_memory));
    vrs_print(page->out, "\n");
    if (site->stack->depth) {
        vrs_print(page->out, "%*scopied in ", INDENT, "");
        vrs_render_stack(page, site->stack, 0, FRAME_INDENT);
    } else if (site->name) {
        vrs_print(page->out, "%*scopied by %s\n", INDENT, "", vrs_function_phrase(site->name).text);
    }
    render_origins(page, &site->sources, "out of", topic);
    render_origins(page, &site->destinations, "into", topic);
}

static const char *way_to_pin(const struct vrs_process_report *process)
{
    const char *runtime = process->activity.count ? process->activity.items->device.runtime : NULL;
    return vrs_same_text(runtime, "opencl") ? "map a buffer made with CL_MEM_ALLOC_HOST_PTR."
           : vrs_same_text(runtime, "hip")
               ? "hipHostMalloc or hipHostRegister; in PyTorch, pin_memory=True."
           : vrs_same_text(runtime, "cuda")
               ? "cudaMallocHost or cudaHostRegister; in PyTorch, pin_memory=True."
               : "allocate it through the runtime.";
}

/* The largest after `last`, or at all. The sites are in order of all their traffic, not of a part.
 */
static struct entry next_entry(const struct vrs_process_report *process, enum topic topic,
                               struct entry last)
{
    struct entry next = {0};
    vrs_array_each(site, &process->transfers) {
        const struct vrs_traffic *traffic = traffic_of(site, topic);
        bool is_due = traffic && (!last.site || traffic->bytes < last.traffic->bytes ||
                                  (traffic->bytes == last.traffic->bytes && site > last.site));
        if (is_due && (!next.site || traffic->bytes > next.traffic->bytes))
            next = (struct entry){site, traffic};
    }
    return next;
}

static void render_topic(struct vrs_page *page, enum topic topic, bool is_first)
{
    size_t count = 0;
    vrs_array_each(site, &page->process->transfers)
        count += traffic_of(site, topic) != NULL;
    if (!count)
        return;
    fprintf(page->out, "\n  %s\n", topic == THE_REST && is_first ? "By site" : topics[topic].title);
    if (topic != THE_REST)
        fprintf(page->out, "    %s\n    %s%s%s\n", topics[topic].remedy[0], topics[topic].remedy[1],
                topic == PAGEABLE ? " " : "", topic == PAGEABLE ? way_to_pin(page->process) : "");
    struct entry entry = {0};
    size_t shown = vrs_min(count, page->options->top);
    for (size_t i = 0; i < shown; i++) {
        entry = next_entry(page->process, topic, entry);
        if (entry.site)
            render_entry(page, entry, topic);
    }
    if (shown < count)
        vrs_print(page->out, "%*sand %s\n", INDENT, "", THINGS(count - shown, "other site"));
    page->has_left_out |= shown < count;
}

void vrs_render_transfers(struct vrs_page *page)
{
    bool has_crossings = false, has_pageable = false;
    vrs_array_each(site, &page->process->transfers) {
        has_crossings |= crosses(site);
        has_pageable |= traffic_of(site, PAGEABLE) != NULL;
    }
    if (!has_crossings)
        return;
    fputs("\nBetween host and device\n", page->out);
    render_totals(page, VRS_DIRECTION_HOST_TO_DEVICE);
    render_totals(page, VRS_DIRECTION_DEVICE_TO_HOST);
    for (enum topic topic = PAGEABLE; topic <= THE_REST; topic++)
        render_topic(page, topic, !has_pageable);
}
