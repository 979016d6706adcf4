#include "pass/transfers.h"

#include "base/error.h"
#include "base/units.h"

/* The copies that have all of a key in common. */
struct vrs_route {
    struct key {
        uint32_t stack, name, direction, host_memory;
        struct {
            uint32_t stack, memory; /* its place in the report plus one; 0 for no block */
        } ends[VRS_ENDS];
    } key;
    struct vrs_transfer transfer;
};

void vrs_transfers_deinit(struct vrs_transfers *transfers)
{
    vrs_array_deinit(&transfers->routes);
    vrs_map_deinit(&transfers->numbers);
    *transfers = (struct vrs_transfers){0};
}

void vrs_traffic_add(struct vrs_traffic *sum, const struct vrs_traffic *more)
{
    sum->copies += more->copies;
    sum->unsized += more->unsized;
    sum->untimed += more->untimed;
    sum->bytes = vrs_saturating_add(sum->bytes, more->bytes);
    sum->total_ns = vrs_saturating_add(sum->total_ns, more->total_ns);
    sum->rated_bytes = vrs_saturating_add(sum->rated_bytes, more->rated_bytes);
    sum->rated_ns = vrs_saturating_add(sum->rated_ns, more->rated_ns);
}

static bool add_copy(struct vrs_transfers *transfers, const struct vrs_copy *copy)
{
    struct key key = {copy->stack, copy->name, copy->direction, vrs_host_memory_of(copy)};
    for (enum vrs_end end = VRS_SOURCE; end < VRS_ENDS; end++) {
        key.ends[end].stack = copy->blocks[end] ? copy->blocks[end]->stack : 0;
        key.ends[end].memory = copy->blocks[end] ? copy->blocks[end]->memory + 1 : 0;
    }
    struct vrs_digest digest = vrs_digest_bytes((struct vrs_digest){0}, &key, sizeof key);
    size_t number = vrs_map_get(&transfers->numbers, digest.low, digest.high);
    if (!number &&
        (!vrs_array_push(&transfers->routes, (struct vrs_route){key}) ||
         !vrs_map_put(&transfers->numbers, digest.low, digest.high, transfers->routes.count)))
        return false;

    struct vrs_transfer *sum =
        &transfers->routes.items[(number ?: transfers->routes.count) - 1].transfer;
    struct vrs_traffic traffic = {
        .copies = 1,
        .unsized = !copy->bytes,
        .untimed = !copy->duration_ns,
        .bytes = copy->bytes,
        .total_ns = copy->duration_ns,
        .rated_bytes = copy->duration_ns ? copy->bytes : 0,
        .rated_ns = copy->bytes ? copy->duration_ns : 0,
    };
    vrs_traffic_add(&sum->all, &traffic);
    if (copy->is_repeat)
        vrs_traffic_add(&sum->repeats, &traffic);
    if (copy->is_round_trip)
        vrs_traffic_add(&sum->round_trips, &traffic);
    sum->knows_habits |= copy->is_followed;
    transfers->late_copies += copy->came_too_late;
    return true;
}

bool vrs_transfers_note(struct vrs_transfers *transfers, struct vrs_hindsight *hindsight,
                        const vrs_activity_event *record)
{
    if (!vrs_ties_foresee(hindsight, record))
        return false;
    if (vrs_has_copies_to_tie(hindsight)) /* they will all be added up again */
        return true;
    struct vrs_copy copy = vrs_copy_from(record);
    return add_copy(transfers, &copy);
}

static vrs_status take_copy(void *transfers, const struct vrs_copy *copy)
{
    return add_copy(transfers, copy) ? VRS_OK : vrs_out_of_memory();
}

/* ---- The summary ---------------------------------------------------------------------------- */

static int compare_sites(const struct vrs_transfer *left, const struct vrs_transfer *right)
{
    return vrs_order(left->direction, right->direction)
               ?: vrs_order(left->host_memory, right->host_memory)
               ?: strcmp(left->name ?: "", right->name ?: "");
}

static int by_site(const void *a, const void *b)
{
    const struct vrs_transfer *left = &((const struct vrs_route *)a)->transfer,
                              *right = &((const struct vrs_route *)b)->transfer;
    return vrs_order((uintptr_t)left->stack, (uintptr_t)right->stack) ?: compare_sites(left, right);
}

static int larger_first(const struct vrs_traffic *left, const struct vrs_traffic *right)
{
    return vrs_order(right->bytes, left->bytes) ?: vrs_order(right->total_ns, left->total_ns)
               ?: vrs_order(right->copies, left->copies);
}

