/* What torch.cuda.memory._dump_snapshot() writes: the segments at the end, and for each device the
 * history that led there. */
#include "export/exporter.h"
#include "export/layout.h"
#include "export/pickler.h"
#include "export/words.h"

enum {
    MAX_DEVICE = 1023,             /* each number below a device's takes an empty history */
    SMALL_SEGMENT_BYTES = 2 << 20, /* those of PyTorch's pool of small blocks */
};

/* Of the process that the file holds. */
struct choice {
    struct vrs_phrase process;
    vrs_space space;
};

struct device {
    struct vrs_segment_layout layout;
    size_t number;
};

struct snapshot {
    struct vrs_layout_listener listener;
    struct vrs_export *export;
    const struct vrs_findings *findings;
    struct vrs_pickler pickler;
    VRS_ARRAY(struct device) devices;
    const struct vrs_memory_report *memory; /* whose history is being written */
    size_t failures;                        /* of that memory's, how many are behind us */
};

static void snapshot_deinit(struct snapshot *snapshot)
{
    vrs_array_each(device, &snapshot->devices)
        vrs_segment_layout_deinit(&device->layout);
    vrs_array_deinit(&snapshot->devices);
    vrs_pickler_deinit(&snapshot->pickler);
}

static void put_number(struct vrs_pickler *pickler, const char *key, uint64_t value)
{
    vrs_pickler_text(pickler, key);
    vrs_pickler_number(pickler, value);
}

static void put_text(struct vrs_pickler *pickler, const char *key, const char *text)
{
    vrs_pickler_text(pickler, key);
    vrs_pickler_text(pickler, text);
}

static void open_list(struct vrs_pickler *pickler, const char *key)
{
    vrs_pickler_text(pickler, key);
    vrs_pickler_step(pickler, VRS_PICKLER_LIST);
}

static void append_dict(struct vrs_pickler *pickler)
{
    vrs_pickler_close_dict(pickler);
    vrs_pickler_step(pickler, VRS_PICKLER_APPEND);
}

static void append_frame(struct vrs_pickler *pickler, vrs_frame frame)
{
    uint64_t words[] = {(uintptr_t)frame.function, (uintptr_t)frame.file, (uintptr_t)frame.module,
                        frame.offset, frame.line};
    struct vrs_digest key = vrs_digest_bytes((struct vrs_digest){1, 0}, words, sizeof words);
    if (!vrs_pickler_recall(pickler, key)) {
        vrs_pickler_open_dict(pickler);
        put_text(pickler, "name", frame.function ?: vrs_frame_phrase(&frame).text);
        put_text(pickler, "filename", frame.file ?: frame.module ?: "??");
        put_number(pickler, "line", frame.line);
        vrs_pickler_close_dict(pickler);
        vrs_pickler_remember(pickler, key);
    }
    vrs_pickler_step(pickler, VRS_PICKLER_APPEND);
}

/* `stack` may be NULL. */
static void put_frames(struct vrs_pickler *pickler, const vrs_stack *stack)
{
    struct vrs_digest key = {(uintptr_t)stack, 0};
    vrs_pickler_text(pickler, "frames");
    if (vrs_pickler_recall(pickler, key))
        return;
    vrs_pickler_step(pickler, VRS_PICKLER_LIST);
    vrs_pickler_remember(pickler, key);
    for (size_t i = 0; stack && i < vrs_shown_depth(stack); i++)
        append_frame(pickler, vrs_shown_frame(stack, i));
}

static void append_block(struct vrs_pickler *pickler, const struct vrs_piece *block, bool is_active)
{
    vrs_pickler_open_dict(pickler);
    put_number(pickler, "address", block->address);
    put_number(pickler, "size", block->bytes);
    put_number(pickler, "requested_size", is_active ? block->bytes : 0);
    put_text(pickler, "state", is_active ? "active_allocated" : "inactive");
    put_frames(pickler, block->stack);
    append_dict(pickler);
}

static void append_gap(struct vrs_pickler *pickler, uint64_t start, uint64_t end)
{
    if (start < end)
        append_block(pickler, &(struct vrs_piece){start, end - start}, false);
}

