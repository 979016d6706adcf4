#include "output/json.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"

#include <inttypes.h>
#include <yajl/yajl_gen.h>

/* yajl lets DEL and the controls from U+0080 to U+009F through, and terminals obey those. */
static void emit(void *out, const char *text, size_t length)
{
    const uint8_t *plain = (const uint8_t *)text, *end = plain + length;
    for (const uint8_t *at = plain; at < end; at++) {
        bool is_long = *at == 0xc2 && at + 1 < end && at[1] < 0xa0;
        if (!is_long && *at != 0x7f)
            continue;
        fwrite_unlocked(plain, 1, (size_t)(at - plain), out);
        at += is_long;
        fprintf(out, "\\u%04X", *at);
        plain = at + 1;
    }
    fwrite_unlocked(plain, 1, (size_t)(end - plain), out);
}

static void *take(void *arena, size_t bytes)
{
    return vrs_arena_alloc(arena, bytes);
}

/* Only yajl's own buffer grows, and `emit` replaces that. */
static void *refuse_growth(void *arena, void *old, size_t bytes)
{
    (void)arena, (void)old, (void)bytes;
    return NULL;
}

static void keep(void *arena, void *block)
{
    (void)arena, (void)block;
}

/* yajl checks only the first of its two allocations. In an arena, that one makes room for both. */
void vrs_json_init(struct vrs_json *json, FILE *out)
{
    *json = (struct vrs_json){0};
    json->generator = yajl_gen_alloc(&(yajl_alloc_funcs){take, refuse_growth, keep, &json->arena});
    json->has_failed = !json->generator;
    if (json->has_failed)
        return;
    yajl_gen_config(json->generator, yajl_gen_print_callback, emit, out);
    json->unended = isatty(fileno(out)) ? NULL : out; /* yajl ends what it indents */
    yajl_gen_config(json->generator, yajl_gen_beautify, !json->unended);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
}

void vrs_json_lines_init(struct vrs_json *json, FILE *out)
{
    vrs_json_init(json, out);
    json->unended = NULL;
    if (!json->has_failed)
        yajl_gen_config(json->generator, yajl_gen_beautify, 0);
}

void vrs_json_line_end(struct vrs_json *json)
{
    if (!json->has_failed)
        yajl_gen_reset(json->generator, "\n");
}

bool vrs_json_deinit(struct vrs_json *json)
{
    if (json->unended)
        fputc('\n', json->unended);
    vrs_arena_deinit(&json->arena);
    return !json->has_failed;
}

vrs_status vrs_json_to_text(void (*write)(struct vrs_json *json, const void *value),
                            const void *value, char **out)
{
    VRS_AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return vrs_out_of_memory();
    struct vrs_json json;
    vrs_json_lines_init(&json, stream);
    write(&json, value);
    bool is_whole = vrs_json_deinit(&json) && !ferror(stream);
    if (fclose(stream) != 0 || !is_whole || !text)
        return vrs_out_of_memory();
    *out = vrs_take(text);
    return VRS_OK;
}

static void put_string(struct vrs_json *json, const char *text)
{
    yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text));
}

/* Writes the key, and says whether its value should follow. */
static bool begin(struct vrs_json *json, const char *key)
{
    if (key && !json->has_failed)
        put_string(json, key);
    return !json->has_failed;
}

void vrs_json_object(struct vrs_json *json, const char *key)
{
    if (begin(json, key))
        yajl_gen_map_open(json->generator);
}

void vrs_json_object_end(struct vrs_json *json)
{
    if (begin(json, NULL))
        yajl_gen_map_close(json->generator);
}

void vrs_json_array(struct vrs_json *json, const char *key)
{
    if (begin(json, key))
        yajl_gen_array_open(json->generator);
}

void vrs_json_array_end(struct vrs_json *json)
{
    if (begin(json, NULL))
        yajl_gen_array_close(json->generator);
}

static bool is_utf8(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = vrs_utf8_length(text)))
            return false;
    return true;
}

static char *repaired(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    char *copy = calloc(strlen(text) + 1, sizeof replacement), *at = copy;
    for (size_t length; copy && *text; text += length ?: 1) {
        length = vrs_utf8_length(text);
        at = length ? mempcpy(at, text, length) : stpcpy(at, replacement);
    }
    return copy;
}

void vrs_json_text(struct vrs_json *json, const char *key, const char *text)
{
    VRS_AUTO_FREE char *copy = NULL;
    if (text && !is_utf8(text)) {
        text = copy = repaired(text);
        json->has_failed |= !copy;
    }
    if (!begin(json, key))
        return;
    if (text)
        put_string(json, text);
    else
        yajl_gen_null(json->generator);
}

void vrs_json_bool(struct vrs_json *json, const char *key, bool value)
{
    if (begin(json, key))
        yajl_gen_bool(json->generator, value);
}

void vrs_json_count(struct vrs_json *json, const char *key, uint64_t value)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, value);
    if (begin(json, key))
        yajl_gen_number(json->generator, digits, (size_t)length);
}

void vrs_json_signed(struct vrs_json *json, const char *key, int64_t value)
{
    if (begin(json, key))
        yajl_gen_integer(json->generator, value);
}

void vrs_json_real(struct vrs_json *json, const char *key, double value)
{
    char digits[32];
    int length = snprintf(digits, sizeof digits, "%.15g", value);
    if (begin(json, key))
        yajl_gen_number(json->generator, digits, (size_t)length);
}

void vrs_json_optional(struct vrs_json *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        vrs_json_count(json, key, value);
    else
        vrs_json_text(json, key, NULL);
}

void vrs_json_observed(struct vrs_json *json, const char *key, struct vrs_observed figure)
{
    static const char *const statuses[] = {"unavailable", "unsupported", "available"};
    vrs_json_object(json, key);
    vrs_json_text(json, "status", statuses[figure.status]);
    if (figure.status == VRS_AVAILABLE) {
        if (figure.is_fraction)
            vrs_json_real(json, "value", figure.fraction);
        else
            vrs_json_signed(json, "value", figure.value);
        vrs_json_text(json, "kind", vrs_figure_kind_name(figure));
    }
    vrs_json_text(json, figure.status == VRS_AVAILABLE ? "source" : "reason", figure.why);
    vrs_json_object_end(json);
}
