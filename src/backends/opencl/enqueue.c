/* One wrapper for each call that gives a queue work, or waits for it. */
#include "commands.h"
#include "images.h"

#define EVENT_PARAMETERS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define EVENT_ARGUMENTS wait_count, wait_list, command_begin(&command, event)

/* Declares `command`, for a call with these parameters and these values of them. */
#define COMMAND(name, parameters, ...) \
    struct command command = {FUNCTION(name, parameters), queue, .call.args = {__VA_ARGS__}}

static vrs_activity_event copy(vrs_direction direction, const void *source, const void *destination,
                               uint64_t bytes)
{
    return (vrs_activity_event){.kind = VRS_ACTIVITY_COPY,
                                .bytes = bytes,
                                .direction = direction,
                                .source = WORD(source),
                                .destination = WORD(destination)};
}

static vrs_activity_event download(cl_mem source, const void *destination, uint64_t bytes)
{
    return copy(VRS_DIRECTION_DEVICE_TO_HOST, block_behind(source), destination, bytes);
}

static vrs_activity_event upload(const void *source, cl_mem destination, uint64_t bytes)
{
    return copy(VRS_DIRECTION_HOST_TO_DEVICE, source, block_behind(destination), bytes);
}

static vrs_activity_event copy_between(cl_mem source, cl_mem destination, uint64_t bytes)
{
    return copy(VRS_DIRECTION_WITHIN_DEVICE, block_behind(source), block_behind(destination),
                bytes);
}

static vrs_activity_event fill(const void *destination, uint64_t bytes)
{
    return (vrs_activity_event){
        .kind = VRS_ACTIVITY_MEMSET, .bytes = bytes, .destination = WORD(destination)};
}

/* Arguments are looked into only after the driver has accepted them. */
static cl_int image_command_end(struct command *command, cl_mem image, const size_t *region,
                                cl_int result)
{
    if (result == CL_SUCCESS)
        command->work.bytes =
            region_bytes(region, QUERY(size_t, clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE));
    return command_end(command, result);
}

static vrs_id kernel_name(cl_kernel kernel)
{
    size_t size = 0;
    next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = size ? calloc(size + 1, 1) : NULL;
    if (name)
        next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    vrs_id id = vrs_define_name(name);
    free(name);
    return id;
}

/* Whether the driver found the kernel itself sound, so that a refused launch can be named too. */
static bool was_understood(cl_kernel kernel, cl_int result)
{
    return kernel && result != CL_INVALID_KERNEL && result != CL_INVALID_COMMAND_QUEUE;
}

static cl_int kernel_command_end(struct command *command, cl_kernel kernel, cl_int result)
{
    if (was_understood(kernel, result) && !memory_only)
        command->work.name = command->call.args[1] = kernel_name(kernel);
    return command_end(command, result);
}

static cl_int nd_range_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local,
                              EVENT_PARAMETERS)
{
    enum {
        GLOBAL_AT = 3,
        LOCAL_AT = 6
    };
    COMMAND(clEnqueueNDRangeKernel,
            "kernel:p,name:s/"
            "kernel,work_dim:u,global_x:u,global_y:u,global_z:u,local_x:u,local_y:u,local_z:u",
            WORD(kernel), 0, dimensions);
    command.work.kind = VRS_ACTIVITY_KERNEL;
    cl_int result = next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                EVENT_ARGUMENTS);
    for (cl_uint i = 0; was_understood(kernel, result) && dimensions <= 3 && i < dimensions; i++) {
        command.call.args[GLOBAL_AT + i] = global ? global[i] : 0;
        command.call.args[LOCAL_AT + i] = local ? local[i] : 0;
    }
    return kernel_command_end(&command, kernel, result);
}

static cl_int task(cl_command_queue queue, cl_kernel kernel, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueTask, "kernel:p,name:s/kernel", WORD(kernel));
    command.work.kind = VRS_ACTIVITY_KERNEL;
    return kernel_command_end(&command, kernel, next.clEnqueueTask(queue, kernel, EVENT_ARGUMENTS));
}