/* `*next` is the first of the device's blocks that no earlier segment holds. */
static void append_segment(struct vrs_pickler *pickler, const struct device *device,
                           const struct vrs_piece *segment, size_t *next)
{
    const struct vrs_segment_layout *layout = &device->layout;
    vrs_pickler_open_dict(pickler);
    put_number(pickler, "device", device->number);
    put_number(pickler, "address", segment->address);
    put_number(pickler, "total_size", segment->bytes);
    put_number(pickler, "stream", segment->stream);
    put_text(pickler, "segment_type", segment->bytes <= SMALL_SEGMENT_BYTES ? "small" : "large");
    put_number(pickler, "segment_pool_id", 0); /* (0, 0) is the default pool */
    vrs_pickler_number(pickler, 0);
    vrs_pickler_step(pickler, VRS_PICKLER_PAIR);
    vrs_pickler_text(pickler, "is_expandable");
    vrs_pickler_step(pickler, layout->is_expandable || !segment->stack ? VRS_PICKLER_TRUE
                                                                       : VRS_PICKLER_FALSE);
    put_frames(pickler, segment->stack);

    uint64_t at = segment->address, end = at + segment->bytes, allocated_bytes = 0;
    open_list(pickler, "blocks");
    for (; *next < layout->blocks.count && layout->blocks.items[*next].address < end; ++*next) {
        const struct vrs_piece *block = &layout->blocks.items[*next];
        append_gap(pickler, at, block->address);
        append_block(pickler, block, true);
        at = block->address + block->bytes;
        allocated_bytes += block->bytes;
    }
    append_gap(pickler, at, end);
    put_number(pickler, "allocated_size", allocated_bytes);
    put_number(pickler, "active_size", allocated_bytes);
    put_number(pickler, "requested_size", allocated_bytes);
    append_dict(pickler);
}

static void open_entry(struct snapshot *snapshot, const char *action, const struct vrs_piece *piece,
                       uint64_t time_ns)
{
    struct vrs_pickler *pickler = &snapshot->pickler;
    const vrs_process_info *info = &snapshot->findings->report->info;
    vrs_pickler_open_dict(pickler);
    put_text(pickler, "action", action);
    put_number(pickler, "size", piece->bytes);
    put_number(pickler, "stream", piece->stream);
    if (!(info->flags & VRS_PROCESS_NO_TIMES))
        put_number(pickler, "time_us", vrs_saturating_add(info->start_unix_ns, time_ns) / 1000);
    put_frames(pickler, piece->stack);
}

static void append_entry(struct snapshot *snapshot, const char *action,
                         const struct vrs_piece *piece, uint64_t time_ns)
{
    open_entry(snapshot, action, piece, time_ns);
    put_number(&snapshot->pickler, "addr", piece->address);
    append_dict(&snapshot->pickler);
}

static vrs_status moved(struct vrs_layout_listener *listener, enum vrs_move move,
                        const struct vrs_piece *piece, uint64_t time_ns)
{
    static const char *const actions[] = {"alloc",        "free_completed", "segment_alloc",
                                          "segment_free", "segment_map",    "segment_unmap"};
    struct snapshot *snapshot = (struct snapshot *)listener;
    if (move == VRS_MOVE_FREE)
        append_entry(snapshot, "free_requested", piece, time_ns);
    append_entry(snapshot, actions[move], piece, time_ns);
    return vrs_output_drain(&snapshot->export->output);
}

/* PyTorch lists only the failures that it raised, and its readers insist on `device_free`. */
static vrs_status failed(struct vrs_layout_listener *listener, uint64_t time_ns)
{
    struct snapshot *snapshot = (struct snapshot *)listener;
    for (; snapshot->failures < snapshot->memory->failures.count; snapshot->failures++) {
        const struct vrs_failure_report *failure =
            &snapshot->memory->failures.items[snapshot->failures];
        if (failure->time_ns > time_ns)
            break;
        if (failure->verdict == VRS_VERDICT_RECOVERED)
            continue;
        open_entry(snapshot, "oom",
                   &(struct vrs_piece){.bytes = failure->requested_bytes, .stack = failure->stack},
                   time_ns);
        vrs_pickler_text(&snapshot->pickler, "device_free");
        if (failure->free_bytes.status == VRS_AVAILABLE)
            vrs_pickler_number(&snapshot->pickler, (uint64_t)failure->free_bytes.value);
        else
            vrs_pickler_nan(&snapshot->pickler);
        append_dict(&snapshot->pickler);
    }
    return vrs_output_drain(&snapshot->export->output);
}

static vrs_status write_snapshot(struct snapshot *snapshot)
{
    struct vrs_pickler *pickler = &snapshot->pickler;
    vrs_status status = VRS_OK;
    vrs_pickler_init(pickler, &snapshot->export->output.pending);
    vrs_pickler_open_dict(pickler);
    open_list(pickler, "segments");
    vrs_array_each(device, &snapshot->devices) {
        size_t next_block = 0;
        vrs_array_each(segment, &device->layout.segments) {
            append_segment(pickler, device, segment, &next_block);
            status = status ?: vrs_output_drain(&snapshot->export->output);
        }
    }

    open_list(pickler, "device_traces");
    const struct device *device = snapshot->devices.items, *end = device + snapshot->devices.count;
    for (size_t number = 0; status == VRS_OK && device < end; number++) {
        vrs_pickler_step(pickler, VRS_PICKLER_LIST);
        if (number == device->number) {
            snapshot->memory = &snapshot->findings->report->memories.items[device->layout.memory];
            snapshot->failures = 0;
            if (snapshot->memory->has_history || snapshot->memory->failures.count)
                status = vrs_segment_layout_play(&device->layout, snapshot->findings,
                                                 &snapshot->listener);
            device++;
        }
        vrs_pickler_step(pickler, VRS_PICKLER_APPEND);
    }
    vrs_pickler_close_dict(pickler);
    return status;
}

