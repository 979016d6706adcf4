#include "resource/lanes.h"

#include "base/scope.h"

/* Nobody says when a stream is destroyed. So beyond this many, a new one inherits an old lane. */
enum {
    MOST_LANES = 64
};

bool vrs_lanes_init(struct vrs_lanes *lanes, const vrs_resource *upstream, enum vrs_fit fit)
{
    *lanes = (struct vrs_lanes){0};
    lanes->ops = vrs_resource_stream_ops(upstream, &lanes->state);
    return vrs_free_pieces_init(&lanes->idle.pieces, fit);
}

void vrs_lanes_deinit(struct vrs_lanes *lanes)
{
    while (lanes->first) {
        if (lanes->first->event && !vrs_lane_is_empty(lanes->first))
            lanes->ops->synchronize(lanes->state, lanes->first->event);
        vrs_lanes_drop(lanes, lanes->first);
    }
    vrs_free_pieces_deinit(&lanes->idle.pieces);
}

static void unlink_lane(struct vrs_lanes *lanes, const struct vrs_stream_lane *lane)
{
    struct vrs_stream_lane **link = &lanes->first;
    while (*link != lane)
        link = &(*link)->next;
    *link = lane->next;
    lanes->count--;
}

static struct vrs_stream_lane *put_first(struct vrs_lanes *lanes, struct vrs_stream_lane *lane)
{
    lane->next = lanes->first;
    lanes->first = lane;
    lanes->count++;
    return lane;
}

static void destroy_event(const struct vrs_lanes *lanes, void *event)
{
    if (event)
        lanes->ops->destroy_event(lanes->state, event);
}

struct vrs_stream_lane *vrs_lanes_search(struct vrs_lanes *lanes, const struct vrs_caller *caller)
{
    for (struct vrs_stream_lane *lane = lanes->first; lane; lane = lane->next)
        if (vrs_lane_belongs_to(lane, caller)) {
            unlink_lane(lanes, lane);
            return put_first(lanes, lane);
        }
    return NULL;
}

/* The least recently used lane, or better an empty one, which needs no wait. */
static struct vrs_stream_lane *choose_heirloom(const struct vrs_lanes *lanes)
{
    struct vrs_stream_lane *empty = NULL, *oldest = NULL;
    for (struct vrs_stream_lane *lane = lanes->first; lane; lane = lane->next) {
        if (lane->waiters)
            continue;
        if (vrs_lane_is_empty(lane))
            empty = lane;
        else if (!lane->is_unmarked)
            oldest = lane;
    }
    return empty ?: oldest;
}

static struct vrs_stream_lane *inherit(struct vrs_lanes *lanes, const struct vrs_caller *caller)
{
    struct vrs_stream_lane *lane = choose_heirloom(lanes);
    if (!lane || !(vrs_lane_is_empty(lane) || vrs_lanes_wait(lanes, lane, caller)))
        return NULL;
    destroy_event(lanes, lane->event);
    unlink_lane(lanes, lane);
    *lane = (struct vrs_stream_lane){.id = caller->id, .is_unmarked = true, .pieces = lane->pieces};
    return put_first(lanes, lane);
}

struct vrs_stream_lane *vrs_lanes_open(struct vrs_lanes *lanes, const struct vrs_caller *caller)
{
    struct vrs_stream_lane *inherited = lanes->count >= MOST_LANES ? inherit(lanes, caller) : NULL;
    if (inherited)
        return inherited;
    VRS_AUTO_FREE struct vrs_stream_lane *lane = malloc(sizeof *lane);
    if (!lane)
        return inherit(lanes, caller);
    *lane = (struct vrs_stream_lane){.id = caller->id, .is_unmarked = true};
    return vrs_free_pieces_init(&lane->pieces, lanes->idle.pieces.fit)
               ? put_first(lanes, vrs_take(lane))
               : inherit(lanes, caller);
}

void vrs_lanes_drop(struct vrs_lanes *lanes, struct vrs_stream_lane *lane)
{
    unlink_lane(lanes, lane);
    destroy_event(lanes, lane->event);
    vrs_free_pieces_deinit(&lane->pieces);
    free(lane);
}

bool vrs_lanes_wait(const struct vrs_lanes *lanes, const struct vrs_stream_lane *lane,
                    const struct vrs_caller *caller)
{
    if (lane == &lanes->idle || (caller && vrs_lane_belongs_to(lane, caller)))
        return true;
    return caller && !lane->is_unmarked &&
           lanes->ops->wait(lanes->state, caller->stream, lane->event) == VRS_OK;
}
