/* Calls that give a device work: kernels, graphs, copies and memsets. */
#include "blocks.h"
#include "copies.h"
#include "kernels.h"
#include "streams.h"
#include "timing.h"

/* From hipConfigureCall to hipLaunchByPtr. */
static __thread void *configured_stream;

static void before_work(struct call *call)
{
    call->device = device_of_stream(call->stream);
    if (times_work && is_device(call->device) && is_running_work(call->stream))
        call->state = begin_timing(call->device, call->stream);
    if (call->state)
        call->event.flags = VRS_CALL_LAUNCHED;
}

static void after_work(struct call *call, vrs_activity_event work)
{
    work.name =
        work.kind == VRS_ACTIVITY_KERNEL && call->subject ? call->kernel : call->function->name_id;
    work.call = call->event.call;
    work.stack = call->event.stack;
    work.stream = WORD(call->stream);
    if (call->state)
        end_timing(call->state, call->result == HIP_OK ? &work : NULL);
}

static void before_launch(struct call *call)
{
    call->kernel = kernel_name(call->subject);
    before_work(call);
}

/* A kernel's code and scratch memory are taken at its first launch. */
static void after_launch(struct call *call)
{
    after_work(call, (vrs_activity_event){VRS_ACTIVITY_KERNEL});
    if (call->result == HIP_OUT_OF_MEMORY)
        check_failure(call, heap_of(call->device, VRS_SPACE_DEVICE, false), (vrs_failure_event){0});
}

static void before_launch_many(struct call *call)
{
    call->kernel = kernel_name(call->subject);
}

static void after_launch_many(struct call *call)
{
    if (call->result == HIP_OK)
        mark_incomplete("a launch on several devices at once");
}

static void after_configure(struct call *call)
{
    configured_stream = call->stream;
}

static void before_launch_configured(struct call *call)
{
    call->stream = configured_stream;
    before_launch(call);
}

static void before_transfer(struct call *call)
{
    if (call->transfer.bytes)
        before_work(call);
}

/* A peer copy's row sets `flags` if its devices differ. */
static void after_copy(struct call *call)
{
    const struct transfer *copy = &call->transfer;
    if (!call->state)
        return;
    vrs_direction direction = call->flags    ? VRS_DIRECTION_BETWEEN_DEVICES
                              : copy->source ? direction_of(copy)
                                             : VRS_DIRECTION_UNKNOWN;
    after_work(call, (vrs_activity_event){VRS_ACTIVITY_COPY, .bytes = copy->bytes,
                                          .direction = direction, .source = WORD(copy->source),
                                          .destination = WORD(copy->destination)});
}

static void after_fill(struct call *call)
{
    after_work(call, (vrs_activity_event){VRS_ACTIVITY_MEMSET, .bytes = call->transfer.bytes,
                                          .destination = WORD(call->transfer.destination)});
}

const struct hooks launching = {before_launch, after_launch, NEEDS_STACK};
const struct hooks launching_many = {before_launch_many, after_launch_many, NEEDS_STACK};
const struct hooks configuring = {NULL, after_configure};
const struct hooks launching_configured = {before_launch_configured, after_launch, NEEDS_STACK};
const struct hooks launching_graph = {before_work, after_launch, NEEDS_STACK};
const struct hooks copying = {before_transfer, after_copy, NEEDS_STACK};
const struct hooks copying_batch = {before_work, after_copy, NEEDS_STACK};
const struct hooks filling = {before_transfer, after_fill, NEEDS_STACK};
