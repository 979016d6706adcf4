/* One thread's random use of a subject, with its figures compared with the model's at each step. */
#include "model.h"

enum {
    PHASE_STEPS = 150 /* it fills and empties by turns */
};

static bool is_plain(const struct run *run, enum layer layer)
{
    return subject_is_plain(run->subject) && subject_has(run->subject, layer);
}

static size_t draw_stream(struct run *run)
{
    size_t choice = random_below(&run->random, run->stream_count);
    return choice ? run->first_stream + choice - 1 : 0;
}

static vrs_resource_usage usage_of(const struct run *run)
{
    vrs_resource_usage usage = {sizeof usage};
    EXPECT_OK(vrs_resource_get_usage(run->resource, &usage));
    return usage;
}

static void check_figures(const struct run *run)
{
    vrs_resource_usage usage = usage_of(run);
    struct device_facts facts = device_facts();
    size_t active_bytes = 0;
    for (size_t i = 0; i < run->block_count; i++)
        active_bytes += run->blocks[i].rounded_bytes;
    subject_check_adaptors(run->subject, run->resource, run->blocks, run->block_count);
    EXPECT(facts.held_bytes <= (run->subject->max_bytes ?: SIZE_MAX),
           "it holds %zu B, over its cap", facts.held_bytes);
    EXPECT(usage.largest_free_bytes <= usage.cached_bytes &&
               usage.largest_free_bytes <= facts.largest_gap_bytes,
           "there is no free piece of %zu B", usage.largest_free_bytes);
    EXPECT(usage.active_bytes + usage.cached_bytes <= facts.held_bytes,
           "it counts more than it holds");
    if (!subject_is_plain(run->subject))
        return;
    EXPECT_EQUAL(usage.active_bytes, active_bytes);
    if (run->device.layout != LAYOUT_MISALIGNED)
        EXPECT_EQUAL(usage.cached_bytes, facts.held_bytes - active_bytes);
    if (is_plain(run, LAYER_POOL) && run->stream_count == 1 && !faults.injected &&
        run->device.layout != LAYOUT_MISALIGNED)
        EXPECT_EQUAL(usage.largest_free_bytes, facts.largest_gap_bytes);
}

bool run_begin(struct run *run)
{
    struct faults planned = faults;
    faults.kind = FAULT_NONE;
    vrs_resource *device = device_create(run->device);
    faults = planned;
    run->first_stream = 1;
    run->block_count = 0;
    vrs_status status = subject_create(run->subject, device, &run->resource);
    EXPECT(status == VRS_OK || faults.injected, "it was not created: %s", vrs_last_error());
    return status == VRS_OK;
}

static void check_failure(const struct run *run, size_t bytes, vrs_status status, size_t refusals)
{
    struct device_facts facts = device_facts();
    bool is_too_large = subject_has(run->subject, LAYER_FIXED_SIZE) && bytes > MIB;
    if (faults.injected || (is_too_large && status == VRS_ERROR_INVALID_ARGUMENT))
        return;
    EXPECT(status == VRS_ERROR_OUT_OF_MEMORY, "%zu B gave status %d: %s", bytes, status,
           vrs_last_error());
    EXPECT(facts.refusals > refusals || run->subject->max_bytes || bytes > SIZE_MAX / 4,
           "%zu B failed though the device refused nothing: %s", bytes, vrs_last_error());
    if (is_plain(run, LAYER_POOL) && run->device.layout != LAYOUT_MISALIGNED)
        EXPECT(bytes > facts.largest_gap_bytes, "%zu B failed though %zu B are free in one piece",
               bytes, facts.largest_gap_bytes);
}

