/* From the pickle's dicts to entries, for every version of the format. */
#include "base/error.h"
#include "import/snapshot.h"

#include <stdio.h>

enum {
    MAX_DEVICES = 1024
};

static const struct action {
    const char *name;
    enum vrs_snapshot_action action;
    bool is_segment, is_mapped;
} actions[] = {
    {"alloc", VRS_SNAPSHOT_TAKE},
    {"free_requested", VRS_SNAPSHOT_ASK_TO_GIVE},
    {"free_completed", VRS_SNAPSHOT_GIVE},
    {"free", VRS_SNAPSHOT_GIVE}, /* which PyTorch's viewer takes too */
    {"segment_alloc", VRS_SNAPSHOT_TAKE, true},
    {"segment_free", VRS_SNAPSHOT_GIVE, true},
    {"segment_map", VRS_SNAPSHOT_TAKE, true, true},
    {"segment_unmap", VRS_SNAPSHOT_GIVE, true, true},
    {"oom", VRS_SNAPSHOT_FAIL},
};

/* A dict in a list, and how an error speaks of it. */
struct record {
    struct vrs_torch_snapshot *snapshot;
    struct vrs_values dict;
    const char *list_name;
    size_t index;
};

static struct record open_record(struct vrs_torch_snapshot *snapshot, struct vrs_values list,
                                 const char *list_name, size_t index)
{
    return (struct record){snapshot, vrs_snapshot_dict(snapshot, list.items[index]), list_name,
                           index};
}

static void reject(const struct record *record, const char *key)
{
    struct vrs_torch_snapshot *snapshot = record->snapshot;
    if (snapshot->status == VRS_OK)
        snapshot->status = vrs_fail(
            VRS_ERROR_FORMAT,
            "%s is not a memory snapshot as PyTorch writes it: %s[%zu] has no valid \"%s\". Save "
            "it with torch.cuda.memory._dump_snapshot()",
            snapshot->pickle.path, record->list_name, record->index, key);
}

#define GET(record, key) vrs_dict_get((record)->dict, (record)->snapshot->words.key)
#define OPTIONAL(record, key) vrs_pickle_integer(&(record)->snapshot->pickle, GET(record, key))
#define REQUIRED(record, key, most) required(record, GET(record, key), #key, most)

static uint64_t required(const struct record *record, vrs_value value, const char *key,
                         uint64_t most)
{
    uint64_t number = vrs_pickle_integer(&record->snapshot->pickle, value);
    if (vrs_value_is_integer(value) && number <= most)
        return number;
    reject(record, key);
    return 0;
}

static void add(struct vrs_torch_snapshot *snapshot, vrs_snapshot_entries *entries,
                const struct vrs_snapshot_entry *entry)
{
    vrs_snapshot_fits(snapshot, vrs_array_push(entries, *entry));
}

/* Until PyTorch 2.1, a block's frames and requested size were in its `history`. */
static struct vrs_snapshot_entry read_block(const struct record *block, uint64_t address,
                                            uint64_t size_bytes, uint64_t stream)
{
    struct vrs_values history = vrs_snapshot_list(block->snapshot, GET(block, history));
    struct record old =
        history.count ? open_record(block->snapshot, history, "history", 0) : *block;
    uint64_t requested_bytes = OPTIONAL(block, requested_size) ?: OPTIONAL(&old, real_size);
    return (struct vrs_snapshot_entry){
        .address = address,
        .bytes = vrs_min(requested_bytes ?: size_bytes, size_bytes),
        .stream = stream,
        .frames = GET(block, frames) ?: GET(&old, frames),
        .is_rounded = !requested_bytes && size_bytes,
    };
}

static bool is_in_private_pool(const struct record *segment)
{
    struct vrs_values id = vrs_snapshot_list(segment->snapshot, GET(segment, segment_pool_id));
    for (size_t i = 0; i < id.count; i++)
        if (vrs_pickle_integer(&segment->snapshot->pickle, id.items[i]))
            return true;
    return false;
}

