/* Every release's reports must open here. So keys come in any order, unknown ones are passed over,
 * and no key may be added to those that are required. */
#include "compare/stored.h"

#include "analysis/names.h"
#include "base/error.h"
#include "input/json_text.h"

#define SCHEMA_FAMILY "vramscope.report"

/* Errors stick to the scanner, which then ends every loop. */
struct reader {
    struct vrs_scanner scanner;
    struct vrs_arena *arena;
    const char *path;
    char key[32]; /* the latest; empty if it is longer than any of ours */
};

static void stop(struct reader *reader, vrs_status status)
{
    if (status != VRS_OK && !reader->scanner.trouble) {
        reader->scanner.trouble = VRS_SCAN_FAILED;
        reader->scanner.failure = status;
    }
}

static void require(struct reader *reader, bool condition, const char *key, const char *problem)
{
    if (!condition && !reader->scanner.trouble)
        stop(reader, vrs_scan_complain(&reader->scanner, key, problem));
}

static void require_key(struct reader *reader, bool was_seen, const char *key)
{
    require(reader, was_seen, key, "is missing. Store the whole of `vramscope report --json`");
}

static bool next_key(struct reader *reader)
{
    struct vrs_token key;
    if (!vrs_scan_member(&reader->scanner, &key))
        return false;
    size_t length = key.length < sizeof reader->key ? key.length : 0;
    memcpy(reader->key, vrs_token_bytes(&reader->scanner, key), length);
    reader->key[length] = '\0';
    return true;
}

static bool key_is(const struct reader *reader, const char *key)
{
    return strcmp(reader->key, key) == 0;
}

static void enter(struct reader *reader, char bracket)
{
    require(reader, vrs_scan_enter(&reader->scanner, bracket), reader->key,
            bracket == '[' ? "must be a list" : "must hold objects");
}

static const char *read_text(struct reader *reader)
{
    return vrs_arena_string(reader->arena, vrs_scan_string(&reader->scanner));
}

/* -1 for null. */
static int64_t read_optional(struct reader *reader)
{
    struct vrs_scanner *scanner = &reader->scanner;
    struct vrs_token token = vrs_scan_value(scanner);
    int64_t number = -1;
    if (!vrs_token_is(scanner, token, "null"))
        require(reader, vrs_token_number(scanner, token, 0, &number) && number >= 0, reader->key,
                "must be a number from 0 to 2^63");
    return number;
}

static uint64_t read_count(struct reader *reader)
{
    int64_t number = read_optional(reader);
    return number < 0 ? 0 : (uint64_t)number;
}

static bool read_bool(struct reader *reader)
{
    struct vrs_token token = vrs_scan_value(&reader->scanner);
    bool is_true = vrs_token_is(&reader->scanner, token, "true");
    require(reader, is_true || vrs_token_is(&reader->scanner, token, "false"), reader->key,
            "must be true or false");
    return is_true;
}

static struct vrs_observed read_figure(struct reader *reader)
{
    struct vrs_observed figure = {0};
    stop(reader, vrs_scan_observed(&reader->scanner, reader->key, reader->arena, &figure));
    require(reader, figure.value >= 0, reader->key, "must not be negative");
    return figure;
}

/* Fills a VRS_LIST, whose items `read_item` gets zeroed. Its value is true, for "was seen". */
#define read_list(reader, list, read_item)                                                \
    ({                                                                                    \
        VRS_AUTO_ARRAY(__typeof__(*(list)->items)) found_ = {0};                          \
        for (enter(reader, '['); vrs_scan_item(&(reader)->scanner);)                      \
            if (vrs_array_extend(&found_, found_.count + 1))                              \
                read_item(reader, &found_.items[found_.count - 1]);                       \
            else                                                                          \
                stop(reader, vrs_out_of_memory());                                        \
        (list)->items = vrs_arena_copy((reader)->arena, found_.items,                     \
                                       found_.count * sizeof(__typeof__(*found_.items))); \
        (list)->count = (list)->items ? found_.count : 0;                                 \
        true;                                                                             \
    })