bool run_allocate(struct run *run, size_t bytes)
{
    size_t stream = draw_stream(run), refusals = device_facts().refusals;
    size_t active_bytes = usage_of(run).active_bytes;
    void *ptr = &ptr;
    vrs_set_error(VRS_OK, "%s", "");
    vrs_status status = vrs_allocate(run->resource, bytes, device_stream(stream), &ptr);
    EXPECT((ptr != NULL) == (status == VRS_OK && bytes), "%zu B gave %p with status %d", bytes, ptr,
           status);
    if (status != VRS_OK) {
        EXPECT(*vrs_last_error(), "a failure has no message");
        check_failure(run, bytes, status, refusals);
    } else if (ptr) {
        struct block *block = &run->blocks[run->block_count++];
        *block = (struct block){(uintptr_t)ptr, bytes, subject_round(run->subject, bytes)};
        bool was_in_need = faults.injected || device_facts().refusals > refusals;
        if (is_plain(run, LAYER_BINNING) && was_in_need) /* a larger bin may have served it */
            block->rounded_bytes =
                subject_round(run->subject, usage_of(run).active_bytes - active_bytes);
        EXPECT(block->rounded_bytes >= bytes, "%zu B were granted", bytes);
        EXPECT(block->start % subject_alignment(run->subject, bytes) == 0,
               "%zu B at %p are misaligned", bytes, ptr);
        device_begin_block(block, stream);
    }
    check_figures(run);
    return status == VRS_OK;
}

static void free_one(struct run *run)
{
    size_t index = random_below(&run->random, run->block_count), stream = draw_stream(run);
    struct block block = run->blocks[index];
    run->blocks[index] = run->blocks[--run->block_count];
    device_end_block(&block, stream);
    vrs_deallocate(run->resource, (void *)block.start, block.bytes, device_stream(stream));
    check_figures(run);
}

void run_trim(struct run *run, size_t keep_bytes)
{
    size_t injected = faults.injected, held_bytes = device_facts().held_bytes;
    size_t cached_bytes = usage_of(run).cached_bytes;
    vrs_status status = vrs_resource_trim(run->resource, keep_bytes);
    EXPECT(status == VRS_OK || faults.injected > injected, "trimming failed: %s", vrs_last_error());
    check_figures(run);
    if (faults.injected > injected || events_were_lost() || !subject_is_plain(run->subject))
        return;
    struct device_facts facts = device_facts();
    EXPECT(usage_of(run).cached_bytes <= keep_bytes || !facts.idle_segments,
           "trimming to %zu B left %zu idle segments", keep_bytes, facts.idle_segments);
    EXPECT(cached_bytes > keep_bytes || facts.held_bytes == held_bytes,
           "trimming took what it should keep");
}

/* The piece that it reports is one that it can really give. */
static void take_largest_piece(struct run *run)
{
    size_t bytes = usage_of(run).largest_free_bytes, injected = faults.injected;
    if (!is_plain(run, LAYER_POOL) || events_were_lost())
        return;
    device_set_closed(true);
    EXPECT(run_allocate(run, bytes) || faults.injected > injected,
           "its largest piece, of %zu B, was refused", bytes);
    device_set_closed(false);
}

void run_steps(struct run *run, size_t count)
{
    for (size_t step = 0; step < count; step++) {
        size_t choice = random_below(&run->random, 200);
        size_t allocating = step / PHASE_STEPS % 2 ? 75 : 135;
        if (choice < 4)
            run_trim(run, choice < 2 ? 0 : random_below(&run->random, 4 * MIB));
        else if (choice == 4 && run->first_stream + run->stream_count <= STREAMS)
            device_destroy_stream(run->first_stream++);
        else if (choice == 5)
            run_allocate(run, 0);
        else if (run->block_count == MAX_BLOCKS || (choice >= allocating && run->block_count))
            free_one(run);
        else if (choice == 6)
            take_largest_piece(run);
        else
            run_allocate(run, subject_draw_bytes(run->subject, &run->random));
    }
}

void run_free_all(struct run *run)
{
    while (run->block_count)
        free_one(run);
}

/* Once all is free, on whichever streams, each segment is one piece again. */
void run_check_coalesced(struct run *run)
{
    if ((!is_plain(run, LAYER_POOL) && !is_plain(run, LAYER_ARENA)) ||
        run->device.layout == LAYOUT_MISALIGNED)
        return;
    device_set_closed(true);
    size_t bytes = device_facts().largest_gap_bytes;
    EXPECT(run_allocate(run, bytes), "a free segment of %zu B is in pieces: %s", bytes,
           vrs_last_error());
    run_free_all(run);
    device_set_closed(false);
}

void run_end(struct run *run)
{
    vrs_resource_release(run->resource);
    struct device_facts facts = device_facts();
    EXPECT_EQUAL(facts.segments, 0);
    EXPECT_EQUAL(facts.events, 0);
}
