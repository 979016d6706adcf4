/* A gzipped profile.proto. It grows with the sites and not with the events, so it is made whole in
 * memory. The fields of a message may come in any order, so each table entry is written when it is
 * first needed. */
#include "export/protobuf.h"
#include "export/weights.h"
#include "export/words.h"

#include <unistd.h>
#include <zlib.h>

/* Field numbers, from pprof's proto/profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    ENTRY_ID = 1, /* of a mapping, a location or a function */
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
};

enum {
    THE_MAPPING = 1
};

struct profile {
    struct vrs_bytes tables, samples;
    struct vrs_map strings, functions, locations; /* each gives a number from 1 */
    size_t memories;
};

/* Sets `*number` to the key's, and returns whether that is new. */
static bool is_new(struct profile *profile, struct vrs_map *map, uint64_t a, uint64_t b,
                   uint64_t *number)
{
    *number = vrs_map_get(map, a, b);
    if (*number)
        return false;
    *number = map->count + 1;
    profile->tables.exhausted |= !vrs_map_put(map, a, b, *number);
    return true;
}

static uint64_t string_of(struct profile *profile, const char *text)
{
    struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, text);
    uint64_t number;
    if (is_new(profile, &profile->strings, key.low, key.high, &number))
        vrs_proto_name(&profile->tables, PROFILE_STRING, text);
    return number - 1;
}

static uint64_t function_of(struct profile *profile, const vrs_frame *frame)
{
    struct vrs_bytes *out = &profile->tables;
    uint64_t name = string_of(profile, frame->function ?: vrs_frame_phrase(frame).text),
             file = string_of(profile, frame->file ?: frame->module ?: ""), id;
    if (!is_new(profile, &profile->functions, name, file, &id))
        return id;
    size_t function = vrs_proto_open(out, PROFILE_FUNCTION);
    vrs_proto_number(out, ENTRY_ID, id);
    vrs_proto_number(out, FUNCTION_NAME, name);
    /* Given this, pprof strips a name's brackets: good for C++, but the end of "<module>". */
    if (frame->function && strstr(frame->function, "::"))
        vrs_proto_number(out, FUNCTION_SYSTEM_NAME, name);
    vrs_proto_number(out, FUNCTION_FILE, file);
    vrs_proto_close(out, function);
    return id;
}

static uint64_t location_of(struct profile *profile, vrs_frame frame)
{
    struct vrs_bytes *out = &profile->tables;
    uint64_t function = function_of(profile, &frame), id;
    if (!is_new(profile, &profile->locations, function, frame.line, &id))
        return id;
    size_t location = vrs_proto_open(out, PROFILE_LOCATION);
    vrs_proto_number(out, ENTRY_ID, id);
    vrs_proto_number(out, LOCATION_MAPPING, THE_MAPPING);
    size_t line = vrs_proto_open(out, LOCATION_LINE);
    vrs_proto_number(out, LINE_FUNCTION, function);
    vrs_proto_number(out, LINE_NUMBER, frame.line);
    vrs_proto_close(out, line);
    vrs_proto_close(out, location);
    return id;
}

static void add_sample_type(struct profile *profile, const struct vrs_export_options *options,
                            enum vrs_measure measure, bool counts_blocks)
{
    struct vrs_bytes *out = &profile->tables;
    char text[32];
    snprintf(text, sizeof text, "%s_%s", vrs_measure_name(measure),
             counts_blocks ? "blocks" : "bytes");
    uint64_t name = string_of(profile, text),
             unit = string_of(profile, counts_blocks ? "count" : "bytes");
    size_t type = vrs_proto_open(out, PROFILE_SAMPLE_TYPE);
    vrs_proto_number(out, VALUE_TYPE_NAME, name);
    vrs_proto_number(out, VALUE_TYPE_UNIT, unit);
    vrs_proto_close(out, type);
    if (measure == options->measure && counts_blocks == options->counts_blocks)
        vrs_proto_number(out, PROFILE_DEFAULT_SAMPLE_TYPE, name);
}

