// The real RMM's side of resources.c.
#include "resources.h"

#include <rmm/mr/logging_resource_adaptor.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <rmm/mr/tracking_resource_adaptor.hpp>
#include <sstream>

// All that RMM's pool needs of CUDA's runtime.
extern "C" {
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    static std::atomic<uintptr_t> count;
    *event = reinterpret_cast<cudaEvent_t>(++count);
    return cudaError_t(event_call());
}

cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t)
{
    return cudaError_t(event_call());
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned)
{
    return cudaError_t(event_call());
}

cudaError_t cudaEventSynchronize(cudaEvent_t)
{
    return cudaError_t(event_call());
}

cudaError_t cudaEventDestroy(cudaEvent_t)
{
    return cudaError_t(event_call());
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id)
{
    *id = reinterpret_cast<uintptr_t>(stream);
    return cudaSuccess;
}

cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

const char *cudaGetErrorName(cudaError_t)
{
    return "";
}

const char *cudaGetErrorString(cudaError_t)
{
    return "";
}
}

namespace
{

using Resource = rmm::mr::device_memory_resource;
using Tracking = rmm::mr::tracking_resource_adaptor<Resource>;

class Fake final : public Resource
{
    void *do_allocate(size_t bytes, rmm::cuda_stream_view) override
    {
        if (void *ptr = upstream_allocate(bytes))
            return ptr;
        throw rmm::out_of_memory("the upstream is full");
    }

    void do_deallocate(void *ptr, size_t bytes, rmm::cuda_stream_view) noexcept override
    {
        upstream_deallocate(ptr, bytes);
    }
};

Resource *make(kind what)
{
    Resource *upstream = new Fake;
    switch (what) {
    case KIND_BARE:
        return upstream;
    case KIND_POOL:
        return new rmm::mr::pool_memory_resource<Resource>(upstream, 0);
    case KIND_LOGGING:
        return new rmm::mr::logging_resource_adaptor<Resource>(upstream, "rmm.csv", true);
    default:
        return new Tracking(upstream, what == KIND_STACKS);
    }
}

void *create(kind what)
{
    return make(what);
}

void *allocate(void *resource, size_t bytes, void *stream)
{
    try {
        return static_cast<Resource *>(resource)->allocate(cudaStream_t(stream), bytes);
    } catch (const rmm::out_of_memory &) {
        return nullptr;
    }
}

void deallocate(void *resource, void *ptr, size_t bytes, void *stream)
{
    static_cast<Resource *>(resource)->deallocate(cudaStream_t(stream), ptr, bytes);
}

const Tracking &as_tracking(void *resource)
{
    return dynamic_cast<Tracking &>(*static_cast<Resource *>(resource));
}

size_t tracked_bytes(void *resource)
{
    return as_tracking(resource).get_allocated_bytes();
}

// RMM shows a stack only as text.
size_t hash_of(const rmm::detail::stack_trace &stack)
{
    std::ostringstream text;
    text << stack;
    return std::hash<std::string>()(text.str());
}

size_t list_tracked(void *resource, size_t room, tracked_block *out)
{
    size_t count = 0;
    for (const auto &[ptr, info] : as_tracking(resource).get_outstanding_allocations()) {
        bool is_hashed = info.strace && count < STACKS_CHECKED;
        if (count < room)
            out[count] = {ptr, info.allocation_size, is_hashed ? hash_of(*info.strace) : 0};
        count++;
    }
    return count;
}

} // namespace

const side rmm_side = {"rmm", create, allocate, deallocate, tracked_bytes, list_tracked};
