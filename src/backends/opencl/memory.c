/*
 * Buffers, images and pipes.
 *
 * One dies when its destructor callback runs, which may be on a driver's thread, well after the
 * last clReleaseMemObject. The program's own references are counted only for the moment of exit,
 * so that a buffer it has released is not called a leak because the driver was slow.
 */
#include "commands.h"
#include "failures.h"
#include "handles.h"
#include "images.h"

struct mapping {
    const void *pointer;
    uint64_t bytes;
    struct mapping *next;
};

struct object {
    cl_mem handle;
    vrs_id heap;       /* 0 once its free is recorded, and for a view, which takes no memory */
    cl_mem viewed;     /* for a sub-buffer or an image over another object: that one */
    size_t references; /* the program's, and one for each view that the program holds */
    bool tells_mappings;
    struct mapping *mappings;
};

static struct handle_table objects;

/* What the program asked for. */
struct request {
    cl_context context;
    cl_mem_flags flags;
    uint64_t bytes;
    const cl_mem_properties *properties;
    const cl_image_desc *shape; /* NULL unless it is an image */
    cl_mem viewed;
    cl_int error, *error_out;
    struct function *function; /* its parameters begin as CREATION's */
    void *host_ptr;
    uint64_t start_ns;
};

#define CREATION "mem:p,context:p,flags:x/cl_mem_flags,size:u"

/* The last members of a request. */
#define CALLED(name, pointer)                                                  \
    .function = FUNCTION(name, CREATION ",host_ptr:p"), .host_ptr = (pointer), \
    .start_ns = call_start_ns()

static void record_free(struct object *object)
{
    if (object->heap)
        vrs_record(VRS_EVENT_FREE,
                   &(vrs_free_event){.heap = object->heap, .block = WORD(object->handle)},
                   sizeof(vrs_free_event));
    object->heap = 0;
}

static void CL_CALLBACK on_destruction(cl_mem handle, void *unused)
{
    (void)unused;
    KEEP_ERRNO;
    HOLD_HANDLES;
    struct object *object = handle_take(&objects, handle);
    if (!object)
        return;
    record_free(object);
    for (struct mapping *mapping; (mapping = object->mappings); free(mapping))
        object->mappings = mapping->next;
    free(object);
}

/* NULL if it is not tracked. Hold the handles. */
static struct object *object_behind(cl_mem handle)
{
    struct object *object = handle_find(&objects, handle);
    while (object && object->viewed)
        object = handle_find(&objects, object->viewed);
    return object;
}

cl_mem block_behind(cl_mem handle)
{
    HOLD_HANDLES;
    const struct object *object = object_behind(handle);
    return object ? object->handle : handle;
}

static void record_mapping(vrs_event_type type, const struct object *object,
                           const struct mapping *mapping)
{
    vrs_map_event map = {.heap = object->heap,
                         .block = WORD(object->handle),
                         .address = WORD(mapping->pointer),
                         .bytes = mapping->bytes};
    if (object->heap)
        vrs_record(type, &map, sizeof map);
}

void note_mapping(cl_mem handle, const void *pointer, uint64_t bytes)
{
    KEEP_ERRNO;
    HOLD_HANDLES;
    struct object *object = object_behind(handle);
    if (!object || !object->tells_mappings)
        return;
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping) {
        note_lost(VRS_EVENT_MAP);
        return;
    }
    *mapping = (struct mapping){pointer, bytes, object->mappings};
    object->mappings = mapping;
    record_mapping(VRS_EVENT_MAP, object, mapping);
}

void note_unmapping(cl_mem handle, const void *pointer)
{
    KEEP_ERRNO;
    HOLD_HANDLES;
    struct object *object = object_behind(handle);
    if (!object)
        return;
    struct mapping **link = &object->mappings;
    while (*link && (*link)->pointer != pointer)
        link = &(*link)->next;
    struct mapping *mapping = *link;
    if (!mapping)
        return;
    record_mapping(VRS_EVENT_UNMAP, object, mapping);
    *link = mapping->next;
    free(mapping);
}

static void end_if_released(void *entry)
{
    struct object *object = entry;
    if (!object->references)
        record_free(object);
}

void end_released_buffers(void)
{
    HOLD_HANDLES;
    handle_visit(&objects, end_if_released);
}

