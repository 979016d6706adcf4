#include "launch/variables.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"
#include "launch/suggest.h"
#include "output/json.h"

#include <ctype.h>

static const struct vrs_variables_format {
    const char *name;
    const char *before_name, *before_value, *after_value; /* NULL for JSON */
    struct escape {
        char plain;
        const char *written;
    } escapes[2];
    bool is_for_shell; /* which adds to this environment; the others are for one that is unknown */
} formats[] = {
    /* The semicolons are for an eval that joins the lines. */
    {"sh", "export ", "='", "';", {{'\'', "'\\''"}}, true},
    {"csh", "setenv ", " '", "';", {{'\'', "'\\''"}, {'!', "'\\!'"}}, true},
    {"fish", "set -gx ", " '", "';", {{'\'', "\\'"}, {'\\', "\\\\"}}, true},
    {"docker", "", "=", "", {{0}}, false},
    {.name = "json"},
};

const struct vrs_variables_format *vrs_variables_format(const char *name)
{
    for (size_t i = 0; i < VRS_COUNT(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

const char *vrs_variables_format_name(size_t index)
{
    return index < VRS_COUNT(formats) ? formats[index].name : NULL;
}

typedef VRS_ARRAY(const char *) name_list;

/* The names of the recording's variables are those that appear in an empty environment. */
static vrs_status prepare_alone(const struct vrs_recording *recording,
                                struct vrs_backends *backends, name_list *names)
{
    clearenv();
    vrs_status status = vrs_environment_prepare(recording, backends);
    for (char **entry = environ; status == VRS_OK && *entry; entry++) {
        const char *name = vrs_arena_substring(&backends->arena, *entry, strcspn(*entry, "="));
        if (!name || !vrs_array_push(names, name))
            status = vrs_out_of_memory();
    }
    return status;
}

static vrs_status prepare_on_top(const struct vrs_recording *recording,
                                 struct vrs_backends *backends, name_list *names)
{
    VRS_AUTO_ARRAY(char *) own = {0};
    for (char **entry = environ; *entry; entry++)
        if (!vrs_array_push(&own, *entry))
            return vrs_out_of_memory();
    vrs_status status = prepare_alone(recording, backends, names);
    clearenv();
    vrs_array_each(entry, &own)
        if (putenv(*entry) != 0)
            return vrs_out_of_memory();
    return status ?: vrs_environment_prepare(recording, backends);
}

/* A line break cannot be quoted for csh or Docker, and Docker and JSON take only UTF-8. */
static vrs_status check(const char *name, const struct vrs_variables_format *format)
{
    const char *value = getenv(name) ?: "";
    for (const char *at = value; *at; at += vrs_utf8_length(at) ?: 1)
        if (iscntrl((unsigned char)*at) || (!format->is_for_shell && !vrs_utf8_length(at)))
            return vrs_fail(VRS_ERROR_UNSUPPORTED,
                            "%s would be %s, which has a character that cannot be written for %s. "
                            "Use a path without it",
                            name, value, format->name);
    return VRS_OK;
}

static void print_line(const char *name, const struct vrs_variables_format *format, FILE *out)
{
    fprintf(out, "%s%s%s", format->before_name, name, format->before_value);
    for (const char *at = getenv(name) ?: ""; *at; at++) {
        const char *written = (const char[]){*at, '\0'};
        for (size_t i = 0; i < VRS_COUNT(format->escapes); i++)
            if (format->escapes[i].plain == *at)
                written = format->escapes[i].written;
        fputs(written, out);
    }
    fprintf(out, "%s\n", format->after_value);
}

static vrs_status print_json(const name_list *names, FILE *out)
{
    struct vrs_json json;
    vrs_json_init(&json, out);
    vrs_json_object(&json, NULL);
    vrs_array_each(name, names)
        vrs_json_text(&json, *name, getenv(*name));
    vrs_json_object_end(&json);
    return vrs_json_deinit(&json) ? VRS_OK : vrs_out_of_memory();
}

static vrs_status print(const struct vrs_recording *recording, struct vrs_backends *backends,
                        const struct vrs_variables_format *format, FILE *out)
{
    VRS_SCOPED(vrs_array_free_at) name_list names = {0};
    vrs_status status = format->is_for_shell ? prepare_on_top(recording, backends, &names)
                                             : prepare_alone(recording, backends, &names);
    vrs_array_each(name, &names)
        status = status ?: check(*name, format);
    if (status != VRS_OK || !format->before_name)
        return status ?: print_json(&names, out);
    vrs_array_each(name, &names)
        print_line(*name, format, out);
    return VRS_OK;
}

vrs_status vrs_print_variables(const struct vrs_launch_options *options,
                               const struct vrs_variables_format *format, FILE *out)
{
    VRS_SCOPED(vrs_backends_deinit) struct vrs_backends backends = {0};
    struct vrs_run_folder folder = {0};
    bool speaks = vrs_run_speaks_for_job();
    vrs_status status = vrs_run_load_backends(options, &backends)
                            ?: vrs_run_folder_make(options->folder, "job", options->is_shared,
                                                   &backends.arena, &folder);
    if (status != VRS_OK)
        return status;
    struct vrs_recording recording = vrs_run_recording(options, &folder);
    status = print(&recording, &backends, format, out);
    if (status != VRS_OK && folder.is_new && !*folder.label)
        rmdir(folder.absolute_path);
    if (status == VRS_OK && speaks && options->ring_bytes)
        vrs_suggest("While the job runs, on each of its hosts:", "fold", &folder.name, 1);
    if (status == VRS_OK && speaks)
        vrs_suggest("When the job has ended:", "seal", &folder.name, 1);
    return status;
}