static cl_int native_kernel(cl_command_queue queue, void(CL_CALLBACK *run)(void *), void *args,
                            size_t size, cl_uint count, const cl_mem *buffers, const void **places,
                            EVENT_PARAMETERS)
{
    COMMAND(clEnqueueNativeKernel, "user_func:p,cb_args:u", WORD(run), size);
    command.work.kind = VRS_ACTIVITY_KERNEL;
    return command_end(&command, next.clEnqueueNativeKernel(queue, run, args, size, count, buffers,
                                                            places, EVENT_ARGUMENTS));
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, void *ptr, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueReadBuffer, "buffer:p/src,blocking:u,offset:u,size:u/bytes,ptr:p/dst",
            WORD(buffer), blocking, offset, size, WORD(ptr));
    command.work = download(buffer, ptr, size);
    command.waits = blocking;
    return command_end(&command, next.clEnqueueReadBuffer(queue, buffer, blocking, offset, size,
                                                          ptr, EVENT_ARGUMENTS));
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, const void *ptr, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueWriteBuffer, "buffer:p/dst,blocking:u,offset:u,size:u/bytes,ptr:p/src",
            WORD(buffer), blocking, offset, size, WORD(ptr));
    command.work = upload(ptr, buffer, size);
    command.waits = blocking;
    return command_end(&command, next.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size,
                                                           ptr, EVENT_ARGUMENTS));
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem source, cl_mem destination,
                          size_t source_offset, size_t destination_offset, size_t size,
                          EVENT_PARAMETERS)
{
    COMMAND(clEnqueueCopyBuffer,
            "src_buffer:p/src,dst_buffer:p/dst,src_offset:u,dst_offset:u,size:u/bytes",
            WORD(source), WORD(destination), source_offset, destination_offset, size);
    command.work = copy_between(source, destination, size);
    return command_end(&command,
                       next.clEnqueueCopyBuffer(queue, source, destination, source_offset,
                                                destination_offset, size, EVENT_ARGUMENTS));
}

#define RECT_PARAMETERS                                                                       \
    const size_t *origin, const size_t *other_origin, const size_t *region, size_t row_pitch, \
        size_t slice_pitch, size_t other_row_pitch, size_t other_slice_pitch
#define RECT_ARGUMENTS \
    origin, other_origin, region, row_pitch, slice_pitch, other_row_pitch, other_slice_pitch

static cl_int read_buffer_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                               RECT_PARAMETERS, void *ptr, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueReadBufferRect, "buffer:p/src,blocking:u,ptr:p/dst,size:u/bytes", WORD(buffer),
            blocking, WORD(ptr), region_bytes(region, 1));
    command.work = download(buffer, ptr, region_bytes(region, 1));
    command.waits = blocking;
    return command_end(&command,
                       next.clEnqueueReadBufferRect(queue, buffer, blocking, RECT_ARGUMENTS, ptr,
                                                    EVENT_ARGUMENTS));
}

static cl_int write_buffer_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                RECT_PARAMETERS, const void *ptr, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueWriteBufferRect, "buffer:p/dst,blocking:u,ptr:p/src,size:u/bytes",
            WORD(buffer), blocking, WORD(ptr), region_bytes(region, 1));
    command.work = upload(ptr, buffer, region_bytes(region, 1));
    command.waits = blocking;
    return command_end(&command,
                       next.clEnqueueWriteBufferRect(queue, buffer, blocking, RECT_ARGUMENTS, ptr,
                                                     EVENT_ARGUMENTS));
}

static cl_int copy_buffer_rect(cl_command_queue queue, cl_mem source, cl_mem destination,
                               RECT_PARAMETERS, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueCopyBufferRect, "src_buffer:p/src,dst_buffer:p/dst,size:u/bytes", WORD(source),
            WORD(destination), region_bytes(region, 1));
    command.work = copy_between(source, destination, region_bytes(region, 1));
    return command_end(&command, next.clEnqueueCopyBufferRect(queue, source, destination,
                                                              RECT_ARGUMENTS, EVENT_ARGUMENTS));
}

#define IMAGE_PARAMETERS                                                                          \
    cl_mem image, cl_bool blocking, const size_t *origin, const size_t *region, size_t row_pitch, \
        size_t slice_pitch
#define IMAGE_ARGUMENTS image, blocking, origin, region, row_pitch, slice_pitch

static cl_int read_image(cl_command_queue queue, IMAGE_PARAMETERS, void *ptr, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueReadImage, "image:p/src,blocking:u,ptr:p/dst", WORD(image), blocking,
            WORD(ptr));
    command.work = download(image, ptr, 0);
    command.waits = blocking;
    return image_command_end(&command, image, region,
                             next.clEnqueueReadImage(queue, IMAGE_ARGUMENTS, ptr, EVENT_ARGUMENTS));
}

