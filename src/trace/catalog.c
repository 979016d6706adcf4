#include "trace/catalog.h"

#include "base/error.h"

/* Definitions are read in file order, and each may use only ids that came before it. */
struct reader {
    vrs_trace *trace;
    struct vrs_writer_identity *writer;
    struct vrs_record record;
    bool is_malformed;
};

static const char *text(struct reader *reader)
{
    size_t length;
    const char *start = vrs_record_next_text(&reader->record, &length);
    return length ? vrs_arena_substring(&reader->trace->arena, start, length) : NULL;
}

static uint64_t field(struct reader *reader)
{
    return vrs_record_field(&reader->record);
}

/* These are stored plus one, so that 0 is "unknown". */
static int64_t optional_field(struct reader *reader)
{
    return (int64_t)vrs_min(field(reader), INT64_MAX) - 1;
}

static vrs_id reference(struct reader *reader, const vrs_table *table)
{
    vrs_id id = field(reader);
    return vrs_table_get(table, id) ? id : 0;
}

static void define(struct reader *reader, vrs_table *table, vrs_id id, const void *entry)
{
    if (!id || id >= VRS_MAX_ID || reader->record.at > reader->record.end)
        reader->is_malformed = true;
    else if (!vrs_array_extend(table, id + 1))
        reader->trace->arena.exhausted = true;
    else if (!table->items[id])
        table->items[id] = (void *)entry;
}

#define DEFINE_COPY(reader, table, id, value)   \
    define(reader, &(reader)->trace->table, id, \
           vrs_arena_copy(&(reader)->trace->arena, &(value), sizeof(value)))

static void read_process(struct reader *reader)
{
    vrs_process_info *process = &reader->trace->process;
    process->host = text(reader);
    process->program = text(reader);
    reader->writer->boot_id = text(reader);
    process->pid = optional_field(reader);
    process->parent_pid = optional_field(reader);
    process->rank = optional_field(reader);
    process->flags = field(reader);
    process->start_unix_ns = field(reader);
    reader->writer->birth = field(reader);
    process->rank_count = vrs_min(field(reader), INT32_MAX);
}

static void read_name(struct reader *reader)
{
    const char *name = text(reader) ?: "";
    define(reader, &reader->trace->names, field(reader), name);
}

static void read_device(struct reader *reader)
{
    vrs_device_info device = {.struct_size = sizeof device};
    device.runtime = text(reader);
    device.name = text(reader);
    device.uuid = text(reader);
    device.pci_address = text(reader);
    vrs_id id = field(reader);
    device.ordinal = optional_field(reader);
    device.capacity_bytes = field(reader);
    device.flags = field(reader);
    DEFINE_COPY(reader, devices, id, device);
}

static void read_heap(struct reader *reader)
{
    vrs_heap_info heap = {.struct_size = sizeof heap};
    heap.name = text(reader) ?: "heap";
    heap.runtime = text(reader);
    vrs_id id = field(reader);
    uint64_t space = field(reader);
    heap.space = (vrs_space)vrs_min(space, VRS_SPACE_HOST);
    heap.device = reference(reader, &reader->trace->devices);
    heap.ordinal = optional_field(reader);
    heap.parent = reference(reader, &reader->trace->heaps);
    heap.flags = field(reader);
    if (space > VRS_SPACE_HOST || heap.parent >= id)
        reader->is_malformed = true;
    else
        DEFINE_COPY(reader, heaps, id, heap);
}

static void read_function(struct reader *reader)
{
    vrs_function_info function = {.struct_size = sizeof function};
    function.runtime = text(reader);
    function.name = text(reader) ?: "";
    function.parameters = text(reader) ?: "";
    vrs_id id = field(reader);
    DEFINE_COPY(reader, functions, id, function);
}

static void read_module(struct reader *reader)
{
    struct vrs_module module = {0};
    module.path = text(reader);
    module.build_id = text(reader);
    vrs_id id = field(reader);
    module.flags = field(reader);
    module.size_bytes = field(reader);
    module.modified_ns = field(reader);
    DEFINE_COPY(reader, modules, id, module);
}

static struct vrs_address address(struct reader *reader)
{
    vrs_id module = field(reader);
    return (struct vrs_address){module, field(reader)};
}

static size_t pairs_left(const struct reader *reader)
{
    size_t field_count = 0;
    for (struct vrs_record rest = reader->record; rest.at < rest.end; field_count++)
        vrs_record_field(&rest);
    return (field_count + 1) / 2;
}

