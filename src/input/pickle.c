#include "input/pickle.h"

#include "base/error.h"
#include "base/units.h"
#include "input/pickle_opcodes.h"

enum {
    MAX_INDEX = UINT32_MAX >> VRS_VALUE_TAG_BITS,
    OTHER_VALUE = 1 << VRS_VALUE_TAG_BITS, /* object 0 is "absent" */
    /* An object takes 16 bytes here, and may take one in the file. A snapshot's take over 10. */
    BYTES_PER_OBJECT = 4,
    OBJECTS_FOR_ANY_FILE = 1 << 18,
    EFFORT_PER_BYTE = 4,
    EFFORT_FOR_ANY_FILE = 1 << 18,
};

struct machine {
    struct vrs_pickle *pickle;
    struct vrs_infile *file;
    uint64_t offset; /* of the opcode in hand */
    const struct opcode *opcode;
    VRS_ARRAY(vrs_value) stack, memo;
    size_t marks[VRS_PICKLE_MAX_NESTING + 1], depth; /* marks[0] is the stack's bottom */
    struct vrs_map lists;                            /* the digest of some items -> their place */
};

static void machine_deinit(struct machine *machine)
{
    vrs_array_deinit(&machine->stack);
    vrs_array_deinit(&machine->memo);
    vrs_map_deinit(&machine->lists);
}

static vrs_status cut_short(const struct machine *machine)
{
    const struct vrs_infile *file = machine->file;
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s ends in the middle of a record (byte %ju). Was it still being written?",
                    file->path, (uintmax_t)vrs_infile_offset(file, file->end));
}

static vrs_status damaged(const struct machine *machine, const char *fault)
{
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is a damaged pickle: %s %s (byte %ju). Copy or save it again, in binary "
                    "mode",
                    machine->file->path, machine->opcode->name ?: "a byte", fault,
                    (uintmax_t)machine->offset);
}

static vrs_status over_limit(const struct machine *machine, const char *what, const char *limit)
{
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s has %s than the limit of %s (byte %ju). Is it really a memory snapshot?",
                    machine->file->path, what, limit, (uintmax_t)machine->offset);
}

static vrs_status refuse_code(const struct machine *machine)
{
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is a pickle that would run code (opcode %s, byte %ju), and was not read. "
                    "A memory snapshot holds only dicts, lists, strings and numbers: save it "
                    "with torch.cuda.memory._dump_snapshot()",
                    machine->file->path, machine->opcode->name, (uintmax_t)machine->offset);
}

static inline vrs_status push(struct machine *machine, vrs_value value)
{
    return likely(vrs_array_push(&machine->stack, value)) ? VRS_OK : vrs_out_of_memory();
}

static inline vrs_status push_index(struct machine *machine, size_t index, enum vrs_value_tag tag)
{
    return likely(index <= MAX_INDEX) ? push(machine, (vrs_value)index << VRS_VALUE_TAG_BITS | tag)
                                      : over_limit(machine, "more values", COUNT(MAX_INDEX));
}

static inline vrs_status push_integer(struct machine *machine, uint64_t number)
{
    if (number <= MAX_INDEX)
        return push_index(machine, number, VRS_VALUE_SMALL);
    if (!vrs_array_push(&machine->pickle->integers, number))
        return vrs_out_of_memory();
    return push_index(machine, machine->pickle->integers.count - 1, VRS_VALUE_INTEGER);
}

/* Relies on the window's padding. */
static inline uint64_t load(const char *at, size_t bytes)
{
    return bytes < 8 ? vrs_load64(at) & ((UINT64_C(1) << 8 * bytes) - 1) : vrs_load64(at);
}

/* Two's complement, in which an unsigned word may need a ninth byte. */
static inline vrs_status push_long(struct machine *machine, const char *at, size_t bytes)
{
    if (bytes > 9 || (bytes == 9 && at[8]))
        return push(machine, OTHER_VALUE);
    bool is_negative = bytes && bytes < 8 && at[bytes - 1] & 0x80;
    return push_integer(machine, load(at, bytes) | (is_negative ? UINT64_MAX << 8 * bytes : 0));
}

