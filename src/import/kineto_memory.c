/*
 * [memory] events show only the blocks that the profiled threads handled while the profiler ran,
 * but each also states its allocator's total. The difference is made up with blocks of our own,
 * so that the heap holds what the allocator said it did.
 */
#include "base/error.h"
#include "base/units.h"
#include "import/kineto_profile.h"

#define MADE_UP_BLOCKS (UINT64_C(1) << 63)

struct filler {
    uint64_t block, bytes;
};

/* One allocator on one device. */
struct book {
    vrs_id heap;
    bool has_totals;
    uint64_t seen_bytes;  /* in live blocks whose allocation or free is in the file */
    uint64_t early_bytes; /* live at the start, and not yet tied to a free */
    uint64_t filled_bytes, reserved_bytes;
    VRS_ARRAY(struct filler) fillers;
};

/* What the first pass learns about a change. Other changes are named by their index plus 1. */
struct link {
    uint32_t book;
    uint32_t ends;    /* the allocation whose block ends here; itself for a block from before */
    uint32_t earlier; /* with no addresses, the live allocation of this size before this one */
};

struct replay {
    struct vrs_kineto_profile *profile;
    VRS_ARRAY(struct book) books;
    VRS_ARRAY(struct link) links;
    struct vrs_map book_ids, live;
    uint64_t fillers, surprises;
    bool has_guessed;
    vrs_status status;
};

static void replay_deinit(struct replay *replay)
{
    vrs_array_each(book, &replay->books)
        vrs_array_deinit(&book->fillers);
    vrs_array_deinit(&replay->books);
    vrs_array_deinit(&replay->links);
    vrs_map_deinit(&replay->book_ids);
    vrs_map_deinit(&replay->live);
}

static void emit(struct replay *replay, const struct vrs_kineto_change *when, vrs_event *event)
{
    if (when) {
        event->time_ns = when->place.time_ns;
        event->thread = replay->profile->threads.items[when->place.thread];
    }
    replay->status = replay->status ?: vrs_build_event(replay->profile->builder, event);
}

static void emit_free(struct replay *replay, const struct vrs_kineto_change *when,
                      const struct book *book, uint64_t block)
{
    emit(replay, when, &(vrs_event){VRS_EVENT_FREE, .free = {book->heap, block}});
}

static void emit_unseen(struct replay *replay, const struct vrs_kineto_change *when,
                        const struct book *book, uint64_t block, uint64_t bytes)
{
    struct vrs_builder *builder = replay->profile->builder;
    vrs_frame origin = {when ? "(allocated unseen by the profiler)"
                             : "(allocated before profiling)"};
    vrs_id frame = vrs_build_frame(builder, &origin);
    vrs_id stack = vrs_build_stack(builder, &frame, frame != 0, VRS_STACK_WHOLE);
    uint64_t flags = VRS_BLOCK_PREEXISTING | VRS_BLOCK_HANDLE;
    emit(replay, when,
         &(vrs_event){VRS_EVENT_ALLOC, .alloc = {book->heap, block, bytes, stack, .flags = flags}});
}

/* NULL for the host, which MKL-DNN's and IDEEP's tensors are on too. */
static const char *runtime_of(struct vrs_kineto_profile *profile, int type)
{
    static const char *const names[] = {
        [9] = "xla", [12] = "xpu", [13] = "mps", [15] = "hpu", [19] = "mtia", [20] = "privateuse1",
    };
    if (type == VRS_KINETO_CPU || type == VRS_KINETO_MKLDNN || type == VRS_KINETO_IDEEP)
        return NULL;
    if (type == VRS_KINETO_CUDA || type == VRS_KINETO_HIP)
        return profile->runtime;
    return (size_t)type < VRS_COUNT(names) && names[type]
               ? names[type]
               : vrs_arena_format(&profile->arena, "device type %d", type);
}

static vrs_id define_heap(struct vrs_kineto_profile *profile, const struct vrs_kineto_change *first)
{
    const char *runtime = runtime_of(profile, first->device_type);
    vrs_heap_info heap = {sizeof heap,   "PyTorch's CPU allocator", "torch", VRS_SPACE_HOST,
                          .ordinal = -1, .flags = VRS_HEAP_TENSORS};
    if (runtime)
        heap = (vrs_heap_info){sizeof heap,
                               "PyTorch's caching allocator",
                               runtime,
                               VRS_SPACE_DEVICE,
                               vrs_kineto_device(profile, runtime, first->device_id),
                               first->device_id,
                               .flags = VRS_HEAP_TENSORS | VRS_HEAP_ROUNDED | VRS_HEAP_CACHING};
    /* The host's total counts only what was allocated under a profiler. */
    if (!runtime || !first->has_totals)
        heap.flags |= VRS_HEAP_JOINED_LATE;
    if (!first->address && !first->is_failure)
        heap.flags |= VRS_HEAP_HANDLES;
    return vrs_build_heap(profile->builder, &heap);
}

/* False when out of memory, as is the next. */
static bool find_book(struct replay *replay, const struct vrs_kineto_change *change, uint32_t *out)
{
    uint64_t type = (uint64_t)change->device_type;
    uint64_t id = type == VRS_KINETO_CPU ? 0 : (uint64_t)change->device_id;
    uint64_t known = vrs_map_get(&replay->book_ids, type, id);
    *out = (uint32_t)(known ? known - 1 : replay->books.count);
    if (known)
        return true;
    struct book book = {define_heap(replay->profile, change), .has_totals = change->has_totals};
    if (change->has_totals)
        book.early_bytes = change->is_failure ? change->allocated_bytes
                           : change->bytes < 0
                               ? change->allocated_bytes + (uint64_t)-change->bytes
                               : vrs_excess(change->allocated_bytes, (uint64_t)change->bytes);
    return vrs_array_push(&replay->books, book) &&
           vrs_map_put(&replay->book_ids, type, id, replay->books.count);
}