static void read_frame(struct reader *reader, const vrs_frame **out)
{
    vrs_frame frame = {0};
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "function"))
            frame.function = read_text(reader);
        else if (key_is(reader, "file"))
            frame.file = read_text(reader);
        else if (key_is(reader, "module"))
            frame.module = read_text(reader);
        else if (key_is(reader, "line"))
            frame.line = (uint32_t)read_count(reader);
        else if (key_is(reader, "inlined"))
            frame.flags = read_bool(reader) ? VRS_FRAME_INLINED : 0;
        else if (key_is(reader, "offset")) /* a kernel's address is beyond 2^63, and is dropped */
            vrs_token_number(&reader->scanner, vrs_scan_value(&reader->scanner), 0,
                             (int64_t *)&frame.offset);
        else
            vrs_scan_value(&reader->scanner);
    if (frame.file && !frame.module && !frame.offset)
        frame.flags |= VRS_FRAME_SCRIPT;
    *out = vrs_arena_copy(reader->arena, &frame, sizeof frame);
}

/* For the keys that an object with a stack has left over. */
static void read_stack_key(struct reader *reader, vrs_stack *stack)
{
    if (key_is(reader, "stack")) {
        VRS_LIST(const vrs_frame *) frames;
        read_list(reader, &frames, read_frame);
        stack->frames = frames.items;
        stack->depth = frames.count;
    } else if (key_is(reader, "stack_cut")) {
        const char *cut = vrs_scan_string(&reader->scanner);
        stack->end = !cut                           ? VRS_STACK_WHOLE
                     : strcmp(cut, "too_deep") == 0 ? VRS_STACK_TOO_DEEP
                                                    : VRS_STACK_UNWALKABLE;
    } else if (key_is(reader, "callee")) {
        stack->callee = read_text(reader);
    } else if (key_is(reader, "autograd_node")) {
        stack->autograd_node = read_text(reader);
    } else {
        vrs_scan_value(&reader->scanner);
    }
}

static void read_site(struct reader *reader, struct vrs_site *site)
{
    vrs_stack stack = {0};
    int64_t bytes = -1;
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "bytes"))
            bytes = read_optional(reader);
        else if (key_is(reader, "blocks"))
            site->tally.blocks = read_count(reader);
        else
            read_stack_key(reader, &stack);
    require_key(reader, bytes >= 0, "bytes");
    site->tally.bytes = (uint64_t)bytes;
    site->stack = vrs_arena_copy(reader->arena, &stack, sizeof stack);
}

static bool read_sites(struct reader *reader, struct vrs_sites *sites)
{
    *sites = (struct vrs_sites){0};
    read_list(reader, sites, read_site);
    vrs_array_each(site, sites) {
        sites->total.bytes = vrs_saturating_add(sites->total.bytes, site->tally.bytes);
        sites->total.blocks += site->tally.blocks;
    }
    return true;
}

static void read_growing_site(struct reader *reader, struct vrs_growing_site *entry)
{
    read_site(reader, &entry->site);
}

static void read_failure(struct reader *reader, struct vrs_failure_report *failure)
{
    vrs_stack stack = {0};
    failure->verdict = VRS_VERDICT_UNKNOWN;
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "requested_bytes")) {
            failure->requested_bytes = read_count(reader);
        } else if (key_is(reader, "verdict")) {
            const char *name = vrs_scan_string(&reader->scanner);
            for (enum vrs_verdict verdict = 0; verdict < VRS_VERDICT_UNKNOWN; verdict++)
                if (vrs_same_text(name, vrs_verdict_name(verdict)))
                    failure->verdict = verdict;
        } else {
            read_stack_key(reader, &stack);
        }
    failure->stack = vrs_arena_copy(reader->arena, &stack, sizeof stack);
}