/* The first reference to a view is also one to the object that it views, and the last likewise. */
static void add_reference(cl_mem handle)
{
    HOLD_HANDLES;
    for (struct object *object; (object = handle_find(&objects, handle)); handle = object->viewed)
        if (object->references++)
            break;
}

static void drop_reference(cl_mem handle)
{
    HOLD_HANDLES;
    for (struct object *object; (object = handle_find(&objects, handle)); handle = object->viewed)
        if (!object->references || --object->references)
            break;
}

static cl_int retain_mem_object(cl_mem handle)
{
    add_reference(handle);
    return next.clRetainMemObject(handle);
}

static cl_int release_mem_object(cl_mem handle)
{
    vrs_call_event call = {.start_ns = call_start_ns(), .args = {WORD(handle)}};
    drop_reference(handle);
    call.result = next.clReleaseMemObject(handle);
    note_call(FUNCTION(clReleaseMemObject, "memobj:p"), &call);
    return (cl_int)call.result;
}

static bool track(cl_mem handle, vrs_id heap, cl_mem viewed, bool tells_mappings)
{
    struct object *object = malloc(sizeof *object);
    bool is_tracked =
        object && next.clSetMemObjectDestructorCallback(handle, on_destruction, NULL) == CL_SUCCESS;
    if (is_tracked) {
        HOLD_HANDLES;
        *object = (struct object){handle, heap, viewed, 0, tells_mappings, NULL};
        is_tracked = handle_add(&objects, object);
    }
    if (is_tracked)
        add_reference(handle);
    else
        free(object);
    return is_tracked;
}

/* cl_khr_external_memory's handle types: the memory is another API's or another process's. */
static bool is_imported(const cl_mem_properties *properties)
{
    enum {
        FIRST_HANDLE_TYPE = 0x2060,
        LAST_HANDLE_TYPE = 0x2069
    };
    for (; properties && *properties; properties += 2)
        if (*properties >= FIRST_HANDLE_TYPE && *properties <= LAST_HANDLE_TYPE)
            return true;
    return false;
}

/* Gives the stack of the block, if there is a new one. */
static vrs_id note_memory(const struct request *request, cl_mem handle)
{
    if (request->viewed) {
        if (handle)
            track(handle, 0, request->viewed, false);
        return 0;
    }
    const struct device *device =
        request->error == CL_INVALID_CONTEXT ? NULL : device_of_context(request->context);
    if (!device)
        return 0;

    bool can_pin = device->pinned_heap != device->buffer_heap;
    vrs_id heap =
        request->flags & CL_MEM_ALLOC_HOST_PTR ? device->pinned_heap : device->buffer_heap;
    if (!handle) {
        bool is_oversized = request->error == CL_INVALID_OPERATION && request->shape &&
                            image_is_oversized(device->members[0], request->shape);
        note_failure(device, heap, request->bytes, is_oversized ? IMAGE_OVERSIZED : request->error);
    } else if (!track(handle, heap, NULL, can_pin && !memory_only)) {
        note_lost(VRS_EVENT_ALLOC);
    } else {
        bool is_borrowed = request->flags & CL_MEM_USE_HOST_PTR || is_imported(request->properties);
        vrs_alloc_event alloc = {
            .heap = heap,
            .block = WORD(handle),
            .bytes = QUERY(size_t, clGetMemObjectInfo, handle, CL_MEM_SIZE) ?: request->bytes,
            .stack = vrs_capture_stack(),
            .flags = VRS_BLOCK_HANDLE | (is_borrowed ? VRS_BLOCK_BORROWED : 0),
        };
        vrs_record(VRS_EVENT_ALLOC, &alloc, sizeof alloc);
        if (request->flags & CL_MEM_USE_HOST_PTR) /* which the driver may pin, or not */
            note_mapping(handle, QUERY(void *, clGetMemObjectInfo, handle, CL_MEM_HOST_PTR),
                         alloc.bytes);
        return alloc.stack;
    }
    return 0;
}