/* Ties a free to its allocation: by address, or else to the latest live one of its size. */
static bool link_change(struct replay *replay, uint32_t index)
{
    const struct vrs_kineto_change *change = &replay->profile->changes.items[index];
    struct link *link = &replay->links.items[index];
    if (!find_book(replay, change, &link->book))
        return false;
    if (change->is_failure || !change->bytes)
        return true;
    struct book *book = &replay->books.items[link->book];
    uint64_t bytes = (uint64_t)llabs(change->bytes), key = change->address ?: bytes;
    uint64_t table = (uint64_t)link->book << 1 | !change->address;
    replay->has_guessed |= !change->address;
    if (change->bytes > 0) {
        *(change->address ? &link->ends : &link->earlier) =
            (uint32_t)vrs_map_get(&replay->live, table, key);
        return vrs_map_put(&replay->live, table, key, index + 1);
    }
    link->ends = (uint32_t)vrs_map_take(&replay->live, table, key);
    if (link->ends) {
        uint32_t earlier = replay->links.items[link->ends - 1].earlier;
        return !earlier || vrs_map_put(&replay->live, table, key, earlier);
    }
    if (!book->has_totals || bytes <= book->early_bytes) {
        link->ends = index + 1;
        book->early_bytes = vrs_excess(book->early_bytes, bytes);
        book->seen_bytes += bytes;
        emit_unseen(replay, NULL, book, MADE_UP_BLOCKS + index, bytes);
    }
    return true;
}

static void fill(struct replay *replay, const struct vrs_kineto_change *when, struct book *book,
                 uint64_t wanted_bytes)
{
    replay->surprises += when && wanted_bytes != book->filled_bytes;
    while (book->filled_bytes > wanted_bytes) {
        const struct filler *last = &book->fillers.items[--book->fillers.count];
        emit_free(replay, when, book, last->block);
        book->filled_bytes -= last->bytes;
    }
    if (book->filled_bytes == wanted_bytes)
        return;
    struct filler filler = {UINT64_MAX - replay->fillers++, wanted_bytes - book->filled_bytes};
    if (!vrs_array_push(&book->fillers, filler)) {
        replay->status = vrs_out_of_memory();
        return;
    }
    book->filled_bytes = wanted_bytes;
    emit_unseen(replay, when, book, filler.block, filler.bytes);
}

static uint64_t block_of(const struct replay *replay, uint32_t index)
{
    const struct vrs_kineto_change *change = &replay->profile->changes.items[index];
    return change->bytes < 0 ? MADE_UP_BLOCKS + index : change->address ?: index + 1;
}

static void play_change(struct replay *replay, uint32_t index)
{
    const struct vrs_kineto_change *changes = replay->profile->changes.items;
    const struct vrs_kineto_change *change = &changes[index];
    const struct link *link = &replay->links.items[index];
    struct book *book = &replay->books.items[link->book];
    uint64_t asked_bytes = change->bytes > 0 ? (uint64_t)change->bytes : 0;
    if (link->ends) {
        emit_free(replay, change, book, block_of(replay, link->ends - 1));
        book->seen_bytes -= (uint64_t)llabs(changes[link->ends - 1].bytes);
    }
    book->seen_bytes += change->is_failure ? 0 : asked_bytes;
    if (change->has_totals)
        fill(replay, change, book, vrs_excess(change->allocated_bytes, book->seen_bytes));
    /* The host's allocator caches nothing, and says 0. */
    if (change->reserved_bytes != book->reserved_bytes)
        emit(replay, change,
             &(vrs_event){VRS_EVENT_HEAP_TOTALS,
                          .totals = {book->heap, VRS_TOTALS_RESERVED,
                                     .reserved_bytes = change->reserved_bytes}});
    book->reserved_bytes = change->reserved_bytes;

    if (change->is_failure)
        emit(replay, change,
             &(vrs_event){VRS_EVENT_FAILURE, .failure = {book->heap, asked_bytes, change->stack}});
    else if (asked_bytes)
        emit(replay, change,
             &(vrs_event){VRS_EVENT_ALLOC, .alloc = {book->heap, block_of(replay, index),
                                                     asked_bytes, change->stack}});
}

vrs_status vrs_kineto_build_memory(struct vrs_kineto_profile *profile)
{
    VRS_SCOPED(replay_deinit) struct replay replay = {profile};
    if (!vrs_array_extend(&replay.links, profile->changes.count))
        return vrs_out_of_memory();
    for (uint32_t i = 0; i < profile->changes.count; i++)
        if (!link_change(&replay, i))
            return vrs_out_of_memory();
    vrs_array_each(book, &replay.books)
        fill(&replay, NULL, book, book->early_bytes);
    for (uint32_t i = 0; i < profile->changes.count && replay.status == VRS_OK; i++)
        play_change(&replay, i);

    vrs_trace *trace = profile->builder->trace;
    if (replay.has_guessed)
        vrs_trace_warn(trace, "This PyTorch recorded no addresses, so each free is taken to end "
                              "the latest block of its size. Newer versions record them.");
    if (replay.surprises)
        vrs_trace_warn(trace,
                       "PyTorch's total changed %s with no event to explain it, as when a thread "
                       "is not profiled. The difference is listed as unseen.",
                       THINGS(replay.surprises, "time"));
    return replay.status;
}
