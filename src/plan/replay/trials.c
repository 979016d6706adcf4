#include "plan/replay/trials.h"

#include "base/error.h"
#include "base/scope.h"

struct block {
    struct vrs_request request;
    bool is_beside; /* another library's: it takes the device's room, but not from the allocator */
    void *places[]; /* for each trial; NULL where it has none */
};

struct player {
    struct vrs_observer observer;
    const struct vrs_survey *survey;
    struct vrs_trials *trials;
    void *models[VRS_MAX_TRIALS];
    bool has_stopped[VRS_MAX_TRIALS]; /* as the program would have */
    struct vrs_map blocks, segments;  /* by serial; the segments are the tensor pool's */
    uint64_t live_bytes, beside_bytes, recorded_bytes, last_stream;
    bool may_have_cache;
};

static void player_deinit(struct player *player)
{
    for (size_t i = 0; i < player->trials->count; i++)
        if (player->models[i])
            player->trials->items[i].allocator->destroy(player->models[i]);
    vrs_map_each(slot, &player->blocks)
        free((void *)(uintptr_t)slot->value);
    vrs_map_deinit(&player->blocks);
    vrs_map_deinit(&player->segments);
}

static void *place_block(struct player *player, size_t index, const struct block *block)
{
    struct vrs_trial *trial = &player->trials->items[index];
    return block->is_beside ? vrs_lower_bound_allocator.allocate(&trial->device, &block->request)
                            : trial->allocator->allocate(player->models[index], &block->request);
}

static void note_misfit(struct player *player, size_t index, struct vrs_misfit misfit)
{
    struct vrs_trial *trial = &player->trials->items[index];
    misfit.live_bytes = player->live_bytes;
    misfit.reserved_bytes = trial->device.reserved_bytes;
    if (!trial->has_failed)
        trial->misfit = misfit;
    trial->has_failed = true;
    player->has_stopped[index] = !misfit.was_recorded;
}

static void offer(struct player *player, size_t index, struct block *block,
                  struct vrs_misfit misfit)
{
    struct vrs_trial *trial = &player->trials->items[index];
    if (player->has_stopped[index] || block->places[index] ||
        (trial->is_check && misfit.was_recorded))
        return;
    block->places[index] = place_block(player, index, block);
    if (!block->places[index] && trial->is_check) {
        uint64_t limit_bytes = trial->device.limit_bytes;
        trial->device.limit_bytes = VRS_NO_LIMIT;
        block->places[index] = place_block(player, index, block);
        trial->device.limit_bytes = limit_bytes;
    }
    misfit.bytes = block->request.bytes;
    if (!block->places[index])
        note_misfit(player, index, misfit);
}

static struct block *new_block(struct player *player, struct vrs_request request, bool is_beside)
{
    struct block *block = calloc(1, sizeof *block + player->trials->count * sizeof(void *));
    if (!block || !vrs_map_put(&player->blocks, request.serial, 0, (uintptr_t)block)) {
        free(block);
        player->observer.status = vrs_out_of_memory();
        return NULL;
    }
    block->request = request;
    block->is_beside = is_beside;
    return block;
}

static void offer_to_all(struct player *player, struct block *block, struct vrs_misfit misfit)
{
    for (size_t i = 0; i < player->trials->count; i++)
        offer(player, i, block, misfit);
    player->live_bytes += block->request.bytes;
    player->beside_bytes += block->is_beside ? block->request.bytes : 0;
}

static void end_block(struct player *player, uint64_t serial, const vrs_event *event)
{
    VRS_AUTO_FREE struct block *block = (void *)(uintptr_t)vrs_map_take(&player->blocks, serial, 0);
    if (!block)
        return;
    uint64_t bytes = block->request.bytes;
    uint64_t stream = event->type == VRS_EVENT_FREE ? event->free.stream : block->request.stream;
    for (size_t i = 0; i < player->trials->count; i++) {
        struct vrs_trial *trial = &player->trials->items[i];
        if (block->places[i] && block->is_beside)
            trial->device.reserved_bytes -= bytes;
        else if (block->places[i])
            trial->allocator->deallocate(player->models[i], block->places[i], bytes, stream);
    }
    player->live_bytes -= bytes;
    player->beside_bytes -= block->is_beside ? bytes : 0;
    player->may_have_cache = true;
}

/* No trace records empty_cache(), but the pool's shrinking shows it. */
static void release_caches(struct player *player)
{
    for (size_t i = 0; player->may_have_cache && i < player->trials->count; i++)
        player->trials->items[i].allocator->release_cache(player->models[i]);
    player->may_have_cache = false;
}