static cl_int write_image(cl_command_queue queue, IMAGE_PARAMETERS, const void *ptr,
                          EVENT_PARAMETERS)
{
    COMMAND(clEnqueueWriteImage, "image:p/dst,blocking:u,ptr:p/src", WORD(image), blocking,
            WORD(ptr));
    command.work = upload(ptr, image, 0);
    command.waits = blocking;
    return image_command_end(
        &command, image, region,
        next.clEnqueueWriteImage(queue, IMAGE_ARGUMENTS, ptr, EVENT_ARGUMENTS));
}

static cl_int copy_image(cl_command_queue queue, cl_mem source, cl_mem destination,
                         const size_t *from, const size_t *to, const size_t *region,
                         EVENT_PARAMETERS)
{
    COMMAND(clEnqueueCopyImage, "src_image:p/src,dst_image:p/dst", WORD(source), WORD(destination));
    command.work = copy_between(source, destination, 0);
    return image_command_end(
        &command, source, region,
        next.clEnqueueCopyImage(queue, source, destination, from, to, region, EVENT_ARGUMENTS));
}

static cl_int copy_image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                   const size_t *origin, const size_t *region, size_t offset,
                                   EVENT_PARAMETERS)
{
    COMMAND(clEnqueueCopyImageToBuffer, "src_image:p/src,dst_buffer:p/dst,dst_offset:u",
            WORD(image), WORD(buffer), offset);
    command.work = copy_between(image, buffer, 0);
    return image_command_end(&command, image, region,
                             next.clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region,
                                                             offset, EVENT_ARGUMENTS));
}

static cl_int copy_buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image,
                                   size_t offset, const size_t *origin, const size_t *region,
                                   EVENT_PARAMETERS)
{
    COMMAND(clEnqueueCopyBufferToImage, "src_buffer:p/src,dst_image:p/dst,src_offset:u",
            WORD(buffer), WORD(image), offset);
    command.work = copy_between(buffer, image, 0);
    return image_command_end(&command, image, region,
                             next.clEnqueueCopyBufferToImage(queue, buffer, image, offset, origin,
                                                             region, EVENT_ARGUMENTS));
}

static cl_int svm_memcpy(cl_command_queue queue, cl_bool blocking, void *destination,
                         const void *source, size_t size, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueSVMMemcpy, "blocking:u,dst_ptr:p/dst,src_ptr:p/src,size:u/bytes", blocking,
            WORD(destination), WORD(source), size);
    command.work = copy(VRS_DIRECTION_UNKNOWN, source, destination, size);
    command.waits = blocking;
    return command_end(&command, next.clEnqueueSVMMemcpy(queue, blocking, destination, source, size,
                                                         EVENT_ARGUMENTS));
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                          size_t pattern_size, size_t offset, size_t size, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueFillBuffer, "buffer:p/dst,pattern_size:u,offset:u,size:u/bytes", WORD(buffer),
            pattern_size, offset, size);
    command.work = fill(buffer, size);
    return command_end(&command, next.clEnqueueFillBuffer(queue, buffer, pattern, pattern_size,
                                                          offset, size, EVENT_ARGUMENTS));
}

static cl_int fill_image(cl_command_queue queue, cl_mem image, const void *colour,
                         const size_t origin[3], const size_t region[3], EVENT_PARAMETERS)
{
    COMMAND(clEnqueueFillImage, "image:p/dst", WORD(image));
    command.work = fill(image, 0);
    return image_command_end(
        &command, image, region,
        next.clEnqueueFillImage(queue, image, colour, origin, region, EVENT_ARGUMENTS));
}

static cl_int svm_fill(cl_command_queue queue, void *ptr, const void *pattern, size_t pattern_size,
                       size_t size, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueSVMMemFill, "svm_ptr:p/dst,pattern_size:u,size:u/bytes", WORD(ptr),
            pattern_size, size);
    command.work = fill(ptr, size);
    return command_end(&command, next.clEnqueueSVMMemFill(queue, ptr, pattern, pattern_size, size,
                                                          EVENT_ARGUMENTS));
}

/* Whether a mapping copies anything is the driver's secret, so these are calls and not work. */