static void read_pool(struct reader *reader, struct vrs_opaque_report *pool)
{
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "library"))
            pool->library = read_text(reader);
        else
            vrs_scan_value(&reader->scanner);
}

static void read_memory(struct reader *reader, struct vrs_memory_report *memory)
{
    bool has_space = false, has_peak = false, has_outstanding = false, has_growth = false,
         has_failures = false;
    memory->device.ordinal = -1;
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "space"))
            has_space = vrs_space_named(vrs_scan_string(&reader->scanner), &memory->space);
        else if (key_is(reader, "runtime"))
            memory->runtime = read_text(reader);
        else if (key_is(reader, "device"))
            memory->device.ordinal = read_optional(reader);
        else if (key_is(reader, "device_uuid"))
            memory->device.uuid = read_text(reader);
        else if (key_is(reader, "device_name"))
            memory->device.name = read_text(reader);
        else if (key_is(reader, "allocations"))
            memory->has_history = read_optional(reader) >= 0;
        else if (key_is(reader, "peak_allocated_bytes"))
            memory->peak_allocated = read_figure(reader);
        else if (key_is(reader, "peak_reserved_bytes"))
            memory->peak_reserved = read_figure(reader);
        else if (key_is(reader, "final_allocated_bytes"))
            memory->final_allocated = read_figure(reader);
        else if (key_is(reader, "sizes_rounded"))
            memory->is_rounded = read_bool(reader);
        else if (key_is(reader, "at_peak"))
            has_peak = read_sites(reader, &memory->at_peak);
        else if (key_is(reader, "outstanding"))
            has_outstanding = read_sites(reader, &memory->outstanding);
        else if (key_is(reader, "growth"))
            has_growth = read_list(reader, &memory->growth, read_growing_site);
        else if (key_is(reader, "failures"))
            has_failures = read_list(reader, &memory->failures, read_failure);
        else if (key_is(reader, "failures_omitted"))
            memory->failures_omitted = read_count(reader);
        else if (key_is(reader, "recovered"))
            memory->recoveries = read_count(reader);
        else if (key_is(reader, "opaque_pools"))
            read_list(reader, &memory->opaque_pools, read_pool);
        else
            vrs_scan_value(&reader->scanner);
    require(reader, has_space, "space", "must be device, managed, pinned or host");
    require_key(reader, has_peak, "at_peak");
    require_key(reader, has_outstanding, "outstanding");
    require_key(reader, has_growth, "growth");
    require_key(reader, has_failures, "failures");
}

static void read_transfer(struct reader *reader, struct vrs_transfer *transfer)
{
    vrs_stack stack = {0};
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "direction")) {
            const char *name = vrs_scan_string(&reader->scanner);
            for (vrs_direction direction = 0; direction < VRS_DIRECTIONS; direction++)
                if (vrs_same_text(name, vrs_direction_name(direction)))
                    transfer->direction = direction;
        } else if (key_is(reader, "bytes")) {
            transfer->all.bytes = read_count(reader);
        } else if (key_is(reader, "copies")) {
            transfer->all.copies = read_count(reader);
        } else if (key_is(reader, "unsized_copies")) {
            transfer->all.unsized = read_count(reader);
        } else {
            read_stack_key(reader, &stack);
        }
    transfer->stack = vrs_arena_copy(reader->arena, &stack, sizeof stack);
}

static void read_activity(struct reader *reader, struct vrs_activity_report *activity)
{
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "copies"))
            activity->knows_copies = read_optional(reader) >= 0;
        else
            vrs_scan_value(&reader->scanner);
}

static void read_warning(struct reader *reader, const char **out)
{
    *out = read_text(reader) ?: "";
}