static void add_header(struct profile *profile, const struct vrs_export_options *options,
                       const struct vrs_process_report *process)
{
    struct vrs_bytes *out = &profile->tables;
    string_of(profile, ""); /* which must come first */
    for (enum vrs_measure measure = 0; measure < VRS_MEASURE_COUNT; measure++) {
        add_sample_type(profile, options, measure, false);
        add_sample_type(profile, options, measure, true);
    }

    /* It says that all is symbolised, so that pprof looks for no binary. */
    uint64_t program = string_of(profile, process->info.program ?: vrs_file_name(process->path));
    size_t mapping = vrs_proto_open(out, PROFILE_MAPPING);
    vrs_proto_number(out, ENTRY_ID, THE_MAPPING);
    vrs_proto_number(out, MAPPING_FILE, program);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        vrs_proto_number(out, field, true);
    vrs_proto_close(out, mapping);
}

static void add_label(struct profile *profile, const char *key, const char *text)
{
    struct vrs_bytes *out = &profile->samples;
    size_t label = vrs_proto_open(out, SAMPLE_LABEL);
    vrs_proto_number(out, LABEL_KEY, string_of(profile, key));
    vrs_proto_number(out, LABEL_TEXT, string_of(profile, text));
    vrs_proto_close(out, label);
}

static void add_sample(struct profile *profile, const struct vrs_process_report *process,
                       const struct vrs_weighed_site *site)
{
    struct vrs_bytes *out = &profile->samples;
    size_t sample = vrs_proto_open(out, PROFILE_SAMPLE);
    size_t locations = vrs_proto_open(out, SAMPLE_LOCATIONS);
    if (!vrs_shown_depth(site->stack))
        vrs_proto_varint(out, location_of(profile, (vrs_frame){.function = VRS_NO_STACK}));
    for (size_t i = 0; i < vrs_shown_depth(site->stack); i++)
        vrs_proto_varint(out, location_of(profile, vrs_shown_frame(site->stack, i)));
    vrs_proto_close(out, locations);

    size_t values = vrs_proto_open(out, SAMPLE_VALUES);
    for (enum vrs_measure measure = 0; measure < VRS_MEASURE_COUNT; measure++) {
        vrs_proto_varint(out, site->tallies[measure].bytes);
        vrs_proto_varint(out, site->tallies[measure].blocks);
    }
    vrs_proto_close(out, values);
    add_label(profile, "process", vrs_process_phrase(process).text);
    add_label(profile, "memory", vrs_memory_phrase(site->memory).text);
    vrs_proto_close(out, sample);
}

static vrs_status add_process(struct vrs_export *export, const struct vrs_findings *findings)
{
    struct profile *profile = export->state;
    VRS_SCOPED(vrs_weights_deinit) struct vrs_weights weights = {0};
    vrs_status status = vrs_weigh(export, findings, true, &weights);
    if (status != VRS_OK || !weights.sites.count)
        return status;
    if (!export->has_content)
        add_header(profile, export->options, findings->report);
    export->has_content = true;
    vrs_array_each(site, &weights.sites)
        add_sample(profile, findings->report, site);
    vrs_array_each(memory, &findings->report->memories)
        profile->memories += memory->at_peak.count && vrs_export_takes_memory(export, memory);
    return VRS_OK;
}

static vrs_status finish(struct vrs_export *export)
{
    struct profile *profile = export->state;
    if (profile->tables.exhausted || profile->samples.exhausted)
        return vrs_out_of_memory();
    gzFile file = gzdopen(dup(export->output.fd), "wb");
    bool is_written = file && gzfwrite(profile->tables.items, profile->tables.count, 1, file) &&
                      gzfwrite(profile->samples.items, profile->samples.count, 1, file);
    if (gzclose(file) != Z_OK || !is_written)
        return vrs_io_error("write", export->output.name);
    if (profile->memories > 1)
        vrs_export_note(export,
                        "pprof adds up the profile's %zu memories, though each peaked at its own "
                        "time. Part them with its -tagroot=process,memory, or export one with "
                        "--rank, --pid, --device or --space.",
                        profile->memories);
    return VRS_OK;
}

static void deinit(struct vrs_export *export)
{
    struct profile *profile = export->state;
    vrs_bytes_deinit(&profile->tables);
    vrs_bytes_deinit(&profile->samples);
    vrs_map_deinit(&profile->strings);
    vrs_map_deinit(&profile->functions);
    vrs_map_deinit(&profile->locations);
}

const struct vrs_exporter vrs_pprof_exporter = {
    .name = "pprof",
    .suffixes = {".pb.gz", ".pprof"},
    .needs = "blocks",
    .opener = {"Open it with: go tool pprof -http=:", ""},
    .has_measure = true,
    .state_bytes = sizeof(struct profile),
    .add_process = add_process,
    .finish = finish,
    .deinit = deinit,
};