static void *mapped(struct command *command, void *pointer, const cl_int *result, cl_int *error)
{
    command_end(command, *result);
    if (error)
        *error = *result;
    return pointer;
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                        size_t offset, size_t size, EVENT_PARAMETERS, cl_int *error)
{
    COMMAND(clEnqueueMapBuffer, "buffer:p,blocking:u,map_flags:x/cl_map_flags,offset:u,size:u",
            WORD(buffer), blocking, flags, offset, size);
    command.waits = blocking;
    cl_int result = CL_SUCCESS;
    void *pointer = next.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size,
                                            EVENT_ARGUMENTS, &result);
    if (result == CL_SUCCESS)
        note_mapping(buffer, pointer, size);
    return mapped(&command, pointer, &result, error);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags,
                       const size_t *origin, const size_t *region, size_t *row_pitch,
                       size_t *slice_pitch, EVENT_PARAMETERS, cl_int *error)
{
    COMMAND(clEnqueueMapImage, "image:p,blocking:u,map_flags:x/cl_map_flags", WORD(image), blocking,
            flags);
    command.waits = blocking;
    cl_int result = CL_SUCCESS;
    void *pointer = next.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_pitch,
                                           slice_pitch, EVENT_ARGUMENTS, &result);
    if (result == CL_SUCCESS && row_pitch)
        note_mapping(image, pointer,
                     (region[2] > 1 && slice_pitch ? (region[2] - 1) * *slice_pitch : 0) +
                         (region[1] - 1) * *row_pitch +
                         region[0] * QUERY(size_t, clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE));
    return mapped(&command, pointer, &result, error);
}

static cl_int unmap(cl_command_queue queue, cl_mem object, void *pointer, EVENT_PARAMETERS)
{
    cl_int result =
        next.clEnqueueUnmapMemObject(queue, object, pointer, wait_count, wait_list, event);
    if (result == CL_SUCCESS)
        note_unmapping(object, pointer);
    return result;
}

static cl_int svm_map(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *ptr,
                      size_t size, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueSVMMap, "blocking:u,map_flags:x/cl_map_flags,svm_ptr:p,size:u", blocking,
            flags, WORD(ptr), size);
    command.waits = blocking;
    return command_end(&command,
                       next.clEnqueueSVMMap(queue, blocking, flags, ptr, size, EVENT_ARGUMENTS));
}

static cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem *objects,
                      cl_mem_migration_flags flags, EVENT_PARAMETERS)
{
    COMMAND(clEnqueueMigrateMemObjects, "num_mem_objects:u,flags:x", count, flags);
    return command_end(
        &command, next.clEnqueueMigrateMemObjects(queue, count, objects, flags, EVENT_ARGUMENTS));
}

static cl_int finish(cl_command_queue queue)
{
    COMMAND(clFinish, "", 0);
    command.waits = true;
    command_begin(&command, NULL);
    return command_end(&command, next.clFinish(queue));
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    cl_command_queue queue = NULL;
    COMMAND(clWaitForEvents, "num_events:u", count);
    command.waits = true;
    command_begin(&command, NULL);
    return command_end(&command, next.clWaitForEvents(count, events));
}

/* Programs poll with this in a tight loop, so it is not recorded as a call. */
static cl_int get_event_info(cl_event event, cl_event_info name, size_t room, void *out,
                             size_t *size_out)
{
    cl_int result = next.clGetEventInfo(event, name, room, out, size_out);
    if (result == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && out &&
        *(cl_int *)out == CL_COMPLETE)
        note_completion_seen();
    return result;
}

void install_commands(cl_icd_dispatch *table)
{
    table->clEnqueueNDRangeKernel = nd_range_kernel;
    table->clEnqueueTask = task;
    table->clEnqueueNativeKernel = native_kernel;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueCopyBuffer = copy_buffer;
    table->clEnqueueReadBufferRect = read_buffer_rect;
    table->clEnqueueWriteBufferRect = write_buffer_rect;
    table->clEnqueueCopyBufferRect = copy_buffer_rect;
    table->clEnqueueReadImage = read_image;
    table->clEnqueueWriteImage = write_image;
    table->clEnqueueCopyImage = copy_image;
    table->clEnqueueCopyImageToBuffer = copy_image_to_buffer;
    table->clEnqueueCopyBufferToImage = copy_buffer_to_image;
    table->clEnqueueSVMMemcpy = svm_memcpy;
    table->clEnqueueFillBuffer = fill_buffer;
    table->clEnqueueFillImage = fill_image;
    table->clEnqueueSVMMemFill = svm_fill;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueMapImage = map_image;
    table->clEnqueueUnmapMemObject = unmap;
    table->clEnqueueSVMMap = svm_map;
    table->clEnqueueMigrateMemObjects = migrate;
    table->clFinish = finish;
    table->clWaitForEvents = wait_for_events;
    table->clGetEventInfo = get_event_info;
}
