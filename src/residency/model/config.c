#include "residency/model/config.h"

#include "base/error.h"
#include "base/units.h"
#include "input/json_scanner.h"

enum origin {
    FROM_FILE,
    FROM_DEFAULTS,
};

typedef VRS_ARRAY(const char *) text_list;

/* A key is known by the digest of its path, so that long names cost nothing. Dots part a path
 * in the same way as nesting does. */
static struct vrs_digest descend(struct vrs_digest digest, const char *path, size_t length)
{
    for (const char *dot; (dot = memchr(path, '.', length)); path = dot + 1) {
        digest = vrs_digest_bytes(digest, path, (size_t)(dot - path));
        length -= (size_t)(dot - path) + 1;
    }
    return vrs_digest_bytes(digest, path, length);
}

static struct vrs_setting *put(struct vrs_config *config, struct vrs_digest key, enum origin origin,
                               size_t count)
{
    struct vrs_setting *setting =
        vrs_arena_alloc(&config->arena, sizeof *setting + count * sizeof *setting->items);
    if (!setting ||
        !vrs_map_put(&config->settings, key.low, key.high + origin, (uintptr_t)setting)) {
        config->status = vrs_out_of_memory();
        return NULL;
    }
    setting->count = count;
    return setting;
}

const char *vrs_config_keep(struct vrs_config *config, const char *text)
{
    if (!text)
        config->status = vrs_out_of_memory();
    return text ?: "";
}

static bool has_room(struct vrs_config *config, uint64_t offset)
{
    if (config->status == VRS_OK &&
        (++config->value_count > VRS_CONFIG_MAX_VALUES || offset > VRS_CONFIG_MAX_BYTES))
        config->status =
            vrs_fail(VRS_ERROR_FORMAT,
                     "%s is past the limit of %s values or %s for a model's settings. "
                     "Is it the right file?",
                     config->path, COUNT(VRS_CONFIG_MAX_VALUES), BYTES(VRS_CONFIG_MAX_BYTES));
    return config->status == VRS_OK;
}

static void read_item(struct vrs_config *config, struct vrs_scanner *scanner, text_list *items)
{
    const char *text = vrs_token_text(scanner, vrs_scan_value(scanner));
    if (!vrs_array_push(items, vrs_config_keep(config, vrs_arena_string(&config->arena, text))))
        config->status = vrs_out_of_memory();
}

/* NOLINTNEXTLINE(misc-no-recursion): the scanner limits the depth */
static void read_value(struct vrs_config *config, struct vrs_scanner *scanner, text_list *items,
                       struct vrs_digest key)
{
    char first = vrs_scan_peek(scanner);
    size_t member_count = 0;
    if (first == '{' && vrs_scan_enter(scanner, '{')) {
        for (struct vrs_token token;
             has_room(config, vrs_scan_offset(scanner)) && vrs_scan_member(scanner, &token);
             member_count++) {
            const char *name = vrs_token_text(scanner, token);
            read_value(config, scanner, items, descend(key, name, strlen(name)));
        }
    }
    items->count = 0;
    if (first == '[' && vrs_scan_enter(scanner, '[')) {
        while (has_room(config, vrs_scan_offset(scanner)) && vrs_scan_item(scanner))
            read_item(config, scanner, items);
    } else if (first != '{') {
        read_item(config, scanner, items);
        if (first == 'n' && items->count && strcmp(items->items[0], "null") == 0)
            items->count = 0;
    }
    struct vrs_setting *setting = put(config, key, FROM_FILE, items->count);
    if (!setting)
        return;
    setting->is_list = first == '[';
    setting->is_object = first == '{';
    setting->member_count = member_count;
    for (size_t i = 0; i < items->count; i++)
        setting->items[i] = items->items[i];
}

vrs_status vrs_config_init_json(struct vrs_config *config, const char *path)
{
    *config = (struct vrs_config){.path = path};
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    vrs_status status = vrs_infile_init(&file, path);
    if (status != VRS_OK)
        return status;
    VRS_SCOPED(vrs_scanner_deinit) struct vrs_scanner scanner = {.file = &file, .at = file.at};
    if (vrs_scan_peek(&scanner) != '{' && !scanner.trouble)
        return vrs_fail(
            VRS_ERROR_FORMAT,
            "%s is not a model's config: it must begin with a JSON object, with no comment or "
            "other text before it",
            path);
    text_list items = {0};
    read_value(config, &scanner, &items, (struct vrs_digest){0});
    vrs_array_deinit(&items);
    if (config->status == VRS_OK && vrs_scan_peek(&scanner))
        scanner.trouble = VRS_SCAN_MALFORMED;
    return config->status ?: vrs_scan_status(&scanner);
}

vrs_status vrs_config_init_gguf(struct vrs_config *config, const vrs_checkpoint *checkpoint)
{
    *config = (struct vrs_config){.path = vrs_checkpoint_describe(checkpoint)->path};
    const vrs_metadata *entry;
    for (size_t i = 0; has_room(config, 0) && (entry = vrs_checkpoint_metadata_at(checkpoint, i));
         i++) {
        size_t count = entry->numbers ? entry->count : entry->text != NULL;
        struct vrs_digest key = descend((struct vrs_digest){0}, entry->key, strlen(entry->key));
        struct vrs_setting *setting = put(config, key, FROM_FILE, count);
        if (!setting)
            break;
        setting->is_list = entry->is_array;
        config->value_count += count;
        for (size_t j = 0; j < count; j++)
            setting->items[j] = vrs_config_keep(
                config, entry->numbers ? vrs_arena_format(&config->arena, "%.0f", entry->numbers[j])
                                       : vrs_arena_string(&config->arena, entry->text));
    }
    return config->status;
}

void vrs_config_deinit(struct vrs_config *config)
{
    vrs_map_deinit(&config->settings);
    vrs_arena_deinit(&config->arena);
}

struct vrs_section vrs_config_root(struct vrs_config *config)
{
    return (struct vrs_section){.config = config, .prefix = ""};
}

struct vrs_section vrs_section_child(struct vrs_section section, const char *name)
{
    struct vrs_config *config = section.config;
    return (struct vrs_section){
        config,
        vrs_config_keep(config, vrs_arena_format(&config->arena, "%s%s.", section.prefix, name)),
        descend(section.digest, name, strlen(name))};
}

void vrs_section_set_defaults(struct vrs_section section, const char *defaults)
{
    struct vrs_config *config = section.config;
    for (const char *equals; defaults && (equals = strchr(defaults, '='));) {
        struct vrs_digest key = descend(section.digest, defaults, (size_t)(equals - defaults));
        struct vrs_setting *setting = put(config, key, FROM_DEFAULTS, 1);
        size_t length = strcspn(++equals, " ");
        if (setting)
            setting->items[0] =
                vrs_config_keep(config, vrs_arena_substring(&config->arena, equals, length));
        defaults = equals + length + (equals[length] == ' ');
    }
}

const struct vrs_setting *vrs_section_find(struct vrs_section section, const char **key)
{
    bool is_null = false;
    for (enum origin origin = FROM_FILE; origin <= FROM_DEFAULTS && !is_null; origin++) {
        for (const char *name = *key, *end; *name; name = end + (*end == '|')) {
            end = strchrnul(name, '|');
            struct vrs_digest digest = descend(section.digest, name, (size_t)(end - name));
            const struct vrs_setting *setting =
                vrs_map_get_pointer(&section.config->settings, digest.low, digest.high + origin);
            if (setting && (setting->count || setting->is_list || setting->is_object)) {
                *key = name;
                return setting;
            }
            is_null |= setting != NULL;
        }
    }
    return NULL;
}