static vrs_status push_text(struct machine *machine, const char *at, size_t length)
{
    struct vrs_pickle *pickle = machine->pickle;
    struct vrs_digest key = vrs_digest_bytes((struct vrs_digest){0}, at, length);
    vrs_value known = (vrs_value)vrs_map_get(&pickle->texts_by_digest, key.low, key.high);
    if (known)
        return push(machine, known);
    struct vrs_pickle_text text = {vrs_arena_substring(&pickle->arena, at, length), length};
    size_t index = pickle->texts.count;
    if (!text.text || !vrs_array_push(&pickle->texts, text) ||
        !vrs_map_put(&pickle->texts_by_digest, key.low, key.high,
                     index << VRS_VALUE_TAG_BITS | VRS_VALUE_TEXT))
        return vrs_out_of_memory();
    return push_index(machine, index, VRS_VALUE_TEXT);
}

static inline vrs_status push_counted(struct machine *machine, uint64_t length)
{
    struct vrs_infile *file = machine->file;
    if (unlikely(length > VRS_PICKLE_MAX_TEXT_BYTES))
        return over_limit(machine, "a longer string", BYTES(VRS_PICKLE_MAX_TEXT_BYTES));
    if (unlikely(length > vrs_infile_left(file))) {
        vrs_status status = vrs_infile_fill(file, length);
        if (status != VRS_OK || length > vrs_infile_left(file))
            return status ?: cut_short(machine);
    }
    const char *at = file->at;
    file->at += length;
    return machine->opcode->operation == LONG ? push_long(machine, at, length)
                                              : push_text(machine, at, length);
}

static inline size_t above_mark(const struct machine *machine)
{
    return machine->stack.count - machine->marks[machine->depth];
}

/* Pops `count` values, or those since the last mark. They stay readable until the next push. */
static inline vrs_status pop(struct machine *machine, size_t count, struct vrs_values *out)
{
    if (count == TO_MARK ? !machine->depth : count > above_mark(machine))
        return damaged(machine, "lacks its items");
    if (count == TO_MARK) {
        count = above_mark(machine);
        machine->depth--;
    }
    machine->stack.count -= count;
    *out = (struct vrs_values){machine->stack.items + machine->stack.count, count};
    return VRS_OK;
}

/* A full object moves to the end of the items, so those that others share never change. */
static vrs_status add_items(struct machine *machine, struct vrs_pickle_object *object,
                            struct vrs_values added)
{
    __auto_type items = &machine->pickle->items;
    size_t count = object->count + added.count;
    if (count > object->capacity) {
        size_t first = items->count, capacity = count + object->count;
        if (first + capacity > UINT32_MAX)
            return over_limit(machine, "more items", COUNT(UINT32_MAX));
        if (!vrs_array_extend(items, first + capacity))
            return vrs_out_of_memory();
        memcpy(items->items + first, items->items + object->first,
               object->count * sizeof(vrs_value));
        object->first = (uint32_t)first;
        object->capacity = (uint32_t)capacity;
    }
    memcpy(items->items + object->first + object->count, added.items,
           added.count * sizeof(vrs_value));
    object->count = (uint32_t)count;
    return VRS_OK;
}

/* Most of a snapshot is the same few lists of frames, spelt out again for every event. */
static vrs_status share_items(struct machine *machine, struct vrs_pickle_object *list,
                              struct vrs_values added)
{
    struct vrs_digest key =
        vrs_digest_bytes((struct vrs_digest){0}, added.items, added.count * sizeof(vrs_value));
    key.high = key.high << 32 | added.count; /* so that even a forged match stays in bounds */
    list->first = (uint32_t)vrs_map_get(&machine->lists, key.low, key.high);
    if (list->first) {
        list->count = list->capacity = (uint32_t)added.count;
        return VRS_OK;
    }
    vrs_status status = add_items(machine, list, added);
    if (status == VRS_OK && !vrs_map_put(&machine->lists, key.low, key.high, list->first))
        return vrs_out_of_memory();
    return status;
}

