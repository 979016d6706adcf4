/* PyTorch's memory snapshots, from torch.cuda.memory._dump_snapshot. */
#include "import/snapshot.h"

#include "base/error.h"
#include "base/units.h"

#define RECORD_HISTORY "torch.cuda.memory._record_memory_history()"

/* Times below this, which is in 2001, are on some other clock than the calendar's. */
#define EARLIEST_CALENDAR_US UINT64_C(1000000000000000)

bool vrs_snapshot_spend(struct vrs_torch_snapshot *snapshot, uint64_t effort)
{
    snapshot->status = snapshot->status ?: vrs_pickle_spend(&snapshot->pickle, effort);
    return snapshot->status == VRS_OK;
}

bool vrs_snapshot_fits(struct vrs_torch_snapshot *snapshot, bool had_memory)
{
    if (!had_memory && snapshot->status == VRS_OK)
        snapshot->status = vrs_out_of_memory();
    return snapshot->status == VRS_OK;
}

static struct vrs_values paid_items(struct vrs_torch_snapshot *snapshot, vrs_value value,
                                    enum vrs_object_kind kind)
{
    struct vrs_values values = vrs_pickle_items(&snapshot->pickle, value, kind);
    return vrs_snapshot_spend(snapshot, values.count) ? values : (struct vrs_values){0};
}

struct vrs_values vrs_snapshot_list(struct vrs_torch_snapshot *snapshot, vrs_value list)
{
    return paid_items(snapshot, list, VRS_OBJECT_LIST);
}

struct vrs_values vrs_snapshot_dict(struct vrs_torch_snapshot *snapshot, vrs_value dict)
{
    return paid_items(snapshot, dict, VRS_OBJECT_DICT);
}

vrs_value vrs_snapshot_get(const struct vrs_torch_snapshot *snapshot, struct vrs_values dict,
                           const char *key)
{
    return vrs_dict_get(dict, vrs_pickle_find_text(&snapshot->pickle, key));
}

static void book_deinit(struct vrs_snapshot_book *book)
{
    vrs_array_deinit(&book->history);
    vrs_array_deinit(&book->final);
}

static void snapshot_deinit(struct vrs_torch_snapshot *snapshot)
{
    vrs_pickle_deinit(&snapshot->pickle);
    vrs_array_each(book, &snapshot->devices)
        book_deinit(book);
    vrs_array_deinit(&snapshot->devices);
    book_deinit(&snapshot->pinned);
    vrs_map_deinit(&snapshot->frames_by_value);
    vrs_map_deinit(&snapshot->frames_by_content);
    vrs_map_deinit(&snapshot->stacks);
}

/* A snapshot does not name its runtime. Native frames give it away, and so do the settings. */
static const char *runtime_of(const struct vrs_pickle *pickle)
{
    vrs_array_each(text, &pickle->texts) {
        if (vrs_starts_with(text->text, "c10::hip::") ||
            strcmp(text->text, "PYTORCH_HIP_ALLOC_CONF") == 0)
            return "hip";
        if (vrs_starts_with(text->text, "c10::xpu::"))
            return "xpu";
    }
    return vrs_pickle_find_text(pickle, "PYTORCH_ALLOC_CONF") &&
                   !vrs_pickle_find_text(pickle, "pinned_use_cuda_host_register")
               ? "xpu"
               : "cuda";
}

/* The ordinal is -1 for pinned memory. */
static void play_book(struct vrs_torch_snapshot *snapshot, struct vrs_snapshot_book *book,
                      const char *runtime, int64_t ordinal)
{
    if (!book->history.count && !book->final.count)
        return;
    vrs_heap_info heap = {sizeof heap,
                          "PyTorch's pinned allocator",
                          runtime,
                          VRS_SPACE_PINNED,
                          .ordinal = ordinal,
                          .flags = VRS_HEAP_CACHING | VRS_HEAP_TENSORS};
    if (ordinal >= 0) {
        heap.name = "PyTorch's caching allocator";
        heap.space = VRS_SPACE_DEVICE;
        heap.device = vrs_build_device(snapshot->builder, runtime, ordinal);
    }
    vrs_array_each(entry, &book->final)
        heap.flags |= entry->is_rounded ? VRS_HEAP_ROUNDED : 0;
    vrs_snapshot_cut_pieces(snapshot, book);
    vrs_snapshot_replay(snapshot, book, vrs_build_heap(snapshot->builder, &heap), heap.device);
    if (book->private_cache_bytes && ordinal >= 0)
        vrs_trace_warn(snapshot->builder->trace,
                       "On device %jd, %s of the final cache lies in private pools, such as CUDA "
                       "graphs', where it serves no other request.",
                       (intmax_t)ordinal, BYTES(book->private_cache_bytes));
}