static int by_traffic(const void *a, const void *b)
{
    const struct vrs_transfer *left = a, *right = b;
    return larger_first(&left->all, &right->all) ?: compare_sites(left, right)
               ?: vrs_compare_stacks(left->stack, right->stack);
}

static int by_origin(const void *a, const void *b)
{
    const struct vrs_copied_blocks *left = a, *right = b;
    return vrs_order((uintptr_t)left->memory, (uintptr_t)right->memory)
               ?: vrs_order((uintptr_t)left->stack, (uintptr_t)right->stack);
}

static int by_blocks_traffic(const void *a, const void *b)
{
    const struct vrs_copied_blocks *left = a, *right = b;
    return larger_first(&left->traffic, &right->traffic)
               ?: vrs_compare_stacks(left->stack, right->stack) ?: by_origin(a, b);
}

/* The blocks at one end of a site's routes. */
static struct vrs_copy_ends list_ends(const struct vrs_route *routes, size_t count,
                                      enum vrs_end end, const struct vrs_findings *findings)
{
    struct vrs_copied_blocks *all =
        vrs_arena_new(findings->stacks->arena, struct vrs_copied_blocks, count);
    size_t tied = 0;
    for (const struct vrs_route *route = routes; all && route < routes + count; route++)
        if (route->key.ends[end].memory)
            all[tied++] = (struct vrs_copied_blocks){
                &findings->report->memories.items[route->key.ends[end].memory - 1],
                vrs_stack_book_get(findings->stacks, route->key.ends[end].stack),
                route->transfer.all,
                route->transfer.repeats.copies,
                route->transfer.round_trips.copies,
            };
    vrs_sort(all, tied, sizeof *all, by_origin);

    struct vrs_copy_ends ends = {all, 0};
    for (size_t i = 0; i < tied; i++) {
        struct vrs_copied_blocks *last = ends.count ? &all[ends.count - 1] : NULL;
        if (last && by_origin(last, &all[i]) == 0) {
            vrs_traffic_add(&last->traffic, &all[i].traffic);
            last->repeats += all[i].repeats;
            last->round_trips += all[i].round_trips;
        } else {
            all[ends.count++] = all[i];
        }
    }
    vrs_sort(all, ends.count, sizeof *all, by_blocks_traffic);
    return ends;
}

static struct vrs_transfer merge_routes(const struct vrs_route *routes, size_t count,
                                        const struct vrs_findings *findings)
{
    struct vrs_transfer site = routes->transfer;
    for (const struct vrs_route *route = routes + 1; route < routes + count; route++) {
        vrs_traffic_add(&site.all, &route->transfer.all);
        vrs_traffic_add(&site.repeats, &route->transfer.repeats);
        vrs_traffic_add(&site.round_trips, &route->transfer.round_trips);
        site.knows_habits |= route->transfer.knows_habits;
    }
    site.name = vrs_arena_string(findings->stacks->arena, site.name);
    site.sources = list_ends(routes, count, VRS_SOURCE, findings);
    site.destinations = list_ends(routes, count, VRS_DESTINATION, findings);
    return site;
}

vrs_status vrs_transfers_summarise(struct vrs_transfers *transfers,
                                   const struct vrs_findings *findings,
                                   struct vrs_process_report *process)
{
    if (vrs_has_copies_to_tie(findings->hindsight)) {
        vrs_transfers_deinit(transfers);
        vrs_status status = vrs_tie_copies(findings, take_copy, transfers);
        if (status != VRS_OK)
            return status;
    }
    if (transfers->late_copies)
        vrs_trace_warn_aside(
            findings->trace,
            "%s came too long after the call to be tied to blocks. The totals are whole.",
            THINGS(transfers->late_copies, "copy record"));

    vrs_array_each(route, &transfers->routes) {
        route->transfer.stack = vrs_stack_book_get(findings->stacks, route->key.stack);
        route->transfer.name = vrs_trace_name(findings->trace, route->key.name);
        route->transfer.direction = (vrs_direction)route->key.direction;
        route->transfer.host_memory = (vrs_endpoint)route->key.host_memory;
    }
    vrs_array_sort(&transfers->routes, by_site);

    const struct vrs_route *routes = transfers->routes.items;
    size_t count = transfers->routes.count, sites = 0;
    struct vrs_transfer *items = vrs_arena_new(findings->stacks->arena, struct vrs_transfer, count);
    for (size_t first = 0, end = 0; items && first < count; first = end) {
        while (end < count && by_site(&routes[first], &routes[end]) == 0)
            end++;
        items[sites++] = merge_routes(&routes[first], end - first, findings);
    }
    vrs_sort(items, sites, sizeof *items, by_traffic);
    process->transfers.items = items;
    process->transfers.count = sites;
    return VRS_OK;
}