static bool has_something(const struct vrs_export *export, const struct vrs_memory_report *memory)
{
    return vrs_export_takes_memory(export, memory) &&
           memory->peak_allocated.status == VRS_AVAILABLE &&
           (memory->peak_allocated.value || memory->peak_reserved.value || memory->failures.count);
}

static void note_differences(const struct vrs_export *export, const struct device *device,
                             const struct vrs_memory_report *memory)
{
    struct vrs_phrase name = vrs_memory_phrase(memory);
    if (memory->space != VRS_SPACE_DEVICE || memory->device.ordinal != (int64_t)device->number)
        vrs_export_note(export, "The snapshot's device %zu is %s.", device->number, name.text);
    if (memory->peak_reserved.status != VRS_AVAILABLE)
        vrs_export_note(export,
                        "What %s reserved is not known, so its segments are only its blocks.",
                        name.text);
    else if (device->layout.is_regrouped)
        vrs_export_note(export,
                        "Not every block of %s has a known place in a segment, so each has a "
                        "segment of its own, and one more stands for the rest of what is reserved.",
                        name.text);
    if (device->layout.has_made_up_blocks)
        vrs_export_note(export, "On %s, the addresses from 0x10000000000000 up are made up.",
                        name.text);
}

/* A snapshot can tell only devices apart, so it takes one space. */
static vrs_status plan_devices(struct snapshot *snapshot, vrs_space space)
{
    const struct vrs_process_report *process = snapshot->findings->report;
    size_t next_number = 0;
    vrs_array_each(memory, &process->memories) {
        if (!has_something(snapshot->export, memory))
            continue;
        if (memory->space != space) {
            vrs_export_note(snapshot->export, "Left out: %s. --space %s exports it.",
                            vrs_memory_phrase(memory).text, vrs_space_name(memory->space));
            continue;
        }
        uint64_t ordinal = (uint64_t)memory->device.ordinal;
        struct device fresh = {{(size_t)(memory - process->memories.items)},
                               vrs_max(next_number, ordinal <= MAX_DEVICE ? ordinal : 0)};
        next_number = fresh.number + 1;
        if (!vrs_array_push(&snapshot->devices, fresh))
            return vrs_out_of_memory();
        struct device *device = &snapshot->devices.items[snapshot->devices.count - 1];
        vrs_status status = vrs_segment_layout_plan(&device->layout, snapshot->findings);
        if (status != VRS_OK)
            return status;
        note_differences(snapshot->export, device, memory);
    }
    return VRS_OK;
}

/* NULL if the process has nothing for a snapshot. */
static const struct vrs_memory_report *first_memory(const struct vrs_export *export,
                                                    const struct vrs_process_report *process)
{
    vrs_array_each(memory, &process->memories)
        if (has_something(export, memory))
            return memory;
    return NULL;
}

static vrs_status add_process(struct vrs_export *export, const struct vrs_findings *findings)
{
    struct choice *chosen = export->state;
    const struct vrs_memory_report *first = first_memory(export, findings->report);
    if (!first)
        return VRS_OK;
    struct vrs_phrase name = vrs_process_phrase(findings->report);
    if (!export->has_content) {
        *chosen = (struct choice){name, first->space};
        export->has_content = true;
        VRS_SCOPED(snapshot_deinit) struct snapshot snapshot = {{moved, failed}, export, findings};
        return plan_devices(&snapshot, first->space) ?: write_snapshot(&snapshot);
    }
    if (first->space > chosen->space) { /* as with a data loader's workers */
        vrs_export_note(export, "Left out: %s, which has no %s memory.", name.text,
                        vrs_space_name(chosen->space));
        return VRS_OK;
    }
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                    "a snapshot holds one process, and the input has both %s and %s. Choose one "
                    "with --rank%s or --pid, or name only its file",
                    chosen->process.text, name.text,
                    first->space < chosen->space ? ", --space" : "");
}

/* Until now, what went down a pipe could not pass for a whole pickle. */
static vrs_status finish(struct vrs_export *export)
{
    vrs_bytes_add_byte(&export->output.pending, VRS_PICKLER_STOP);
    return VRS_OK;
}

const struct vrs_exporter vrs_torch_snapshot_exporter = {
    .name = "torch-snapshot",
    .suffixes = {".pickle", ".pkl"},
    .needs = "blocks",
    .opener = {"Drop it on https://pytorch.org/memory_viz, or: python -m torch.cuda._memory_viz "
               "stats",
               ""},
    .state_bytes = sizeof(struct choice),
    .add_process = add_process,
    .finish = finish,
};