static bool is_beside(const struct player *player, vrs_id heap)
{
    return player->survey->has_tensor_pool && !vrs_survey_is_tensor_pool(player->survey, heap);
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    struct player *player = (struct player *)observer;
    struct vrs_trials *trials = player->trials;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    if (cue->memory != player->survey->memory || birth->role == VRS_ROLE_BORROWED)
        return;
    uint64_t segment = birth->role == VRS_ROLE_SEGMENT ? birth->serial : birth->segment_serial;
    if (segment && vrs_survey_is_tensor_pool(player->survey, alloc->heap) &&
        !vrs_map_put(&player->segments, segment, 0, 1))
        observer->status = vrs_out_of_memory();
    if (birth->role == VRS_ROLE_SEGMENT || !alloc->bytes ||
        vrs_map_get(&player->blocks, birth->serial, 0))
        return;

    struct block *block =
        new_block(player, vrs_request_of(cue, birth),
                  birth->role == VRS_ROLE_OPAQUE || is_beside(player, alloc->heap));
    if (!block)
        return;
    uint64_t number = alloc->flags & VRS_BLOCK_PREEXISTING ? 0 : ++trials->requests;
    offer_to_all(player, block,
                 (struct vrs_misfit){number, cue->event->time_ns, .stack = alloc->stack});
    trials->beside_peak_bytes = vrs_max(trials->beside_peak_bytes, player->beside_bytes);
    if (!block->is_beside)
        player->last_stream = alloc->stream;
    for (size_t i = 0; number && i < trials->count; i++)
        trials->items[i].agreements +=
            trials->items[i].device.reserved_bytes == cue->level.reserved_bytes;
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    (void)fate;
    struct player *player = (struct player *)observer;
    if (vrs_map_take(&player->segments, serial, 0))
        release_caches(player);
    end_block(player, serial, cue->event);
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct player *player = (struct player *)observer;
    if (cue->memory != player->survey->memory)
        return;
    if (cue->event->type == VRS_EVENT_HEAP_TOTALS &&
        cue->level.reserved_bytes < player->recorded_bytes &&
        vrs_survey_is_tensor_pool(player->survey, cue->event->totals.heap))
        release_caches(player);
    player->recorded_bytes = cue->level.reserved_bytes;
}

/* The program never had the block, so nothing will free it: it ends at once. */
static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct player *player = (struct player *)observer;
    const vrs_event *event = cue->event;
    if (!vrs_survey_is_failure(player->survey, event))
        return;
    struct vrs_request request = {vrs_min(event->failure.bytes, VRS_LARGEST_BLOCK),
                                  player->last_stream};
    struct block *block = new_block(player, request, is_beside(player, event->failure.heap));
    if (!block)
        return;
    player->trials->failed_requests++;
    offer_to_all(player, block,
                 (struct vrs_misfit){++player->trials->requests, event->time_ns,
                                     .was_recorded = true, .stack = event->failure.stack});
    end_block(player, request.serial, event);
}

/* On a smaller device, the recorded allocator would have let its cache go. */
static bool inherit(struct player *player, size_t index)
{
    const struct vrs_inheritance *inheritance = &player->survey->inheritance;
    struct vrs_trial *trial = &player->trials->items[index];
    struct vrs_model_device *device = &trial->device;
    VRS_AUTO_ARRAY(void *) places = {0};
    if (!vrs_array_extend(&places, inheritance->blocks.count))
        return false;
    uint64_t limit_bytes = device->limit_bytes;
    device->limit_bytes = VRS_NO_LIMIT;
    trial->allocator->inherit(player->models[index], inheritance, places.items);
    device->limit_bytes = limit_bytes;
    for (size_t i = 0; i < places.count; i++) {
        uint64_t serial = inheritance->blocks.items[i].serial;
        ((struct block *)vrs_map_get_pointer(&player->blocks, serial, 0))->places[index] =
            places.items[i];
    }
    if (trial->is_check || device->reserved_bytes <= limit_bytes)
        return true;
    trial->allocator->release_cache(player->models[index]);
    device->peak_bytes = device->reserved_bytes;
    if (device->reserved_bytes > limit_bytes)
        note_misfit(player, index, (struct vrs_misfit){0});
    return true;
}

static bool set_scene(struct player *player)
{
    const struct vrs_inheritance *inheritance = &player->survey->inheritance;
    vrs_array_each(request, &inheritance->blocks)
        if (!new_block(player, *request, false))
            return false;
    for (size_t i = 0; i < player->trials->count; i++) {
        struct vrs_trial *trial = &player->trials->items[i];
        player->models[i] = trial->allocator->create(&trial->device, trial->order);
        if (!player->models[i] || (trial->inherits && !inherit(player, i)))
            return false;
    }
    vrs_array_each(request, &inheritance->blocks)
        offer_to_all(player, vrs_map_get_pointer(&player->blocks, request->serial, 0),
                     (struct vrs_misfit){0});
    return true;
}

static vrs_status play(const struct vrs_survey *survey, struct vrs_trials *trials)
{
    VRS_SCOPED(player_deinit)
    struct player player = {
        {block_began, block_ended, .level_changed = level_changed, .other_event = other_event},
        survey,
        trials,
        .may_have_cache = true};
    return set_scene(&player) ? vrs_play_back(survey->findings, &player.observer)
                              : vrs_out_of_memory();
}

vrs_status vrs_trials_run(const struct vrs_survey *survey, struct vrs_trials *trials)
{
    vrs_status status = play(survey, trials);
    for (size_t i = 0; status == VRS_OK && i < trials->count; i++)
        if (trials->items[i].device.out_of_memory)
            return vrs_out_of_memory();
    return status;
}
