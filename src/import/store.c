#include "import/store.h"

#include "base/scope.h"

/*
 * An event is its type, its thread, a mask of the fields that are not 0, those fields, and then its
 * text if its type has one. A field that is a time is kept relative to the event's own.
 */
enum {
    MAX_EVENT_BYTES = (3 + VRS_EVENT_MAX_FIELDS) * VRS_VARINT_MAX + VRS_MAX_EVENT_TEXT + 1
};

struct player {
    struct vrs_source source;
    struct vrs_store store;
    size_t next;
    uint64_t mask; /* of the fields of `event` that are set */
    vrs_event event;
};

void vrs_store_deinit(struct vrs_store *store)
{
    vrs_array_deinit(&store->index);
    vrs_array_deinit(&store->bytes);
}

static void note_time(struct vrs_store *store, uint64_t time_ns)
{
    if (time_ns && (!store->earliest_ns || time_ns < store->earliest_ns))
        store->earliest_ns = time_ns;
}

bool vrs_store_add(struct vrs_store *store, const vrs_event *event)
{
    size_t offset = store->bytes.count, wanted = offset + MAX_EVENT_BYTES;
    if ((wanted > store->bytes.capacity &&
         !vrs_array_grow(&store->bytes.items, &store->bytes.capacity, wanted, 1)) ||
        !vrs_array_push(&store->index, (struct vrs_stored){event->time_ns, offset}))
        return false;
    store->is_unordered |= store->index.count > 1 &&
                           event->time_ns < store->index.items[store->index.count - 2].time_ns;
    note_time(store, event->time_ns);

    const struct vrs_event_schema *schema = vrs_event_schema(event->type);
    uint32_t mask = 0;
    for (unsigned i = 0; i < schema->field_count && i < VRS_EVENT_MAX_FIELDS; i++)
        mask |= (uint32_t)(event->fields[i] != 0) << i;
    uint8_t *at = store->bytes.items + offset;
    at = vrs_varint_put(vrs_varint_put(vrs_varint_put(at, event->type), event->thread), mask);
    for (; mask; mask &= mask - 1) {
        unsigned i = (unsigned)__builtin_ctz(mask);
        bool is_time = schema->kinds[i] == VRS_FIELD_TIME;
        if (is_time)
            note_time(store, event->fields[i]);
        at = vrs_varint_put(at, is_time ? vrs_zigzag(event->fields[i] - event->time_ns)
                                        : event->fields[i]);
    }
    if (schema->has_text) {
        const char *text = event->text ?: "";
        at = mempcpy(at, text, strnlen(text, VRS_MAX_EVENT_TEXT));
        *at++ = '\0';
    }
    store->bytes.count = (size_t)(at - store->bytes.items);
    return true;
}

static vrs_status next_event(struct vrs_source *source, const vrs_event **out)
{
    struct player *player = (struct player *)source;
    const struct vrs_store *store = &player->store;
    vrs_event *event = &player->event;
    *out = player->next < store->index.count ? event : NULL;
    if (!*out)
        return VRS_OK;
    for (uint64_t stale = player->mask; stale; stale &= stale - 1)
        event->fields[__builtin_ctzll(stale)] = 0;

    struct vrs_stored stored = store->index.items[player->next++];
    uint64_t type;
    const uint8_t *at = vrs_varint_get(store->bytes.items + stored.offset, &type);
    at = vrs_varint_get(vrs_varint_get(at, &event->thread), &player->mask);
    event->type = (vrs_event_type)type;
    event->time_ns = vrs_excess(stored.time_ns, store->earliest_ns);
    const struct vrs_event_schema *schema = vrs_event_schema(event->type);
    for (uint64_t mask = player->mask; mask; mask &= mask - 1) {
        unsigned i = (unsigned)__builtin_ctzll(mask);
        at = vrs_varint_get(at, &event->fields[i]);
        if (schema->kinds[i] == VRS_FIELD_TIME)
            event->fields[i] = stored.time_ns + vrs_unzigzag(event->fields[i]) - store->earliest_ns;
    }
    event->text = schema->has_text ? (const char *)at : NULL;
    return VRS_OK;
}

static void rewind_events(struct vrs_source *source)
{
    ((struct player *)source)->next = 0;
}

static double fraction_read(const struct vrs_source *source)
{
    (void)source;
    return 1; /* beside parsing the file, playing it takes no time */
}

static void destroy(struct vrs_source *source)
{
    vrs_store_deinit(&((struct player *)source)->store);
    free(source);
}

static size_t end_of_run(const struct vrs_stored *items, size_t start, size_t count)
{
    size_t end = vrs_min(start + 1, count);
    while (end < count && items[end - 1].time_ns <= items[end].time_ns)
        end++;
    return end;
}

/* Merges each two runs that are in order. Returns how many that makes. */
static size_t merge_runs(const struct vrs_stored *from, size_t count, struct vrs_stored *to)
{
    size_t runs = 0;
    for (size_t left = 0, end; left < count; left = end, runs++) {
        size_t middle = end_of_run(from, left, count), right = middle;
        end = end_of_run(from, middle, count);
        while (left < middle || right < end)
            *to++ = right == end || (left < middle && from[left].time_ns <= from[right].time_ns)
                        ? from[left++]
                        : from[right++];
    }
    return runs;
}

/* Tools write a few long runs, one for each thread or table, so merging those beats qsort. */
static bool sort(struct vrs_store *store)
{
    size_t count = store->index.count;
    VRS_AUTO_FREE struct vrs_stored *spare = reallocarray(NULL, count, sizeof *spare);
    if (!spare)
        return false;
    for (size_t runs = count; runs > 1;) {
        struct vrs_stored *merged = spare;
        runs = merge_runs(store->index.items, count, merged);
        spare = store->index.items;
        store->index.items = merged;
    }
    store->index.capacity = count;
    return true;
}

struct vrs_source *vrs_store_play(struct vrs_store *store)
{
    struct player *player = !store->is_unordered || sort(store) ? malloc(sizeof *player) : NULL;
    if (!player)
        return NULL;
    *player = (struct player){{next_event, rewind_events, fraction_read, destroy}, *store};
    *store = (struct vrs_store){0};
    return &player->source;
}
