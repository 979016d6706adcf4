/* Shared virtual memory, which both the host and the device reach: the managed space. */
#include "commands.h"
#include "failures.h"
#include "handles.h"

/* A free that the program has enqueued, and that the queue has not come to yet. */
struct queued_free {
    void *pointer;
    vrs_free_event event; /* its heap is 0 once it is recorded */
};

static struct handle_table queued_frees;

/* NULL is also the answer to bad arguments, and to a kind of memory that the device lacks. */
static bool was_valid(const struct device *device, cl_svm_mem_flags flags, cl_uint alignment)
{
    const cl_svm_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
    cl_bitfield has =
        QUERY(cl_bitfield, clGetDeviceInfo, device->members[0], CL_DEVICE_SVM_CAPABILITIES);
    cl_svm_mem_flags allowed = access;
    if (has & CL_DEVICE_SVM_FINE_GRAIN_BUFFER && flags & CL_MEM_SVM_FINE_GRAIN_BUFFER)
        allowed |=
            CL_MEM_SVM_FINE_GRAIN_BUFFER | (has & CL_DEVICE_SVM_ATOMICS ? CL_MEM_SVM_ATOMICS : 0);
    return has && !(flags & ~allowed) && __builtin_popcountll(flags & access) <= 1 &&
           __builtin_popcount(alignment) <= 1 && alignment <= sizeof(cl_long16);
}

static void *svm_alloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    vrs_call_event call = {.start_ns = call_start_ns(),
                           .args = {0, WORD(context), flags, size, alignment}};
    void *pointer = next.clSVMAlloc(context, flags, size, alignment);
    KEEP_ERRNO;
    const struct device *device = context ? device_of_context(context) : NULL;
    if (device && pointer) {
        vrs_alloc_event alloc = {.heap = device->svm_heap,
                                 .block = WORD(pointer),
                                 .bytes = size,
                                 .stack = vrs_capture_stack()};
        vrs_record(VRS_EVENT_ALLOC, &alloc, sizeof alloc);
        call.stack = alloc.stack;
    } else if (device && was_valid(device, flags, alignment)) {
        note_failure(device, device->svm_heap, size, SVM_REFUSED);
    }
    call.args[0] = WORD(pointer);
    call.flags = pointer ? 0 : VRS_CALL_FAILED | VRS_CALL_NO_RESULT; /* it has no error code */
    note_call(FUNCTION(clSVMAlloc, "ptr:p,context:p,flags:x/cl_mem_flags,size:u,alignment:u"),
              &call);
    return pointer;
}

static vrs_free_event describe_free(cl_context context, void *pointer, cl_command_queue queue)
{
    const struct device *device = context && pointer ? device_of_context(context) : NULL;
    return (vrs_free_event){device ? device->svm_heap : 0, WORD(pointer), WORD(queue), 0};
}

static void record_once(void *entry)
{
    vrs_free_event *event = &((struct queued_free *)entry)->event;
    if (event->heap)
        vrs_record(VRS_EVENT_FREE, event, sizeof *event);
    event->heap = 0;
}

void end_queued_svm_frees(void)
{
    HOLD_HANDLES;
    handle_visit(&queued_frees, record_once);
}

static void remember_free(cl_context context, void *pointer, cl_command_queue queue)
{
    KEEP_ERRNO;
    struct queued_free *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct queued_free){pointer, describe_free(context, pointer, queue)};
    HOLD_HANDLES;
    if (!handle_add(&queued_frees, entry))
        free(entry);
}

static void forget_free(void *pointer)
{
    HOLD_HANDLES;
    free(handle_take(&queued_frees, pointer));
}

static void note_free(cl_context context, void *pointer, cl_command_queue queue)
{
    KEEP_ERRNO;
    struct queued_free now = {pointer, describe_free(context, pointer, queue)};
    HOLD_HANDLES;
    struct queued_free *queued = handle_take(&queued_frees, pointer);
    record_once(queued ?: &now);
    free(queued);
}

static void svm_free(cl_context context, void *pointer)
{
    vrs_call_event call = {.start_ns = call_start_ns(), .args = {WORD(context), WORD(pointer)}};
    note_free(context, pointer, NULL);
    next.clSVMFree(context, pointer);
    note_call(FUNCTION(clSVMFree, "context:p,svm_pointer:p"), &call);
}

static void CL_CALLBACK free_in_turn(cl_command_queue queue, cl_uint count, void **pointers,
                                     void *context)
{
    for (cl_uint i = 0; i < count; i++) {
        note_free(context, pointers[i], queue);
        next.clSVMFree(context, pointers[i]);
    }
}

/* With no function given, the driver would call clSVMFree itself, out of our sight. */
static cl_int enqueue_svm_free(cl_command_queue queue, cl_uint count, void **pointers,
                               __typeof__(free_in_turn) *free_function, void *user_data,
                               cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    if (free_function || !queue || !pointers)
        return next.clEnqueueSVMFree(queue, count, pointers, free_function, user_data, wait_count,
                                     wait_list, event);
    cl_context context = QUERY(cl_context, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    for (cl_uint i = 0; i < count; i++)
        remember_free(context, pointers[i], queue);
    cl_int result = next.clEnqueueSVMFree(queue, count, pointers, free_in_turn, context, wait_count,
                                          wait_list, event);
    for (cl_uint i = 0; result != CL_SUCCESS && i < count; i++)
        forget_free(pointers[i]);
    return result;
}

void install_svm(cl_icd_dispatch *table)
{
    table->clSVMAlloc = svm_alloc;
    table->clSVMFree = svm_free;
    table->clEnqueueSVMFree = enqueue_svm_free;
}
