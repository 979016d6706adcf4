#include "analysis/phases.h"

#include <stdlib.h>

/* Each counts from the innermost; a program that never ends its ranges has millions open. */
enum {
    PATH_NAMES = 6,
    PHASES_HELD = 16,
    PAIRED_SEARCHED = 256,
};

static void release(struct vrs_phase *phase)
{
    if (--phase->holders == 0)
        free(phase);
}

void vrs_whereabouts_release(struct vrs_whereabouts *where)
{
    if (!where || --where->holders)
        return;
    for (size_t i = 0; i < where->count; i++)
        release(where->phases[i]);
    free(where);
}

static void forget_cached(struct vrs_phases *phases)
{
    vrs_whereabouts_release(phases->cached);
    phases->cached = NULL;
}

static void release_chain(struct vrs_phase *phase)
{
    for (struct vrs_phase *earlier; phase; phase = earlier) {
        earlier = phase->earlier;
        release(phase);
    }
}

void vrs_phases_deinit(struct vrs_phases *phases)
{
    forget_cached(phases);
    vrs_map_each(slot, &phases->innermost)
        release_chain((struct vrs_phase *)(uintptr_t)slot->value);
    release_chain(phases->latest_paired);
    vrs_map_deinit(&phases->innermost);
    vrs_map_deinit(&phases->paired);
}

static struct vrs_phase *innermost(const struct vrs_phases *phases, uint64_t thread)
{
    return vrs_map_get_pointer(&phases->innermost, thread, 0);
}

bool vrs_phases_is_repeat(const struct vrs_phases *phases, const vrs_event *event)
{
    return vrs_map_get(&phases->paired, event->range.range, 0);
}

bool vrs_phases_begin(struct vrs_phases *phases, const vrs_event *event, struct vrs_range *range)
{
    uint64_t id = event->range.range;
    size_t size = strlen(event->text) + 1;
    struct vrs_phase *phase = malloc(sizeof *phase + size);
    if (!phase)
        return false;
    *phase = (struct vrs_phase){
        .earlier = id ? phases->latest_paired : innermost(phases, event->thread),
        .range = range,
        .serial = ++phases->last_serial,
        .thread = event->thread,
        .end_ns = UINT64_MAX,
        .holders = 1,
    };
    memcpy(phase->name, event->text, size);
    if (!vrs_map_put(id ? &phases->paired : &phases->innermost, id ?: event->thread, 0,
                     (uintptr_t)phase)) {
        free(phase);
        return false;
    }
    if (id && phase->earlier)
        phase->earlier->later = phase;
    if (id)
        phases->latest_paired = phase;
    forget_cached(phases);
    return true;
}

const struct vrs_phase *vrs_phases_ended_by(const struct vrs_phases *phases, const vrs_event *event)
{
    return event->range.range ? vrs_map_get_pointer(&phases->paired, event->range.range, 0)
                              : innermost(phases, event->thread);
}

static struct vrs_phase *pop(struct vrs_phases *phases, uint64_t thread)
{
    struct vrs_phase *phase = innermost(phases, thread);
    if (phase && phase->earlier)
        vrs_map_probe(&phases->innermost, thread, 0)->value = (uintptr_t)phase->earlier;
    else
        vrs_map_take(&phases->innermost, thread, 0);
    return phase;
}

static struct vrs_phase *unpair(struct vrs_phases *phases, uint64_t id)
{
    struct vrs_phase *phase = (void *)(uintptr_t)vrs_map_take(&phases->paired, id, 0);
    if (!phase)
        return NULL;
    *(phase->later ? &phase->later->earlier : &phases->latest_paired) = phase->earlier;
    if (phase->earlier)
        phase->earlier->later = phase->later;
    return phase;
}

struct vrs_range *vrs_phases_end(struct vrs_phases *phases, const vrs_event *event)
{
    uint64_t id = event->range.range;
    struct vrs_phase *phase = id ? unpair(phases, id) : pop(phases, event->thread);
    if (!phase)
        return NULL;
    struct vrs_range *range = phase->range;
    phase->end_ns = event->time_ns;
    release(phase);
    forget_cached(phases);
    return range;
}

/* Merges the thread's stack with the paired phases, the latest to begin first. */
static size_t gather(const struct vrs_phases *phases, uint64_t thread, bool of_any_thread,
                     struct vrs_phase *found[PHASES_HELD])
{
    struct vrs_phase *nested = innermost(phases, thread) ?: innermost(phases, phases->main_thread);
    struct vrs_phase *paired = phases->latest_paired;
    size_t count = 0, searched = 0;
    while (count < PHASES_HELD && (nested || paired)) {
        if (!paired || (nested && nested->serial > paired->serial)) {
            found[count++] = nested;
            nested = nested->earlier;
            continue;
        }
        if (of_any_thread || paired->thread == thread || paired->thread == phases->main_thread)
            found[count++] = paired;
        paired = ++searched < PAIRED_SEARCHED ? paired->earlier : NULL;
    }
    return count;
}

static bool locate(struct vrs_phases *phases, uint64_t thread)
{
    struct vrs_phase *found[PHASES_HELD];
    size_t count = gather(phases, thread, false, found) ?: gather(phases, thread, true, found);
    forget_cached(phases);
    if (!count)
        return true;
    struct vrs_whereabouts *where = malloc(sizeof *where + count * sizeof *found);
    if (!where)
        return false;
    *where = (struct vrs_whereabouts){1, count};
    for (size_t i = 0; i < count; i++)
        (where->phases[i] = found[i])->holders++;
    phases->cached = where;
    phases->cached_thread = thread;
    return true;
}

bool vrs_phases_hold(struct vrs_phases *phases, uint64_t thread, struct vrs_whereabouts **holder)
{
    bool is_cached = !phases->last_serial || (phases->cached && phases->cached_thread == thread);
    if (!is_cached && !locate(phases, thread))
        return false;
    if (phases->cached)
        phases->cached->holders++;
    vrs_whereabouts_release(*holder);
    *holder = phases->cached;
    return true;
}

const char *vrs_whereabouts_path(const struct vrs_whereabouts *where, struct vrs_arena *arena)
{
    const char *path = where ? vrs_arena_string(arena, where->phases[0]->name) : NULL;
    for (size_t i = 1; path && i < where->count && i <= PATH_NAMES; i++)
        path = vrs_arena_format(arena, "%s > %s", i < PATH_NAMES ? where->phases[i]->name : "...",
                                path);
    return path;
}

bool vrs_whereabouts_from_path(const char *path, struct vrs_whereabouts **holder)
{
    VRS_SCOPED(vrs_phases_deinit) struct vrs_phases phases = {0};
    return (!*path || vrs_phases_begin(&phases, &(vrs_event){.text = path}, NULL)) &&
           vrs_phases_hold(&phases, 0, holder);
}
