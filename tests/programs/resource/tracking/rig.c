#include "rig.h"

__thread void *next_address;
__thread struct seen seen;

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    (void)state, (void)stream;
    seen.allocations++;
    *out = next_address;
    return *out || !bytes ? VRS_OK : vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the double is full");
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    (void)state, (void)ptr, (void)stream;
    seen.frees++;
    seen.freed_bytes = bytes;
}

static void keep(void *context, vrs_log_level level, const char *message)
{
    (void)context;
    seen.messages++;
    seen.level = level;
    (void)snprintf(seen.message, sizeof seen.message, "%s", message);
}

void keep_log(vrs_log_level level)
{
    vrs_set_log_callback(level, keep, NULL);
}

vrs_resource *track(vrs_resource *upstream, bool captures_stacks)
{
    vrs_resource *tracking;
    vrs_tracking_options options = {sizeof options, .captures_stacks = true};
    OK(vrs_tracking_create(upstream, captures_stacks ? &options : NULL, &tracking));
    vrs_resource_release(upstream);
    return tracking;
}

vrs_resource *new_tracking(bool captures_stacks)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    vrs_resource_options options = {sizeof options, &ops, .name = "double"};
    vrs_resource *upstream;
    OK(vrs_resource_create(&options, &upstream));
    seen = (struct seen){0};
    keep_log(VRS_LOG_WARNING);
    return track(upstream, captures_stacks);
}

void allocate_at(vrs_resource *resource, uintptr_t address, size_t bytes)
{
    void *ptr;
    next_address = (void *)address;
    OK(vrs_allocate(resource, bytes, NULL, &ptr));
    CHECK(ptr == next_address);
}

void free_at(vrs_resource *resource, uintptr_t address, size_t bytes)
{
    vrs_deallocate(resource, (void *)address, bytes, NULL);
}

vrs_snapshot *snapshot_of(const vrs_resource *tracking)
{
    vrs_snapshot *snapshot;
    OK(vrs_tracking_snapshot(tracking, &snapshot));
    return snapshot;
}