static void warn(const struct vrs_torch_snapshot *snapshot, bool has_history)
{
    vrs_trace *trace = snapshot->builder->trace;
    if (!has_history)
        vrs_trace_warn(trace, "The snapshot has no history. To get one, call " RECORD_HISTORY
                              " at the start, and dump before switching it off.");
    else if (!snapshot->stacks.count)
        vrs_trace_warn_aside(trace, "The snapshot has no stacks. To get them, call " RECORD_HISTORY
                                    " with its default context.");
    else if (snapshot->allocations_without_stack)
        vrs_trace_warn_aside(
            trace,
            "There is no stack for %s. The backward pass has one only if the history is "
            "recorded with stacks=\"all\".",
            THINGS(snapshot->allocations_without_stack, "allocation"));
    if (snapshot->charged_to_frees_bytes)
        vrs_trace_warn_aside(
            trace,
            "%s that was allocated before the history began is charged to the stacks "
            "of its frees. Start the history earlier, or raise max_entries.",
            BYTES(snapshot->charged_to_frees_bytes));
    if (snapshot->has_holes)
        vrs_trace_warn(trace, "The history lacks some allocations or frees, so the peak may be "
                              "wrong. Record it without a pause and without skip_actions.");
    if (snapshot->has_tail)
        vrs_trace_warn(trace, "The history stops before the snapshot was taken, and what changed "
                              "in between is shown at its end. Dump before switching it off.");
}

static void play(struct vrs_torch_snapshot *snapshot)
{
    struct vrs_builder *builder = snapshot->builder;
    bool has_history = snapshot->pinned.history.count;
    vrs_array_each(book, &snapshot->devices)
        has_history |= book->history.count > 0;
    builder->trace->process.flags |=
        VRS_PROCESS_EXCERPT | (has_history ? 0 : VRS_PROCESS_NO_HISTORY);
    builder->clock = snapshot->first_us >= EARLIEST_CALENDAR_US ? VRS_CLOCK_CALENDAR
                     : snapshot->first_us                       ? VRS_CLOCK_OWN
                                                                : VRS_CLOCK_NONE;

    /* In this order, a range includes the entries of its first and last microsecond. */
    const char *runtime = runtime_of(&snapshot->pickle);
    vrs_snapshot_annotate(snapshot, VRS_EVENT_RANGE_BEGIN);
    vrs_array_each(book, &snapshot->devices)
        play_book(snapshot, book, runtime, book - snapshot->devices.items);
    play_book(snapshot, &snapshot->pinned, runtime, -1);
    vrs_snapshot_annotate(snapshot, VRS_EVENT_RANGE_END);
    warn(snapshot, has_history);
}

/* A file that is opened for appending collects one pickle for each dump. */
static vrs_status warn_of_rest(struct vrs_infile *file, vrs_trace *trace)
{
    vrs_status status = vrs_infile_fill(file, 2);
    if (status == VRS_OK && vrs_pickle_begins(file))
        vrs_trace_warn(trace,
                       "Another pickle follows at byte %ju, and is left out. Give each snapshot a "
                       "file of its own.",
                       (uintmax_t)vrs_infile_offset(file, file->at));
    return status;
}

static vrs_status read_snapshot(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    (void)count;
    VRS_SCOPED(snapshot_deinit)
    struct vrs_torch_snapshot snapshot = {.builder = vrs_import_process(import, -1)};
    snapshot.status =
        snapshot.builder ? vrs_pickle_init(&snapshot.pickle, files) : vrs_out_of_memory();
    if (snapshot.status == VRS_OK)
        vrs_snapshot_read_books(&snapshot);
    if (snapshot.status == VRS_OK)
        play(&snapshot);
    return snapshot.status ?: warn_of_rest(files, snapshot.builder->trace);
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    if (!vrs_pickle_begins(file))
        return VRS_UNLIKE;
    bool has_segments =
        vrs_infile_mentions(file, "total_size") && vrs_infile_mentions(file, "blocks");
    return has_segments || vrs_infile_mentions(file, "device_traces") ? VRS_SURELY : VRS_MAYBE;
}

const struct vrs_importer vrs_snapshot_importer = {"torch-snapshot", recognise,
                                                   .read = read_snapshot};