static void read_stack(struct reader *reader)
{
    vrs_id id = field(reader);
    uint64_t end = field(reader);
    size_t depth = pairs_left(reader);
    struct vrs_raw_stack *stack =
        vrs_arena_alloc(&reader->trace->arena, sizeof *stack + depth * sizeof *stack->addresses);
    if (!stack)
        return;
    stack->end = (vrs_stack_end)vrs_min(end, VRS_STACK_UNWALKABLE);
    for (stack->depth = 0; stack->depth < depth; stack->depth++)
        stack->addresses[stack->depth] = address(reader);
    define(reader, &reader->trace->stacks, id, stack);
}

static unsigned nesting_of(const struct reader *reader, vrs_id id)
{
    const struct vrs_raw_stack *stack = vrs_table_get(&reader->trace->stacks, id);
    return stack && stack->join ? stack->join->nesting : 0;
}

static void read_join(struct reader *reader)
{
    vrs_id id = field(reader), inner = reference(reader, &reader->trace->stacks);
    vrs_id outer = reference(reader, &reader->trace->stacks);
    size_t run_count = pairs_left(reader);
    struct vrs_arena *arena = &reader->trace->arena;
    struct vrs_join *join = vrs_arena_alloc(arena, sizeof *join + run_count * sizeof *join->runs);
    struct vrs_raw_stack stack = {.join = join};
    if (!join)
        return;
    unsigned nesting = (unsigned)vrs_max(nesting_of(reader, inner), nesting_of(reader, outer)) + 1;
    *join = (struct vrs_join){inner, outer, nesting, run_count};
    for (size_t i = 0; i < run_count; i++) {
        join->runs[i].place = field(reader);
        join->runs[i].depth = field(reader);
    }
    DEFINE_COPY(reader, stacks, id, stack);
}

static void read_symbol(struct reader *reader)
{
    const char *function = text(reader), *file = text(reader);
    struct vrs_address at = address(reader);
    uint64_t line = field(reader);
    if (!vrs_trace_add_symbol(reader->trace, at, function, file, line,
                              field(reader) & VRS_FRAME_INLINED))
        reader->trace->arena.exhausted = true;
}

static void read_notice(struct reader *reader)
{
    const char *notice = text(reader);
    if (notice)
        vrs_trace_warn(reader->trace, "%s", notice);
}

static void read_definition(struct reader *reader)
{
    static void (*const readers[])(struct reader *) = {
        [VRS_RECORD_PROCESS] = read_process,   [VRS_RECORD_NAME] = read_name,
        [VRS_RECORD_DEVICE] = read_device,     [VRS_RECORD_HEAP] = read_heap,
        [VRS_RECORD_FUNCTION] = read_function, [VRS_RECORD_MODULE] = read_module,
        [VRS_RECORD_STACK] = read_stack,       [VRS_RECORD_SYMBOL] = read_symbol,
        [VRS_RECORD_NOTICE] = read_notice,     [VRS_RECORD_JOIN] = read_join,
    };
    unsigned type = reader->record.type;
    if (type < VRS_COUNT(readers) && readers[type])
        readers[type](reader);
    reader->is_malformed |= reader->record.at > reader->record.end;
}

vrs_status vrs_catalog_read(struct vrs_container *container, struct vrs_writer_identity *writer)
{
    VRS_SCOPED(vrs_array_free_at) struct vrs_payload payload = {0};
    vrs_array_each(chunk, &container->chunks) {
        if (chunk->header.lane != VRS_DEFINITIONS_LANE)
            break;
        size_t known_bytes =
            vrs_excess(container->known_definitions_end, chunk->offset + sizeof chunk->header);
        if (known_bytes && known_bytes >= (uint32_t)chunk->header.published)
            continue;
        vrs_status status = vrs_container_load(container, chunk, &payload);
        if (status != VRS_OK)
            return status;

        struct reader reader = {container->trace, writer, {0}, false};
        for (size_t offset = known_bytes; offset < payload.size && !reader.is_malformed;) {
            const uint8_t *bytes = payload.bytes.items;
            reader.is_malformed =
                !vrs_record_at(bytes + offset, bytes + payload.size, &reader.record);
            if (!reader.is_malformed) {
                read_definition(&reader);
                offset = (size_t)(reader.record.end - bytes);
            }
        }
        if (container->trace->arena.exhausted)
            return vrs_out_of_memory();
        if (reader.is_malformed)
            vrs_container_damaged(container, chunk->offset);
    }
    return VRS_OK;
}