static inline vrs_status fill(struct machine *machine, struct vrs_pickle_object *object,
                              struct vrs_values added)
{
    enum {
        WORTH_SHARING = 3
    };
    if (object->kind == VRS_OBJECT_DICT && added.count % 2)
        return damaged(machine, "has a key without a value");
    if (object->kind == VRS_OBJECT_LIST && !object->count && added.count >= WORTH_SHARING)
        return share_items(machine, object, added);
    return added.count ? add_items(machine, object, added) : VRS_OK;
}

static inline vrs_status make(struct machine *machine, enum vrs_object_kind kind, size_t count)
{
    __auto_type objects = &machine->pickle->objects;
    size_t index = objects->count;
    struct vrs_values added = {0};
    uint64_t most = machine->offset / BYTES_PER_OBJECT + OBJECTS_FOR_ANY_FILE;
    if (unlikely(index > most))
        return over_limit(machine, "more lists and dicts for its size", COUNT(most));
    if (!vrs_array_push(objects, (struct vrs_pickle_object){.kind = kind}))
        return vrs_out_of_memory();
    vrs_status status = pop(machine, count, &added);
    if (status == VRS_OK)
        status = fill(machine, &objects->items[index], added);
    return status ?: push_index(machine, index, VRS_VALUE_OBJECT);
}

/* 0 if there is none. */
static inline vrs_value top(const struct machine *machine)
{
    return above_mark(machine) ? machine->stack.items[machine->stack.count - 1] : 0;
}

static inline vrs_status extend(struct machine *machine, enum vrs_object_kind kind, size_t count)
{
    struct vrs_values added = {0};
    vrs_status status = pop(machine, count, &added);
    if (status != VRS_OK)
        return status;
    if (!vrs_pickle_is(machine->pickle, top(machine), kind))
        return damaged(machine, "has nothing to add to");
    return fill(machine, &machine->pickle->objects.items[top(machine) >> VRS_VALUE_TAG_BITS],
                added);
}

/* Picklers number the memo from 0 or 1 upwards, so it never outgrows the file. */
static inline vrs_status memoize(struct machine *machine, uint64_t index)
{
    if (!top(machine))
        return damaged(machine, "has nothing to remember");
    if (index > machine->offset + UINT8_MAX)
        return damaged(machine, "lies far beyond the memo's end");
    if (!vrs_array_extend(&machine->memo, index + 1))
        return vrs_out_of_memory();
    machine->memo.items[index] = top(machine);
    return VRS_OK;
}

static inline vrs_value recall(const struct machine *machine, uint64_t index)
{
    return index < machine->memo.count ? machine->memo.items[index] : 0;
}

static inline vrs_status obey(struct machine *machine, uint64_t argument)
{
    struct vrs_values dropped;
    switch ((enum operation)machine->opcode->operation) {
    case GET:
        return recall(machine, argument) ? push(machine, recall(machine, argument))
                                         : damaged(machine, "refers to nothing");
    case PUT:
        return memoize(machine, argument);
    case MEMOIZE:
        return memoize(machine, machine->memo.count);
    case MARK:
        if (machine->depth == VRS_PICKLE_MAX_NESTING)
            return over_limit(machine, "deeper nesting", COUNT(VRS_PICKLE_MAX_NESTING));
        machine->marks[++machine->depth] = machine->stack.count;
        return VRS_OK;
    case POP:
        return pop(machine, above_mark(machine) ? 1 : TO_MARK, &dropped);
    case POP_MARK:
        return pop(machine, TO_MARK, &dropped);
    case DUP:
        return top(machine) ? push(machine, top(machine)) : damaged(machine, "has nothing to copy");
    case OTHER:
        return push(machine, OTHER_VALUE);
    case UNSIGNED:
        return push_integer(machine, argument);
    case SIGNED:
        return push_integer(machine, (uint64_t)(int32_t)argument);
    case LONG:
    case TEXT:
        return push_counted(machine, argument);
    case NEW_LIST:
        return make(machine, VRS_OBJECT_LIST, argument);
    case NEW_DICT:
        return make(machine, VRS_OBJECT_DICT, argument);
    case APPEND:
        return extend(machine, VRS_OBJECT_LIST, argument);
    case SET_ITEMS:
        return extend(machine, VRS_OBJECT_DICT, argument);
    case IGNORE:
        return VRS_OK;
    case STOP:
        machine->pickle->root = top(machine);
        return top(machine) ? VRS_OK : damaged(machine, "comes before any value");
    case RUNS_CODE:
        return refuse_code(machine);
    case UNKNOWN:
        break;
    }
    return damaged(machine, "is no opcode of protocols 2 to 5");
}

