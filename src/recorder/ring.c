#include "recorder/ring.h"

#include "base/pages.h"
#include "recorder/clock.h"
#include "recorder/lock.h"
#include "trace/encode.h"
#include "trace/ring_format.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* An idle thread keeps its slot, so slots are small; and there are never too few to go round.
     */
    USUAL_SLOT_COUNT = 4096,
    LEAST_SLOTS_PER_LANE = 4,
    RESERVE_SLOTS = 2, /* the first rack's first; one stays whole while the other is replaced */
    LARGEST_USUAL_RACK = 1 << 20,
};

struct slot {
    size_t rack, index;
};

static struct {
    struct vrs_chunk *racks;
    size_t rack_count, racks_bytes;
    size_t slot_bytes, slot_count, lane_count;
    uint64_t size_bytes, filled_slots;
    struct slot next;            /* where the search goes on: slots are reused in turn */
    _Atomic uint64_t full_until; /* the count of released slots that is worth another search */
    _Atomic uint64_t dropped_events;
    struct vrs_lane reserve;
    uint64_t reserve_failures[RESERVE_SLOTS];
} ring;

void vrs_ring_in_child(void)
{
    for (size_t i = 0; i < ring.rack_count; i++)
        vrs_chunk_release(&ring.racks[i]);
    vrs_pages_free(ring.racks, ring.racks_bytes);
    memset(&ring, 0, sizeof ring);
}

static struct vrs_rack_head *head_of(size_t rack)
{
    return (struct vrs_rack_head *)ring.racks[rack].header;
}

static size_t slots_in(size_t rack)
{
    return vrs_rack_slot_count(ring.racks[rack].size, ring.slot_bytes);
}

static size_t choose_slot_bytes(void)
{
    size_t bytes = VRS_MIN_SLOT_BYTES;
    while (bytes < VRS_MAX_SLOT_BYTES && bytes * USUAL_SLOT_COUNT < vrs_settings.ring_bytes)
        bytes *= 2;
    return bytes;
}

static size_t least_slots(void)
{
    return RESERVE_SLOTS + LEAST_SLOTS_PER_LANE * ring.lane_count;
}

/* Racks double, so that a process that records little takes little of the disk. */
static size_t slots_for_next_rack(void)
{
    uint64_t room = vrs_excess(vrs_settings.ring_bytes, ring.size_bytes + VRS_RACK_HEAD_BYTES);
    size_t allowed = vrs_max(room / ring.slot_bytes, vrs_excess(least_slots(), ring.slot_count));
    size_t usual = vrs_min(ring.slot_count, LARGEST_USUAL_RACK / ring.slot_bytes);
    return vrs_min(allowed, vrs_max(usual, RESERVE_SLOTS + 1));
}

static bool add_rack(size_t slots, struct slot *out)
{
    size_t needed = (ring.rack_count + 1) * sizeof *ring.racks;
    if (needed > ring.racks_bytes) {
        struct vrs_chunk *grown = vrs_pages_grow(ring.racks, ring.racks_bytes, needed * 2);
        if (!grown) {
            vrs_file_fail(ENOMEM);
            return false;
        }
        ring.racks = grown;
        ring.racks_bytes = needed * 2;
    }
    struct vrs_chunk *rack = &ring.racks[ring.rack_count];
    if (!vrs_file_add_chunk(VRS_RACK_LANE, VRS_RACK_HEAD_BYTES + slots * ring.slot_bytes, rack))
        return false;
    *out = (struct slot){ring.rack_count, ring.rack_count ? 0 : RESERVE_SLOTS};
    ring.size_bytes += rack->size;
    ring.slot_count += slots_in(ring.rack_count++);
    return true;
}

static uint64_t offset_of(size_t rack, const void *part)
{
    return ring.racks[rack].offset + (uint64_t)((const char *)part - (char *)head_of(rack));
}

static bool is_free(struct slot slot)
{
    struct vrs_slot_entry *entry = &head_of(slot.rack)->entries[slot.index];
    if (!entry->tag)
        return true;
    if (ring.racks[slot.rack].is_mapped)
        return __atomic_load_n(&entry->released, __ATOMIC_ACQUIRE) == entry->tag;
    return vrs_file_read_word(offset_of(slot.rack, &entry->released)) == entry->tag;
}

static struct slot after(struct slot slot)
{
    if (slot.index + 1 < slots_in(slot.rack))
        return (struct slot){slot.rack, slot.index + 1};
    if (slot.rack + 1 < ring.rack_count)
        return (struct slot){slot.rack + 1, 0};
    return (struct slot){0, RESERVE_SLOTS};
}

static bool find_slot(struct slot *out)
{
    *out = ring.next;
    if (ring.rack_count && !head_of(out->rack)->entries[out->index].tag)
        return true;
    size_t new_slots = slots_for_next_rack();
    if (new_slots)
        return add_rack(new_slots, out);

    uint64_t released = vrs_file_read_word(VRS_RING_WORD(released_slots));
    if (released < ring.full_until)
        return false;
    for (size_t i = RESERVE_SLOTS; i < ring.slot_count; i++, *out = after(*out))
        if (is_free(*out))
            return true;
    ring.full_until = released + 1;
    return false;
}