/* Records what came of a request, and passes the result on. */
static cl_mem created(const struct request *request, cl_mem handle)
{
    KEEP_ERRNO;
    if (request->error_out)
        *request->error_out = request->error;
    vrs_call_event call = {
        .start_ns = request->start_ns,
        .result = request->error,
        .stack = note_memory(request, handle),
        .args = {WORD(handle), WORD(request->context) ?: WORD(request->viewed), request->flags,
                 request->bytes, WORD(request->host_ptr)},
    };
    note_call(request->function, &call);
    return handle;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                            cl_int *error)
{
    struct request request = {context, flags, size, .error_out = error,
                              CALLED(clCreateBuffer, host_ptr)};
    return created(&request, next.clCreateBuffer(context, flags, size, host_ptr, &request.error));
}

static cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties *properties,
                                            cl_mem_flags flags, size_t size, void *host_ptr,
                                            cl_int *error)
{
    struct request request = {context,
                              flags,
                              size,
                              properties,
                              .error_out = error,
                              CALLED(clCreateBufferWithProperties, host_ptr)};
    return created(&request, next.clCreateBufferWithProperties(context, properties, flags, size,
                                                               host_ptr, &request.error));
}

static cl_mem create_sub_buffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                                const void *region, cl_int *error)
{
    struct request request = {.flags = flags,
                              .viewed = buffer,
                              .error_out = error,
                              FUNCTION(clCreateSubBuffer, "mem:p,buffer:p,flags:x/cl_mem_flags"),
                              .start_ns = call_start_ns()};
    return created(&request, next.clCreateSubBuffer(buffer, flags, type, region, &request.error));
}

static cl_mem create_pipe(cl_context context, cl_mem_flags flags, cl_uint packet_size,
                          cl_uint max_packets, const cl_pipe_properties *properties, cl_int *error)
{
    struct request request = {context,
                              flags,
                              (uint64_t)packet_size * max_packets,
                              .error_out = error,
                              FUNCTION(clCreatePipe, CREATION),
                              .start_ns = call_start_ns()};
    return created(&request, next.clCreatePipe(context, flags, packet_size, max_packets, properties,
                                               &request.error));
}

/* The first members of a request. */
#define IMAGE(description)                            \
    context, flags, image_bytes(format, description), \
        .shape = (description), .viewed = viewed_by(description), .error_out = error

static cl_mem viewed_by(const cl_image_desc *shape)
{
    return shape ? shape->buffer : NULL;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host_ptr, cl_int *error)
{
    struct request request = {IMAGE(shape), CALLED(clCreateImage, host_ptr)};
    return created(&request,
                   next.clCreateImage(context, flags, format, shape, host_ptr, &request.error));
}

static cl_mem create_image_with_properties(cl_context context, const cl_mem_properties *properties,
                                           cl_mem_flags flags, const cl_image_format *format,
                                           const cl_image_desc *shape, void *host_ptr,
                                           cl_int *error)
{
    struct request request = {IMAGE(shape), CALLED(clCreateImageWithProperties, host_ptr)};
    request.properties = properties;
    return created(&request, next.clCreateImageWithProperties(context, properties, flags, format,
                                                              shape, host_ptr, &request.error));
}

static cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                              size_t width, size_t height, size_t row_pitch, void *host_ptr,
                              cl_int *error)
{
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, width, height};
    struct request request = {IMAGE(&shape), CALLED(clCreateImage2D, host_ptr)};
    return created(&request, next.clCreateImage2D(context, flags, format, width, height, row_pitch,
                                                  host_ptr, &request.error));
}

static cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                              size_t width, size_t height, size_t depth, size_t row_pitch,
                              size_t slice_pitch, void *host_ptr, cl_int *error)
{
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE3D, width, height, depth};
    struct request request = {IMAGE(&shape), CALLED(clCreateImage3D, host_ptr)};
    return created(&request,
                   next.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                        slice_pitch, host_ptr, &request.error));
}

void install_memory(cl_icd_dispatch *table)
{
    table->clCreateBuffer = create_buffer;
    table->clCreateBufferWithProperties = create_buffer_with_properties;
    table->clCreateSubBuffer = create_sub_buffer;
    table->clCreatePipe = create_pipe;
    table->clCreateImage = create_image;
    table->clCreateImageWithProperties = create_image_with_properties;
    table->clCreateImage2D = create_image_2d;
    table->clCreateImage3D = create_image_3d;
    table->clRetainMemObject = retain_mem_object;
    table->clReleaseMemObject = release_mem_object;
}
