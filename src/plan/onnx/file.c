#include "plan/onnx/file.h"

#include "base/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define EXPORT "Export the model to ONNX, and name the .onnx file"

void onnx_fail(struct onnx_file *file, vrs_status status, const char *format, ...)
{
    if (file->status != VRS_OK)
        return;
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    file->status = vrs_fail(status, "%s: %s", file->path, text);
    file->wire.fault = VRS_WIRE_ABANDONED;
}

vrs_status onnx_check(struct onnx_file *file)
{
    const struct vrs_wire *wire = &file->wire;
    if (wire->fault == VRS_WIRE_UNREADABLE)
        onnx_fail(file, VRS_ERROR_IO, "cannot read it: %s", strerror(wire->error_number));
    else if (wire->fault == VRS_WIRE_CUT)
        onnx_fail(file, VRS_ERROR_FORMAT,
                  "it is cut short: it ends at byte %" PRIu64 ", within the field at byte %" PRIu64
                  ". Download or copy it again",
                  wire->size_bytes, wire->fault_offset);
    else if (wire->fault)
        onnx_fail(file, VRS_ERROR_FORMAT,
                  "it is damaged, or is not an ONNX model: there is no valid field at byte %" PRIu64
                  ". Download or export it again",
                  wire->fault_offset);
    return file->status;
}

void *onnx_alloc(struct onnx_file *file, size_t count, size_t item_bytes)
{
    const uint64_t limit = (uint64_t)ONNX_MAX_HELD_MIB << 20;
    file->held_bytes += vrs_round_up(vrs_min(count, limit + 1) * item_bytes, 16);
    if (file->held_bytes > limit)
        onnx_fail(
            file, VRS_ERROR_UNSUPPORTED,
            "its graph, weights aside, takes more than the limit of %d MiB. Plan a part of it",
            ONNX_MAX_HELD_MIB);
    if (file->status != VRS_OK || !count)
        return NULL;
    void *items = vrs_arena_alloc(file->arena, count * item_bytes);
    if (!items)
        onnx_fail(file, VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    return items;
}

const char *onnx_text(struct onnx_file *file, struct vrs_wire_span span)
{
    size_t length = span.end - span.at;
    char *text = onnx_alloc(file, length + 1, 1);
    return text && vrs_wire_read(&file->wire, &span, length, text) ? text : "";
}

const char *onnx_format(struct onnx_file *file, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = onnx_alloc(file, bytes, 1);
    if (!text)
        return "";
    va_start(args, format);
    vsnprintf(text, bytes, format, args);
    va_end(args);
    return text;
}

void onnx_put(struct onnx_file *file, struct vrs_map *map, const char *name, const void *item)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, name);
    if (!vrs_map_put(map, key.low, key.high, (uintptr_t)item))
        onnx_fail(file, VRS_ERROR_OUT_OF_MEMORY, "out of memory");
}

void *onnx_get(const struct vrs_map *map, const char *name)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, name);
    return vrs_map_get_pointer(map, key.low, key.high);
}

static const struct {
    const char *magic;
    size_t offset;
    const char *what;
} strangers[] = {
    {"version https://git-lfs", 0,
     "a Git LFS pointer, not the model itself. Fetch that with `git lfs pull`"},
    {"ORTM", 4, "in onnxruntime's own .ort format. Name the .onnx file that it was made from"},
    {"TFL3", 4, "a TensorFlow Lite model. " EXPORT},
    {"GGUF", 0, "a GGUF file, which has weights but no graph. " EXPORT},
    {"{\"", 8, "a safetensors file, which has weights but no graph. " EXPORT},
    {"PK\3\4", 0, "a zip archive, such as a PyTorch checkpoint. " EXPORT},
    {"\x89HDF", 0, "an HDF5 file, such as a Keras model. " EXPORT},
    {"ir_version:", 0, "an ONNX model as text. Save it in binary with onnx.save()"},
    {"<!", 0, "a web page. Download the model itself, not the page that shows it"},
};

/* Writers put the fields in order, so a model begins with ir_version, and few other things do. */
static bool begins_as_a_model(const struct vrs_infile *head)
{
    return head->at[0] == 1 << 3;
}

static void refuse_strangers(struct onnx_file *file)
{
    const struct vrs_infile *head = &file->infile;
    if (!vrs_infile_left(head))
        onnx_fail(file, VRS_ERROR_FORMAT, "it is empty. Download or export the model again");
    for (size_t i = 0; i < VRS_COUNT(strangers); i++)
        if (vrs_infile_left(head) > strangers[i].offset &&
            vrs_starts_with(head->at + strangers[i].offset, strangers[i].magic))
            onnx_fail(file, VRS_ERROR_FORMAT, "it is %s", strangers[i].what);
}

vrs_status onnx_file_init(struct onnx_file *file, const char *path, struct vrs_arena *arena)
{
    file->path = path;
    file->arena = arena;
    file->wire.fd = -1;
    file->status = vrs_infile_init(&file->infile, path);
    if (file->status == VRS_OK)
        refuse_strangers(file);
    if (file->status != VRS_OK)
        return file->status;
    bool is_likely = begins_as_a_model(&file->infile);
    const char *seekable;
    vrs_status status = vrs_infile_seekable_path(&file->infile, &seekable);
    if (status != VRS_OK)
        return status;
    struct stat info;
    file->wire.fd = open(seekable, O_RDONLY | O_CLOEXEC);
    if (file->wire.fd < 0 || fstat(file->wire.fd, &info) != 0)
        return vrs_io_error("read", path);
    file->wire.size_bytes = (uint64_t)info.st_size;

    onnx_parse(file);
    if (!is_likely && (file->wire.fault || !file->graph))
        onnx_fail(file, VRS_ERROR_FORMAT, "it is not an ONNX model. " EXPORT);
    if (onnx_check(file) == VRS_OK && (!file->graph || !file->opset))
        onnx_fail(
            file, VRS_ERROR_FORMAT,
            "it ends at byte %" PRIu64
            " with no %s, so it is cut short or is not an ONNX model. Download or export it again",
            file->wire.size_bytes, file->graph ? "opset_import" : "graph");
    return file->status;
}

void onnx_file_deinit(struct onnx_file *file)
{
    vrs_close_at(&file->wire.fd);
    vrs_infile_deinit(&file->infile);
}
