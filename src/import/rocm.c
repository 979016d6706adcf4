#include "import/rocm.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

vrs_direction vrs_rocm_direction(const char *name)
{
    static const struct {
        const char *words, *initials;
        vrs_direction direction;
    } spellings[] = {
        {"hosttodevice", "HtoD", VRS_DIRECTION_HOST_TO_DEVICE},
        {"devicetohost", "DtoH", VRS_DIRECTION_DEVICE_TO_HOST},
        {"devicetodevice", "DtoD", VRS_DIRECTION_WITHIN_DEVICE},
        {"hosttohost", "HtoH", VRS_DIRECTION_WITHIN_HOST},
        {"peer", "PtoP", VRS_DIRECTION_BETWEEN_DEVICES},
    };
    char letters[64] = "";
    size_t length = 0;
    for (const char *at = name; *at && length < sizeof letters - 1; at++)
        if (isalpha((unsigned char)*at))
            letters[length++] = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < VRS_COUNT(spellings); i++)
        if (strstr(letters, spellings[i].words) || strstr(name, spellings[i].initials))
            return spellings[i].direction;
    return VRS_DIRECTION_UNKNOWN;
}

const char *vrs_rocm_api(const char *function)
{
    function += strspn(function, "_");
    return vrs_starts_with(function, "hip")    ? VRS_ROCM_RUNTIME
           : vrs_starts_with(function, "hsa_") ? "hsa"
           : vrs_starts_with(function, "nccl") ? "rccl"
                                               : "rocm";
}

static bool has_room(const struct vrs_rocm_arguments *arguments, const char *name, size_t count)
{
    size_t length = strcspn(name, ":,");
    return arguments->count + count <= VRS_CALL_MAX_ARGS && length && !name[length] &&
           length + sizeof ",.x:u" <= sizeof arguments->parameters / VRS_CALL_MAX_ARGS;
}

static void append(struct vrs_rocm_arguments *arguments, const char *name, const char *member,
                   char type, uint64_t value)
{
    char *end = strchr(arguments->parameters, '\0');
    end = stpcpy(stpcpy(stpcpy(end, arguments->count ? "," : ""), name), member);
    memcpy(end, (char[]){':', type, '\0'}, 3);
    arguments->values[arguments->count++] = value;
}

/* Gives what follows the number, or NULL if `text` does not begin with one. */
static const char *read_number(const char *text, uint64_t *out)
{
    if (!isdigit((unsigned char)text[*text == '-']))
        return NULL;
    char *end;
    errno = 0;
    *out = strtoull(text, &end, vrs_starts_with(text, "0x") ? 16 : 10);
    return errno ? NULL : end;
}

/* "{z=1, y=256, x=256}", in any order. */
static bool read_dim3(const char *text, uint64_t out[3])
{
    unsigned seen = 0;
    for (size_t i = 0; i < 3; i++) {
        if (*text != (i ? ',' : '{'))
            return false;
        text += 1 + strspn(text + 1, " ");
        if (*text < 'x' || *text > 'z' || text[1] != '=')
            return false;
        seen |= 1u << (*text - 'x');
        if (!(text = read_number(text + 2, &out[*text - 'x'])))
            return false;
    }
    return seen == 7 && strcmp(text, "}") == 0;
}

/* A null pointer is printed as 0, so that only its type or name tells it from a count. */
static char type_of_number(const char *c_type, const char *name, const char *value)
{
    static const char pointers[] = "stream hStream ptr dst src devPtr dev_ptr hostPtr event start "
                                   "stop startEvent stopEvent args extra kernelParams";
    if (*value == '-')
        return 'i';
    if (strcasestr(name, "flags") && !(c_type && strchr(c_type, '*')))
        return 'x';
    bool is_pointer =
        c_type ? strchr(c_type, '*') != NULL : vrs_is_among(name, strlen(name), pointers);
    return is_pointer || vrs_starts_with(value, "0x") ? 'p' : 'u';
}

void vrs_rocm_add_text(struct vrs_rocm_arguments *arguments, struct vrs_builder *builder,
                       const char *name, const char *text)
{
    if (has_room(arguments, name, 1))
        append(arguments, name, "", 's', vrs_build_name(builder, text, strlen(text)));
}

void vrs_rocm_add_argument(struct vrs_rocm_arguments *arguments, struct vrs_builder *builder,
                           const char *c_type, const char *name, const char *value)
{
    if (!has_room(arguments, name, 1))
        return;
    uint64_t numbers[3] = {0};
    const char *end = read_number(value, numbers);
    if (end && !*end) {
        append(arguments, name, "", type_of_number(c_type, name, value), numbers[0]);
    } else if (vrs_is_among(value, strlen(value), "NULL nullptr (null) (nil)")) {
        append(arguments, name, "", 'p', 0);
    } else if (has_room(arguments, name, 3) && read_dim3(value, numbers)) {
        for (int i = 0; i < 3; i++)
            append(arguments, name, (char[]){'.', (char)('x' + i), '\0'}, 'u', numbers[i]);
    } else {
        vrs_rocm_add_text(arguments, builder, name, value);
    }
}

const uint64_t *vrs_rocm_argument(const struct vrs_rocm_arguments *arguments, const char *names)
{
    const char *name = arguments->parameters;
    for (size_t i = 0; i < arguments->count; i++) {
        size_t length = strcspn(name, ":");
        if (name[length + 1] != 's' && vrs_is_among(name, length, names))
            return &arguments->values[i];
        name += length + strlen(":u,");
    }
    return NULL;
}

uint64_t vrs_rocm_number(const struct vrs_rocm_arguments *arguments, const char *names)
{
    const uint64_t *value = vrs_rocm_argument(arguments, names);
    return value ? *value : 0;
}

void vrs_rocm_describe_call(struct vrs_builder *builder, const char *function,
                            const struct vrs_rocm_arguments *arguments, vrs_call_event *call)
{
    call->function =
        vrs_build_function(builder, vrs_rocm_api(function), function, arguments->parameters);
    memcpy(call->args, arguments->values, sizeof call->args);
    call->stream = vrs_rocm_number(arguments, "stream hStream");
}

void vrs_rocm_describe_transfer(const char *function, const struct vrs_rocm_arguments *arguments,
                                vrs_activity_event *transfer)
{
    uint64_t count = vrs_rocm_number(arguments, "sizeBytes ByteCount size count width");
    const uint64_t *height = vrs_rocm_argument(arguments, "height");
    uint64_t unit_bytes = strstr(function, "D32") ? 4 : strstr(function, "D16") ? 2 : 1;
    if (__builtin_mul_overflow(count, height ? *height : unit_bytes, &transfer->bytes))
        transfer->bytes = 0;
    transfer->source = vrs_rocm_number(arguments, "src srcHost");
    transfer->destination = vrs_rocm_number(arguments, "dst dest dstHost");
}

void vrs_rocm_warn_of_frees(struct vrs_builder *builder, uint64_t unknown_frees)
{
    if (unknown_frees)
        vrs_trace_warn(builder->trace, "The trace has %s of memory that it did not see allocated.",
                       THINGS(unknown_frees, "free"));
}
