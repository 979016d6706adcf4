#include "residency/model/setting.h"

#include "base/error.h"
#include "base/units.h"
#include "input/json_scanner.h"

#include <math.h>

#define MAX_COUNT (UINT64_C(1) << 40)

enum {
    MAX_DIGITS = 64
};

const struct vrs_setting *vrs_setting(struct vrs_section section, const char *key)
{
    return vrs_section_find(section, &key);
}

const char *vrs_setting_text(struct vrs_section section, const char *key)
{
    const struct vrs_setting *setting = vrs_section_find(section, &key);
    return setting && setting->count ? setting->items[0] : NULL;
}

void vrs_setting_reject(struct vrs_section section, const char *key, const char *format, ...)
{
    struct vrs_config *config = section.config;
    if (config->status != VRS_OK)
        return;
    va_list args;
    va_start(args, format);
    const char *text = vrs_config_keep(config, vrs_arena_vformat(&config->arena, format, args));
    va_end(args);
    vrs_section_find(section, &key);
    config->status = vrs_fail(VRS_ERROR_FORMAT, "%s: %s%.*s %s. Was the file edited?", config->path,
                              section.prefix, (int)strcspn(key, "|"), key, text);
}

/* The scanner reads it, since strtod would heed the caller's locale. NAN if it is no number. */
static double parse_real(const char *text)
{
    struct vrs_infile file = {.buffer = (char *)text};
    struct vrs_scanner scanner = {.file = &file, .at = text};
    struct vrs_token token = {0, (uint32_t)strnlen(text, MAX_DIGITS), VRS_TOKEN_WORD};
    int64_t millionths;
    if (text[token.length])
        return NAN;
    if (vrs_is_one_of(text, "true|false|True|False"))
        return (*text | ' ') == 't';
    return vrs_token_number(&scanner, token, 6, &millionths) ? (double)millionths / 1e6 : NAN;
}

static uint64_t parse_whole(struct vrs_section section, const char *key, const char *text,
                            uint64_t limit)
{
    double number = parse_real(text);
    if (number >= 0 && number <= (double)limit && number == floor(number))
        return (uint64_t)number;
    vrs_setting_reject(section, key, "is \"%.40s\", and must be a whole number from 0 to %s", text,
                       COUNT(limit));
    return 0;
}

static void note_missing(struct vrs_section section, const char *what, const char *key)
{
    struct vrs_config *config = section.config;
    if (!config->missing)
        config->missing =
            vrs_config_keep(config, vrs_arena_format(&config->arena, "%s%s%.*s", what,
                                                     section.prefix, (int)strcspn(key, "|"), key));
}

/* Variants of a family list sizes layer by layer, each in its own way. That is no damage. */
static const char *lone_text(struct vrs_section section, const char *key)
{
    const struct vrs_setting *setting = vrs_section_find(section, &key);
    if (setting && (setting->is_list || setting->is_object)) {
        note_missing(section, "single value for ", key);
        return "0";
    }
    return setting ? setting->items[0] : "0";
}

double vrs_setting_real(struct vrs_section section, const char *key)
{
    const char *text = lone_text(section, key);
    double number = parse_real(text);
    if (number >= 0 && number <= VRS_CONFIG_MAX_SIZE)
        return number;
    vrs_setting_reject(section, key, "is \"%.40s\", and must be a number from 0 to %s", text,
                       COUNT(VRS_CONFIG_MAX_SIZE));
    return 0;
}

bool vrs_setting_flag(struct vrs_section section, const char *key)
{
    const char *text = lone_text(section, key);
    double number = parse_real(text);
    if (number != 0 && number != 1)
        vrs_setting_reject(section, key, "is \"%.40s\", and must be true or false", text);
    return number == 1;
}

uint64_t vrs_setting_size(struct vrs_section section, const char *key)
{
    return parse_whole(section, key, lone_text(section, key), VRS_CONFIG_MAX_SIZE);
}

uint64_t vrs_setting_count(struct vrs_section section, const char *key)
{
    return parse_whole(section, key, lone_text(section, key), MAX_COUNT);
}

uint64_t vrs_setting_size_at(struct vrs_section section, const char *key, size_t index)
{
    const struct vrs_setting *setting = vrs_setting(section, key);
    if (!setting || !setting->is_list)
        return vrs_setting_size(section, key);
    if (index < setting->count)
        return parse_whole(section, key, setting->items[index], VRS_CONFIG_MAX_SIZE);
    vrs_setting_reject(section, key, "has %s, and needs more", THINGS(setting->count, "item"));
    return 0;
}

bool vrs_setting_lists(struct vrs_section section, const char *key, uint64_t number)
{
    const struct vrs_setting *setting = vrs_setting(section, key);
    for (size_t i = 0; setting && i < vrs_min(setting->count, VRS_METADATA_MAX_NUMBERS); i++)
        if (parse_whole(section, key, setting->items[i], VRS_CONFIG_MAX_SIZE) == number)
            return true;
    return false;
}

static uint64_t need(struct vrs_section section, const char *key, uint64_t number)
{
    if (!number)
        note_missing(section, "", key);
    return number ?: 1;
}

uint64_t vrs_needed_size(struct vrs_section section, const char *key)
{
    return need(section, key, vrs_setting_size(section, key));
}

uint64_t vrs_needed_count(struct vrs_section section, const char *key)
{
    return need(section, key, vrs_setting_count(section, key));
}

bool vrs_is_one_of(const char *name, const char *names)
{
    for (const char *end; name && *names; names = end + (*end == '|')) {
        end = strchrnul(names, '|');
        size_t length = (size_t)(end - names);
        if (strncmp(name, names, length) == 0 && !name[length])
            return true;
    }
    return false;
}