/* A shortcut through a run of BINGET and LONG_BINGET, which is what lists of frames are. */
static inline void recall_run(struct machine *machine)
{
    const char *at = machine->file->at, *end = machine->file->end;
    vrs_value *stack = machine->stack.items;
    size_t count = machine->stack.count;
    while (count < machine->stack.capacity && end - at >= 5 && (*at == 'h' || *at == 'j')) {
        bool is_long = *at == 'j';
        vrs_value value = recall(machine, is_long ? load(at + 1, 4) : load(at + 1, 1));
        if (!value)
            break;
        stack[count++] = value;
        at += is_long ? 5 : 2;
    }
    machine->stack.count = count;
    machine->file->at = at;
}

static inline vrs_status step(struct machine *machine)
{
    struct vrs_infile *file = machine->file;
    recall_run(machine);
    if (unlikely(vrs_infile_left(file) < LONGEST_OPCODE)) {
        vrs_status status = vrs_infile_fill(file, LONGEST_OPCODE);
        if (status != VRS_OK)
            return status;
    }
    const char *at = file->at;
    const struct opcode *opcode = machine->opcode = &opcodes[(uint8_t)*at];
    if (unlikely(vrs_infile_left(file) <= opcode->argument_bytes))
        return cut_short(machine);
    machine->offset = vrs_infile_offset(file, at);
    file->at += 1 + opcode->argument_bytes;
    return obey(machine, load(at + 1, opcode->argument_bytes) | opcode->argument);
}

bool vrs_pickle_begins(const struct vrs_infile *file)
{
    return (uint8_t)file->at[0] == OPCODE_PROTO && file->at[1] >= 2 && file->at[1] <= 5;
}

vrs_status vrs_pickle_init(struct vrs_pickle *pickle, struct vrs_infile *file)
{
    *pickle = (struct vrs_pickle){.path = file->path};
    VRS_SCOPED(machine_deinit) struct machine machine = {pickle, file, .marks = {1}};
    /* Nothing real lies at place 0, and no array is without storage. */
    if (!vrs_array_extend(&pickle->objects, 2) || !vrs_array_extend(&pickle->items, 1) ||
        !vrs_array_extend(&machine.stack, 1))
        return vrs_out_of_memory();
    vrs_status status = VRS_OK;
    while (status == VRS_OK && !pickle->root)
        status = step(&machine);
    pickle->effort_left = machine.offset * EFFORT_PER_BYTE + EFFORT_FOR_ANY_FILE;
    return status;
}

void vrs_pickle_deinit(struct vrs_pickle *pickle)
{
    vrs_array_deinit(&pickle->objects);
    vrs_array_deinit(&pickle->items);
    vrs_array_deinit(&pickle->integers);
    vrs_array_deinit(&pickle->texts);
    vrs_map_deinit(&pickle->texts_by_digest);
    vrs_arena_deinit(&pickle->arena);
}

vrs_status vrs_pickle_spend(struct vrs_pickle *pickle, uint64_t effort)
{
    pickle->effort_left = vrs_excess(pickle->effort_left, effort);
    if (pickle->effort_left)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s repeats its own parts until they expand beyond the limit of %d items a "
                    "byte. Is it really a memory snapshot?",
                    pickle->path, EFFORT_PER_BYTE);
}

vrs_value vrs_pickle_find_text(const struct vrs_pickle *pickle, const char *text)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, text);
    return (vrs_value)vrs_map_get(&pickle->texts_by_digest, key.low, key.high);
}