static void read_process(struct reader *reader, struct vrs_process_report *process)
{
    vrs_process_info *info = &process->info;
    *info = (vrs_process_info){.pid = -1, .parent_pid = -1, .rank = -1};
    int64_t lost = -1;
    bool has_memories = false;
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "program"))
            info->program = read_text(reader);
        else if (key_is(reader, "host"))
            info->host = read_text(reader);
        else if (key_is(reader, "trace"))
            process->path = read_text(reader);
        else if (key_is(reader, "pid"))
            info->pid = read_optional(reader);
        else if (key_is(reader, "parent_pid"))
            info->parent_pid = read_optional(reader);
        else if (key_is(reader, "rank"))
            info->rank = read_optional(reader);
        else if (key_is(reader, "excerpt"))
            info->flags = read_bool(reader) ? VRS_PROCESS_EXCERPT : 0;
        else if (key_is(reader, "complete"))
            process->is_complete = read_bool(reader);
        else if (key_is(reader, "folded_until_ns"))
            process->folded.is_folded = read_optional(reader) >= 0;
        else if (key_is(reader, "lost_events"))
            lost = read_optional(reader);
        else if (key_is(reader, "warnings"))
            read_list(reader, &process->warnings, read_warning);
        else if (key_is(reader, "memories"))
            has_memories = read_list(reader, &process->memories, read_memory);
        else if (key_is(reader, "activity"))
            read_list(reader, &process->activity, read_activity);
        else if (key_is(reader, "transfers"))
            read_list(reader, &process->transfers, read_transfer);
        else
            vrs_scan_value(&reader->scanner);
    require_key(reader, has_memories, "memories");
    process->path = process->path ?: reader->path;
    info->has_uncounted_loss = lost < 0;
    info->lost_events = lost < 0 ? 0 : (uint64_t)lost;
}

static bool read_schema(struct reader *reader)
{
    const char *schema = vrs_scan_string(&reader->scanner);
    require(reader, vrs_same_text(schema, SCHEMA_FAMILY "/1"), "schema",
            "is not " SCHEMA_FAMILY "/1. If a later vramscope wrote it, use that one");
    return true;
}

static void read_report(struct reader *reader, struct vrs_report *report)
{
    VRS_LIST(struct vrs_process_report) processes = {0};
    VRS_LIST(const char *) warnings = {0};
    bool has_schema = false, has_processes = false;
    for (enter(reader, '{'); next_key(reader);)
        if (key_is(reader, "schema"))
            has_schema = read_schema(reader);
        else if (key_is(reader, "processes"))
            has_processes = read_list(reader, &processes, read_process);
        else if (key_is(reader, "warnings"))
            read_list(reader, &warnings, read_warning);
        else
            vrs_scan_value(&reader->scanner);
    require_key(reader, has_schema, "schema");
    require_key(reader, has_processes, "processes");
    require(reader, !vrs_scan_peek(&reader->scanner), SCHEMA_FAMILY,
            "is followed by more text. Store one report in a file, without its stderr");
    vrs_array_each(process, &processes)
        report->arena.exhausted |= !vrs_array_push(&report->processes, *process);
    vrs_array_each(warning, &warnings)
        report->arena.exhausted |= !vrs_array_push(&report->warnings, *warning);
}

/* With sorted keys, the schema comes last and the efficiency first. */
bool vrs_is_stored_report(const struct vrs_infile *file)
{
    return file->at[strspn(file->at, " \t\r\n")] == '{' &&
           (vrs_infile_mentions(file, "\"" SCHEMA_FAMILY) ||
            vrs_infile_mentions(file, "\"device_offload\""));
}

vrs_status vrs_read_stored_report(struct vrs_infile *file, struct vrs_report *report)
{
    struct reader reader = {{.file = file, .at = file->at},
                            &report->arena,
                            vrs_arena_string(&report->arena, file->path)};
    read_report(&reader, report);
    vrs_status status = vrs_scan_status(&reader.scanner);
    vrs_scanner_deinit(&reader.scanner);
    return report->arena.exhausted ? vrs_out_of_memory() : status;
}