static void read_segment(const struct record *segment, struct vrs_snapshot_book *book)
{
    struct vrs_torch_snapshot *snapshot = segment->snapshot;
    struct vrs_snapshot_entry whole = {
        .bytes = REQUIRED(segment, total_size, INT64_MAX),
        .stream = OPTIONAL(segment, stream),
        .frames = GET(segment, frames),
        .is_segment = true,
        .is_mapped = OPTIONAL(segment, is_expandable) != 0,
        .may_be_mapped = !GET(segment, is_expandable),
    };
    uint64_t address = whole.address = REQUIRED(segment, address, UINT64_MAX);
    add(snapshot, &book->final, &whole);

    char name[64];
    snprintf(name, sizeof name, "%s[%zu].blocks", segment->list_name, segment->index);
    bool is_private = is_in_private_pool(segment);
    struct vrs_values blocks = vrs_snapshot_list(snapshot, GET(segment, blocks));
    for (size_t i = 0; i < blocks.count && snapshot->status == VRS_OK; i++) {
        struct record block = open_record(snapshot, blocks, name, i);
        uint64_t size_bytes = REQUIRED(&block, size, INT64_MAX);
        address = OPTIONAL(&block, address) ?: address;
        if (!GET(&block, state)) {
            reject(&block, "state");
        } else if (GET(&block, state) != snapshot->words.inactive) {
            struct vrs_snapshot_entry entry = read_block(&block, address, size_bytes, whole.stream);
            add(snapshot, &book->final, &entry);
        } else if (is_private) {
            book->private_cache_bytes = vrs_saturating_add(book->private_cache_bytes, size_bytes);
        }
        address += size_bytes;
    }
}

static void read_segments(struct vrs_torch_snapshot *snapshot, vrs_value list, bool are_pinned)
{
    struct vrs_values segments = vrs_snapshot_list(snapshot, list);
    for (size_t i = 0; i < segments.count && snapshot->status == VRS_OK; i++) {
        struct record segment =
            open_record(snapshot, segments, are_pinned ? "host_segments" : "segments", i);
        size_t device =
            GET(&segment, device) && !are_pinned ? REQUIRED(&segment, device, MAX_DEVICES - 1) : 0;
        if (are_pinned)
            read_segment(&segment, &snapshot->pinned);
        else if (vrs_snapshot_fits(snapshot, vrs_array_extend(&snapshot->devices, device + 1)))
            read_segment(&segment, &snapshot->devices.items[device]);
    }
}

static void read_entry(const struct record *record, const struct action *action,
                       struct vrs_snapshot_book *book)
{
    struct vrs_torch_snapshot *snapshot = record->snapshot;
    bool is_failure = action->action == VRS_SNAPSHOT_FAIL;
    uint64_t time_us = OPTIONAL(record, time_us);
    struct vrs_snapshot_entry entry = {
        .bytes = REQUIRED(record, size, INT64_MAX),
        .stream = OPTIONAL(record, stream),
        .time_us = time_us <= VRS_SNAPSHOT_MAX_TIME_US ? time_us : 0,
        .frames = GET(record, frames),
        .labels = {GET(record, user_metadata), GET(record, compile_context)},
        .action = action->action,
        .is_segment = action->is_segment,
        .is_mapped = action->is_mapped,
        .has_address = !is_failure || vrs_value_is_integer(GET(record, device_free)),
    };
    entry.address = is_failure ? OPTIONAL(record, device_free) : REQUIRED(record, addr, UINT64_MAX);
    if (entry.time_us)
        snapshot->first_us = vrs_min(snapshot->first_us ?: UINT64_MAX, entry.time_us);
    snapshot->last_us = vrs_max(snapshot->last_us, entry.time_us);
    add(snapshot, &book->history, &entry);
}

