/* The elements of the few small constants that a shape depends on. */
#include "base/scope.h"
#include "plan/onnx/file.h"

#include <fcntl.h>
#include <sys/stat.h>

/* clang-format off */
enum { TENSOR_FLOATS = 4, TENSOR_INT32S = 5, TENSOR_INT64S = 7, TENSOR_RAW = 9, TENSOR_DOUBLES = 10,
       TENSOR_UINT64S = 11, TENSOR_EXTERNAL = 13, TENSOR_LOCATION = 14 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
/* clang-format on */

struct place {
    const char *location;
    uint64_t offset;
};

static size_t read_raw(struct vrs_wire *wire, struct vrs_wire_span span, int64_t type, size_t count,
                       onnx_number *out)
{
    size_t bytes = onnx_type_of(type)->bits / 8, done = 0;
    for (uint64_t bits = 0;
         done < count && span.end - span.at >= bytes && vrs_wire_read(wire, &span, bytes, &bits);)
        out[done++] = onnx_decode(type, bits);
    return done;
}

static void read_entry(struct onnx_file *file, struct vrs_wire_span entry, struct place *place)
{
    const char *key = "", *value = "";
    vrs_wire_each(field, &file->wire, entry) {
        if (field.number == ENTRY_KEY)
            key = onnx_text(file, field.span);
        else if (field.number == ENTRY_VALUE)
            value = onnx_text(file, field.span);
    }
    if (strcmp(key, "location") == 0)
        place->location = value;
    else if (strcmp(key, "offset") == 0)
        place->offset = strtoull(value, NULL, 10);
}

static bool is_within(const char *real_path, const char *real_folder)
{
    size_t length = strlen(real_folder);
    return vrs_starts_with(real_path, real_folder) && (length == 1 || real_path[length] == '/');
}

static const char *folder_of(struct onnx_file *file, const char *path)
{
    return onnx_format(file, "%.*s.", (int)(vrs_file_name(path) - path), path);
}

/* A model hub's cache holds links to files in one other folder, so where the model itself really
 * lies is its folder too. */
static bool is_beside_model(struct onnx_file *file, const char *real_path)
{
    VRS_AUTO_FREE char *real_model = realpath(file->path, NULL);
    VRS_AUTO_FREE char *named = realpath(folder_of(file, file->path), NULL);
    VRS_AUTO_FREE char *real = real_model ? realpath(folder_of(file, real_model), NULL) : NULL;
    return (named && is_within(real_path, named)) || (real && is_within(real_path, real));
}

static const char *load_external(struct onnx_file *file, const struct onnx_stored *stored,
                                 struct place place, size_t count, onnx_number *out)
{
    bool leaves = vrs_may_leave_folder(place.location);
    const char *path = onnx_format(file, "%s/%s", folder_of(file, file->path), place.location);
    VRS_AUTO_FREE char *real_path = leaves ? NULL : realpath(path, NULL);
    if (leaves || (real_path && !is_beside_model(file, real_path))) {
        onnx_fail(file, VRS_ERROR_FORMAT,
                  "the data of '%s' is in '%s', which leaves the model's folder and so is not "
                  "read. Save the model with its data beside it",
                  stored->name, place.location);
        return "is outside the model's folder";
    }
    VRS_AUTO_CLOSE int fd = real_path ? open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return onnx_format(file,
                           "is in '%s', which cannot be read (%s). Put that file beside the model",
                           place.location, strerror(errno));
    struct vrs_wire wire = {fd, S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0};
    struct vrs_wire_span span = {vrs_min(place.offset, wire.size_bytes), wire.size_bytes};
    char head[sizeof "version https://git-lfs"] = "";
    if (pread(fd, head, sizeof head - 1, 0) > 0 && strcmp(head, "version https://git-lfs") == 0)
        return onnx_format(file,
                           "is in '%s', which is a Git LFS pointer. Fetch that with `git lfs pull`",
                           place.location);
    if (read_raw(&wire, span, stored->type, count, out) < count)
        return onnx_format(file, "is in '%s', which ends before it. Download that file again",
                           place.location);
    return NULL;
}

const char *onnx_load(struct onnx_file *file, const struct onnx_stored *stored, size_t count,
                      onnx_number *out)
{
    struct place place = {""};
    bool is_external = false;
    size_t done = 0;
    vrs_wire_each(field, &file->wire, stored->message) {
        enum vrs_wire_type coding = VRS_WIRE_VARINT;
        switch (field.number) {
        case TENSOR_LOCATION:
            is_external = field.value;
            break;
        case TENSOR_EXTERNAL:
            read_entry(file, field.span, &place);
            break;
        case TENSOR_RAW:
            done = read_raw(&file->wire, field.span, stored->type, count, out);
            break;
        case TENSOR_FLOATS:
        case TENSOR_DOUBLES:
            coding = field.number == TENSOR_FLOATS ? VRS_WIRE_FIXED32 : VRS_WIRE_FIXED64;
            __attribute__((fallthrough));
        case TENSOR_INT32S:
        case TENSOR_INT64S:
        case TENSOR_UINT64S:
            for (uint64_t bits;
                 done < count && vrs_wire_number(&file->wire, &field.span, coding, &bits);)
                out[done++] = onnx_decode(stored->type, bits);
            break;
        }
    }
    if (onnx_check(file) != VRS_OK)
        return "is damaged";
    if (is_external)
        return load_external(file, stored, place, count, out);
    return done < count ? "is sparse, or lacks some of its elements. Export the model again" : NULL;
}
