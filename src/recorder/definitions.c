#include "recorder/definitions.h"

#include "base/launcher.h"
#include "base/map.h"
#include "base/pages.h"
#include "base/system.h"
#include "recorder/clock.h"
#include "recorder/lane.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

#include <errno.h>
#include <unistd.h>

#define TYPE_COUNT (VRS_RECORD_JOIN - VRS_RECORD_PROCESS + 1)

static struct vrs_lane lane = {.id = VRS_DEFINITIONS_LANE};
static bool was_forked;

static struct {
    vrs_id last_id;
    struct vrs_map ids; /* by the digest of their content */
} types[TYPE_COUNT];

/* The records that every file of this program needs. The space after them is scratch. */
static struct {
    uint8_t *records;
    size_t size, capacity;
} journal;

static bool belongs_to_one_file(enum vrs_record_type type)
{
    return type == VRS_RECORD_PROCESS || type == VRS_RECORD_STACK || type == VRS_RECORD_JOIN ||
           type == VRS_RECORD_SYMBOL || type == VRS_RECORD_NOTICE;
}

static bool write_record(const uint8_t *record, size_t size)
{
    size_t room = size + VRS_VARINT_MAX;
    if (lane.room < room && !vrs_lane_advance(&lane, room))
        return false;
    uint8_t *start = lane.at;
    vrs_lane_publish(&lane, mempcpy(start, record, size));
    if (!lane.chunk.is_mapped)
        vrs_file_write_through(&lane.chunk, start, size);
    return vrs_mode() == VRS_MODE_RECORDING;
}

static bool store(const struct vrs_definition *definition)
{
    size_t needed = journal.size + vrs_definition_room(definition);
    if (needed > journal.capacity) {
        uint8_t *grown = vrs_pages_grow(journal.records, journal.capacity, needed * 2);
        if (!grown) {
            vrs_file_fail(ENOMEM);
            return false;
        }
        journal.records = grown;
        journal.capacity = needed * 2;
    }
    uint8_t *record = journal.records + journal.size;
    size_t size = (size_t)(vrs_encode_definition(record, definition) - record);
    if (!belongs_to_one_file(definition->type))
        journal.size += size;
    return !vrs_file_exists() || write_record(record, size);
}

/* Neither the arguments nor the environment: both hold people's tokens. */
static bool store_process(void)
{
    char host[HOST_NAME_MAX + 1] = "", boot_id[VRS_BOOT_ID_SIZE];
    gethostname(host, sizeof host - 1);
    struct vrs_launcher_rank rank = vrs_launcher_rank();
    return store(&(struct vrs_definition){
        VRS_RECORD_PROCESS,
        VRS_TEXTS(host, program_invocation_short_name, vrs_boot_id(boot_id)),
        VRS_FIELDS((uint64_t)getpid() + 1, (uint64_t)getppid() + 1, (uint64_t)(rank.number + 1),
                   was_forked ? VRS_PROCESS_FORKED : 0, vrs_clock.origin_unix_ns,
                   vrs_process_birth(getpid()), rank.count),
    });
}

static bool replay_journal(void)
{
    for (size_t offset = 0; offset < journal.size;) {
        const uint8_t *record = journal.records + offset;
        uint64_t body_size;
        size_t size = (size_t)(vrs_varint_get(record + 1, &body_size) - record);
        size += body_size;
        if (!write_record(record, size))
            return false;
        offset += size;
    }
    return true;
}

bool vrs_definitions_open(void)
{
    if (vrs_mode() != VRS_MODE_RECORDING)
        return false;
    return vrs_file_exists() ||
           (vrs_file_create() && store_process() && vrs_file_take_name() && replay_journal());
}

vrs_id vrs_definitions_next_id(enum vrs_record_type type)
{
    vrs_id *last_id = &types[type - VRS_RECORD_PROCESS].last_id;
    return *last_id + 1 < VRS_MAX_ID ? ++*last_id : 0;
}

bool vrs_definitions_add(const struct vrs_definition *definition)
{
    return (!belongs_to_one_file(definition->type) || vrs_definitions_open()) && store(definition);
}

vrs_id vrs_definitions_find(enum vrs_record_type type, struct vrs_digest content)
{
    return vrs_map_get(&types[type - VRS_RECORD_PROCESS].ids, content.low, content.high);
}

vrs_id vrs_definitions_add_unique(const struct vrs_definition *definition,
                                  struct vrs_digest content, vrs_id id)
{
    if (!id || !vrs_definitions_add(definition))
        return 0;
    if (!vrs_map_put(&types[definition->type - VRS_RECORD_PROCESS].ids, content.low, content.high,
                     id))
        vrs_file_fail(ENOMEM);
    return id;
}

vrs_id vrs_definitions_add_text(enum vrs_record_type type, const char *text,
                                struct vrs_digest content)
{
    vrs_id id = vrs_definitions_find(type, content);
    if (id)
        return id;
    id = vrs_definitions_next_id(type);
    struct vrs_definition record = {type, VRS_TEXTS(text), VRS_FIELDS(id)};
    return vrs_definitions_add_unique(&record, content, id);
}

vrs_id vrs_definitions_add_stack(uint64_t *fields, size_t depth, vrs_stack_end end)
{
    size_t count = VRS_STACK_HEAD_FIELDS + 2 * depth;
    fields[1] = end;
    struct vrs_digest content =
        vrs_digest_bytes((struct vrs_digest){0}, fields + 1, (count - 1) * sizeof *fields);

    VRS_HOLD_LOCK;
    vrs_id id = vrs_definitions_find(VRS_RECORD_STACK, content);
    if (id)
        return id;
    fields[0] = vrs_definitions_next_id(VRS_RECORD_STACK);
    struct vrs_definition record = {VRS_RECORD_STACK, .fields = fields, .field_count = count};
    return vrs_definitions_add_unique(&record, content, fields[0]);
}

void vrs_definitions_in_child(void)
{
    was_forked = true;
    vrs_lane_reset(&lane);
    for (unsigned i = 0; i < TYPE_COUNT; i++) {
        if (belongs_to_one_file(VRS_RECORD_PROCESS + i)) {
            vrs_map_deinit(&types[i].ids);
            types[i].last_id = 0;
        }
    }
}