/* Actions that change no figure, such as "snapshot" and "annotate", are passed over. */
static void read_history(struct vrs_torch_snapshot *snapshot, vrs_value list, const char *name,
                         struct vrs_snapshot_book *book)
{
    vrs_value known[VRS_COUNT(actions)];
    for (size_t i = 0; i < VRS_COUNT(actions); i++)
        known[i] = vrs_pickle_find_text(&snapshot->pickle, actions[i].name);
    struct vrs_values entries = vrs_snapshot_list(snapshot, list);
    for (size_t i = 0; i < entries.count && snapshot->status == VRS_OK; i++) {
        struct record record = open_record(snapshot, entries, name, i);
        vrs_value action = GET(&record, action);
        if (!vrs_value_has_tag(action, VRS_VALUE_TEXT))
            reject(&record, "action");
        for (size_t j = 0; action && j < VRS_COUNT(actions); j++)
            if (action == known[j])
                read_entry(&record, &actions[j], book);
    }
}

static void read_device_traces(struct vrs_torch_snapshot *snapshot, vrs_value list)
{
    struct vrs_values traces = vrs_snapshot_list(snapshot, list);
    for (size_t i = 0; i < traces.count && snapshot->status == VRS_OK; i++) {
        char name[48];
        snprintf(name, sizeof name, "device_traces[%zu]", i);
        if (i == MAX_DEVICES || !vrs_pickle_is(&snapshot->pickle, traces.items[i], VRS_OBJECT_LIST))
            reject(&(struct record){snapshot, .list_name = "device_traces", i}, "device");
        else if (vrs_snapshot_fits(snapshot, vrs_array_extend(&snapshot->devices, i + 1)))
            read_history(snapshot, traces.items[i], name, &snapshot->devices.items[i]);
    }
}

static struct vrs_snapshot_words find_words(const struct vrs_pickle *pickle)
{
#define WORD(word) .word = vrs_pickle_find_text(pickle, #word)
    return (struct vrs_snapshot_words){
        WORD(action),
        WORD(addr),
        WORD(address),
        WORD(blocks),
        WORD(compile_context),
        WORD(device),
        WORD(device_free),
        WORD(filename),
        WORD(frames),
        WORD(history),
        WORD(inactive),
        WORD(is_expandable),
        WORD(line),
        WORD(name),
        WORD(real_size),
        WORD(requested_size),
        WORD(segment_pool_id),
        WORD(size),
        WORD(stage),
        WORD(state),
        WORD(stream),
        WORD(time_us),
        WORD(total_size),
        WORD(user_metadata),
    };
#undef WORD
}

void vrs_snapshot_read_books(struct vrs_torch_snapshot *snapshot)
{
    const struct vrs_pickle *pickle = &snapshot->pickle;
    snapshot->words = find_words(pickle);
    struct vrs_values root = vrs_snapshot_dict(snapshot, pickle->root);
    vrs_value segments = vrs_snapshot_get(snapshot, root, "segments") ?: pickle->root;
    if (!vrs_pickle_is(pickle, segments, VRS_OBJECT_LIST)) {
        snapshot->status = vrs_fail(VRS_ERROR_FORMAT,
                                    "%s is a pickle, but not a memory snapshot: it has no list of "
                                    "segments. Save one with torch.cuda.memory._dump_snapshot()",
                                    pickle->path);
        return;
    }
    read_segments(snapshot, segments, false);
    read_device_traces(snapshot, vrs_snapshot_get(snapshot, root, "device_traces"));
    read_segments(snapshot, vrs_snapshot_get(snapshot, root, "host_segments"), true);
    read_history(snapshot, vrs_snapshot_get(snapshot, root, "host_traces"), "host_traces",
                 &snapshot->pinned);
    snapshot->annotations =
        vrs_snapshot_list(snapshot, vrs_snapshot_get(snapshot, root, "external_annotations"));
}