static bool set_tag(struct slot slot, uint64_t tag)
{
    uint64_t *word = &head_of(slot.rack)->entries[slot.index].tag;
    __atomic_store_n(word, tag, __ATOMIC_SEQ_CST);
    return ring.racks[slot.rack].is_mapped ||
           vrs_file_write(offset_of(slot.rack, word), word, sizeof *word);
}

/* The slot has no tag while its header changes, so a kill never leaves a tag on half a header. */
static bool occupy(struct slot slot, struct vrs_lane *lane)
{
    uint64_t tag = vrs_slot_tag(lane->id, lane->slots_taken);
    void *start = (char *)(head_of(slot.rack) + 1) + slot.index * ring.slot_bytes;
    struct vrs_chunk chunk = {start, ring.slot_bytes, offset_of(slot.rack, start),
                              ring.racks[slot.rack].is_mapped, .is_slot = true};
    if (!set_tag(slot, 0))
        return false;
    *chunk.header = vrs_make_chunk_header(chunk.size, lane->id, VRS_CODEC_NONE, vrs_tag_stamp(tag));
    if (!(chunk.is_mapped || vrs_file_write(chunk.offset, chunk.header, sizeof *chunk.header)) ||
        !set_tag(slot, tag))
        return false;
    lane->slots_taken++;
    vrs_lane_begin(lane, &chunk);
    return true;
}

static void count_lane(void)
{
    ring.slot_bytes = choose_slot_bytes();
    ring.lane_count++;
    uint64_t most = vrs_max(vrs_settings.ring_bytes / ring.slot_bytes, least_slots());
    vrs_file_write_word(VRS_RING_WORD(slot_bytes), ring.slot_bytes);
    vrs_file_write_word(VRS_RING_WORD(spare_slots), most - RESERVE_SLOTS - ring.lane_count);
}

bool vrs_ring_is_full(const struct vrs_lane *lane)
{
    return lane->chunk.is_mapped &&
           vrs_file_read_word(VRS_RING_WORD(released_slots)) < ring.full_until;
}

bool vrs_ring_advance(struct vrs_lane *lane)
{
    if (!lane->is_in_ring)
        count_lane();
    lane->is_in_ring = true;
    struct slot slot;
    if (!find_slot(&slot) || !occupy(slot, lane))
        return false;
    ring.next = after(slot);
    if (lane->slots_taken > 1)
        vrs_file_write_word(VRS_RING_WORD(filled_slots), ++ring.filled_slots);
    return true;
}

static void note_drop(void)
{
    uint64_t now_ns = vrs_clock_now(), count = ++ring.dropped_events;
    if (count == 1)
        vrs_file_write_word(VRS_RING_WORD(first_drop_ns), now_ns);
    vrs_file_raise_word(VRS_RING_WORD(last_drop_ns), now_ns);
    vrs_file_raise_word(VRS_RING_WORD(dropped_events), count);
    vrs_file_count_lost();
}

void vrs_ring_note_drop(void)
{
    if (vrs_file_is_mapped()) {
        note_drop();
    } else {
        VRS_HOLD_LOCK;
        note_drop();
    }
}

static bool advance_reserve(void)
{
    ring.reserve.id = VRS_RESERVE_LANE;
    struct slot slot = {0, ring.reserve.slots_taken % RESERVE_SLOTS};
    uint64_t *failures = &ring.reserve_failures[slot.index];
    for (*failures = is_free(slot) ? 0 : *failures; *failures; --*failures)
        note_drop();
    return occupy(slot, &ring.reserve);
}

static void append_to_reserve(vrs_event_type type, const void *fields, size_t size)
{
    struct vrs_lane *lane = &ring.reserve;
    uint8_t *record = lane->at;
    vrs_lane_publish(lane, vrs_encode_event(record, &lane->deltas, type, vrs_clock_now(), fields,
                                            size, NULL, 0));
    if (!lane->chunk.is_mapped &&
        !vrs_file_write_through(&lane->chunk, record, (size_t)(lane->at - record)) &&
        type != VRS_EVENT_THREAD)
        vrs_file_count_lost();
}

bool vrs_ring_keep_failure(const void *fields, size_t size)
{
    if (vrs_mode() != VRS_MODE_RECORDING || !ring.rack_count ||
        (ring.reserve.room < (size_t)2 * VRS_EVENT_ROOM && !advance_reserve()))
        return false;
    vrs_thread_event who = {(uint64_t)syscall(SYS_gettid), vrs_clock_ns(CLOCK_REALTIME)};
    append_to_reserve(VRS_EVENT_THREAD, &who, sizeof who);
    append_to_reserve(VRS_EVENT_FAILURE, fields, size);
    ring.reserve_failures[(ring.reserve.slots_taken - 1) % RESERVE_SLOTS]++;
    return true;
}
