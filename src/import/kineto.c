/* The JSON that torch.profiler writes through Kineto. See docs/formats/kineto.md. */
#include "base/error.h"
#include "base/units.h"
#include "import/importer.h"
#include "import/kineto_profile.h"

#include <inttypes.h>

static const char how_to_record[] =
    "The JSON that vramscope reads comes from torch.profiler's export_chrome_trace()";

/* Each is told by up to two texts near the file's start. The first that matches is taken. */
static const struct stranger {
    const char *marks[2], *what, *remedy;
} strangers[] = {
    {{"\"vramscope.report/"}, "a vramscope report", "Name the trace that it was made from"},
    {{"\"rocprofiler-sdk-tool\""},
     "rocprofv3's JSON",
     "Record with `--output-format rocpd` or `--output-format csv`"},
    {{"\"CPU functions\""}, "a trace from PyTorch's legacy autograd profiler", how_to_record},
    {{"\"total_size\"", "\"segment_type\""},
     "a memory snapshot that was saved as JSON",
     "Save it with torch.cuda.memory._dump_snapshot(), or with pickle.dump()"},
    {{"\"nodes\"", "\"ctrl_deps\""}, "a PyTorch execution trace", how_to_record},
    {{"\"traceEvents\""}, "a Chrome trace from another tool than PyTorch", how_to_record},
    {{"\"ph\"", "\"ts\""}, "a Chrome trace from another tool than PyTorch", how_to_record},
    {{NULL}, "JSON, but not a trace", how_to_record},
};

static const char *const kineto_marks[] = {
    "\"schemaVersion\"", "\"cpu_op\"",   "\"python_function\"", "\"cuda_runtime\"",
    "\"[memory]\"",      "\"Operator\"", "\"External id\"",     "\"registers per thread\"",
};

static const char *after_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    const char *first = after_space(file->at);
    if (!(*first == '{' && strchr("\"}", *after_space(first + 1))) &&
        !(*first == '[' && strchr("{[]", *after_space(first + 1))))
        return VRS_UNLIKE;
    if (!vrs_infile_mentions(file, "\"traceEvents\"") && !vrs_infile_mentions(file, "\"ph\""))
        return VRS_MAYBE;
    for (size_t i = 0; i < VRS_COUNT(kineto_marks); i++)
        if (vrs_infile_mentions(file, kineto_marks[i]))
            return VRS_SURELY;
    return VRS_MAYBE;
}

static const struct stranger *what_else(const struct vrs_infile *file)
{
    const struct stranger *stranger = strangers;
    while (stranger->marks[0] && !(vrs_infile_mentions(file, stranger->marks[0]) &&
                                   vrs_infile_mentions(file, stranger->marks[1] ?: "\"")))
        stranger++;
    return stranger;
}

struct reader {
    struct vrs_scanner scanner;
    struct vrs_kineto_profile profile;
    bool has_schema, has_event_list;
};

static void reader_deinit(struct reader *reader)
{
    vrs_scanner_deinit(&reader->scanner);
    vrs_kineto_profile_deinit(&reader->profile);
}

static void read_events(struct reader *reader)
{
    struct vrs_scanner *scanner = &reader->scanner;
    reader->has_event_list = true;
    if (!vrs_scan_enter(scanner, '['))
        return;
    struct vrs_kineto_event event;
    while (!reader->profile.out_of_memory && vrs_kineto_read_event(scanner, &event))
        vrs_kineto_gather(&reader->profile, scanner, &event);
    scanner->is_holding = false;
}

/* -1 for anything but a whole number. */
static int64_t read_count(struct vrs_scanner *scanner)
{
    int64_t count;
    return vrs_token_number(scanner, vrs_scan_value(scanner), 0, &count) && count >= 0 ? count : -1;
}

/* NULL for anything but a text. */
static const char *read_text(struct vrs_scanner *scanner, struct vrs_arena *arena)
{
    struct vrs_token value = vrs_scan_value(scanner);
    return value.kind >= VRS_TOKEN_STRING && value.length
               ? vrs_arena_string(arena, vrs_token_text(scanner, value))
               : NULL;
}

static void read_device(struct vrs_scanner *scanner, struct vrs_kineto_profile *profile)
{
    vrs_device_info device = {sizeof device, .ordinal = (int64_t)profile->devices.count};
    int64_t capacity_bytes = 0;
    for (struct vrs_token key; vrs_scan_member(scanner, &key);)
        if (vrs_token_is(scanner, key, "id"))
            device.ordinal = read_count(scanner);
        else if (vrs_token_is(scanner, key, "name"))
            device.name = read_text(scanner, &profile->arena);
        else if (vrs_token_is(scanner, key, "totalGlobalMem"))
            capacity_bytes = read_count(scanner);
        else
            vrs_scan_value(scanner);
    device.capacity_bytes = capacity_bytes < 0 ? 0 : (uint64_t)capacity_bytes;
    if (vrs_starts_with(device.name ?: "", "AMD "))
        profile->runtime = "hip";
    if (profile->devices.count <= INT8_MAX)
        profile->out_of_memory |= !vrs_array_push(&profile->devices, device);
}

static void read_rank(struct vrs_scanner *scanner, vrs_process_info *process)
{
    for (struct vrs_token key; vrs_scan_member(scanner, &key);)
        if (vrs_token_is(scanner, key, "rank"))
            process->rank = read_count(scanner);
        else
            vrs_scan_value(scanner);
}

static void read_member(struct reader *reader, struct vrs_token key)
{
    struct vrs_scanner *scanner = &reader->scanner;
    struct vrs_kineto_profile *profile = &reader->profile;
    vrs_trace *trace = profile->builder->trace;
    if (vrs_token_is(scanner, key, "traceEvents")) {
        read_events(reader);
    } else if (vrs_token_is(scanner, key, "deviceProperties")) {
        for (bool is_list = vrs_scan_enter(scanner, '['); is_list && vrs_scan_item(scanner);)
            if (vrs_scan_enter(scanner, '{'))
                read_device(scanner, profile);
    } else if (vrs_token_is(scanner, key, "distributedInfo")) {
        if (vrs_scan_enter(scanner, '{'))
            read_rank(scanner, &trace->process);
    } else if (vrs_token_is(scanner, key, "baseTimeNanoseconds")) {
        int64_t base_ns = read_count(scanner);
        profile->base_ns = base_ns < 0 ? 0 : (uint64_t)base_ns;
    } else if (vrs_token_is(scanner, key, "host_name")) {
        trace->process.host = read_text(scanner, &trace->arena);
    } else {
        reader->has_schema |= vrs_token_is(scanner, key, "schemaVersion");
        if (vrs_token_is(scanner, key, "hip_runtime_version"))
            profile->runtime = "hip";
        vrs_scan_value(scanner);
    }
}

/* A program's own metadata is pasted into the file unchecked. */
static bool get_past_metadata(struct reader *reader)
{
    static const char *const keys[] = {
        "\"deviceProperties\" :", "\"distributedInfo\" :", "\"host_name\" :",
        "\"baseTimeNanoseconds\" :", "\"traceEvents\" :"};
    struct vrs_scanner *scanner = &reader->scanner;
    uint64_t offset = vrs_scan_offset(scanner);
    if (scanner->trouble != VRS_SCAN_MALFORMED || reader->has_event_list ||
        !vrs_scan_find(scanner, keys, VRS_COUNT(keys), &offset))
        return false;
    vrs_scan_resume(scanner, offset, 1);
    return true;
}

static void read_document(struct reader *reader)
{
    struct vrs_scanner *scanner = &reader->scanner;
    if (vrs_scan_peek(scanner) == '[')
        read_events(reader);
    else if (vrs_scan_enter(scanner, '{'))
        do
            for (struct vrs_token key; vrs_scan_member(scanner, &key);)
                read_member(reader, key);
        while (get_past_metadata(reader));
    if (vrs_scan_peek(scanner)) /* as in two files that were joined */
        scanner->trouble = VRS_SCAN_MALFORMED;
}

/* A round number may be exact, but not most of them. */
static vrs_status check_digits(const char *path, struct vrs_kineto_finding rounded, uint64_t count,
                               const char *what)
{
    if (rounded.count < 2 || rounded.count <= count / 2)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s: its %s have lost their last digits (the first is at byte %" PRIu64
                    "). A program that saved it again has rounded them; use the file that PyTorch "
                    "wrote",
                    path, what, rounded.offset);
}

static vrs_status check(const struct reader *reader, const struct stranger *stranger)
{
    const struct vrs_kineto_profile *profile = &reader->profile;
    const struct vrs_scanner *scanner = &reader->scanner;
    const char *path = scanner->file->path;
    if (profile->out_of_memory || profile->arena.exhausted)
        return vrs_out_of_memory();
    if (scanner->trouble == VRS_SCAN_FAILED || (scanner->trouble && !profile->events))
        return vrs_scan_status(scanner);
    if (!profile->events && !(reader->has_schema && reader->has_event_list))
        return vrs_fail(VRS_ERROR_FORMAT, "%s seems to be %s. %s", path, stranger->what,
                        stranger->remedy);
    return check_digits(path, profile->rounded_times, profile->events, "times")
               ?: check_digits(path, profile->rounded_addresses, profile->addresses, "addresses");
}

static void warn_of_damage(const struct reader *reader, vrs_trace *trace)
{
    const struct vrs_scanner *scanner = &reader->scanner;
    struct vrs_kineto_finding unreadable = reader->profile.unreadable;
    if (scanner->trouble == VRS_SCAN_MALFORMED)
        vrs_trace_warn(trace,
                       "The file is not valid JSON at byte %" PRIu64 ". The rest is left out.",
                       vrs_scan_offset(scanner));
    else if (scanner->trouble || scanner->file->is_cut_short)
        vrs_trace_warn(trace,
                       "The file is cut short at byte %" PRIu64 ". Every whole event before that "
                       "was read, but PyTorch writes them by kind, so some kinds may be missing.",
                       vrs_scan_offset(scanner));
    if (unreadable.count)
        vrs_trace_warn(trace, "%s could not be read; the first is at byte %" PRIu64 ".",
                       THINGS(unreadable.count, "event"), unreadable.offset);
    trace->process.is_intact =
        !scanner->trouble && !scanner->file->is_cut_short && !unreadable.count;
}

static void describe_process(const struct vrs_kineto_profile *profile)
{
    struct vrs_builder *builder = profile->builder;
    vrs_trace *trace = builder->trace;
    vrs_process_info *process = &trace->process;
    if (process->pid > 0)
        process->program = vrs_arena_string(
            &trace->arena, vrs_map_get_pointer(&profile->programs, (uint64_t)process->pid, 0));
    process->flags |= VRS_PROCESS_EXCERPT;
    if (!profile->works.count)
        process->flags |= VRS_PROCESS_NO_KERNELS | VRS_PROCESS_NO_COPIES;
    bool counts_from_1970 = profile->latest_ns >= VRS_KINETO_YEAR_2001_NS;
    builder->clock = counts_from_1970 || profile->base_ns ? VRS_CLOCK_CALENDAR : VRS_CLOCK_OWN;
    builder->epoch_unix_ns = counts_from_1970 ? 0 : vrs_excess(profile->base_ns, 1);

    if (profile->has_other_processes)
        vrs_trace_warn(trace, "The file holds several processes, which are counted as one. If it "
                              "was merged from several files, name those instead.");
    if (!process->is_intact)
        return;
    if (!profile->changes.count)
        vrs_trace_warn(trace, "The trace has no memory events. To record them, give torch.profiler "
                              "profile_memory=True, with ProfilerActivity.CPU in its activities.");
    else if (!profile->has_python)
        vrs_trace_warn_aside(trace, "To see which of your functions allocated, give torch.profiler "
                                    "with_stack=True.");
}

static vrs_status build_ranges(const struct vrs_kineto_profile *profile)
{
    vrs_status status = VRS_OK;
    for (size_t i = 0; i < profile->ranges.count && status == VRS_OK; i++) {
        const struct vrs_kineto_scope *range = &profile->ranges.items[i];
        uint64_t thread = profile->threads.items[range->place.thread];
        vrs_event begin = {VRS_EVENT_RANGE_BEGIN, range->place.time_ns, thread,
                           profile->labels.items[range->label].name, .range = {i + 1}};
        vrs_event end = {VRS_EVENT_RANGE_END, range->end_ns, thread, .range = {i + 1}};
        status =
            vrs_build_event(profile->builder, &begin) ?: vrs_build_event(profile->builder, &end);
    }
    return status;
}

static vrs_status read_trace(struct vrs_import *import, struct vrs_infile *file, size_t count)
{
    (void)count;
    const struct stranger *stranger = what_else(file);
    struct vrs_builder *builder = vrs_import_process(import, -1);
    if (!builder)
        return vrs_out_of_memory();
    VRS_SCOPED(reader_deinit)
    struct reader reader = {{file, file->at}, {builder, .runtime = "cuda"}};
    struct vrs_kineto_profile *profile = &reader.profile;
    read_document(&reader);
    vrs_status status = check(&reader, stranger);
    if (status != VRS_OK)
        return status;
    warn_of_damage(&reader, builder->trace);
    describe_process(profile);
    vrs_kineto_find_stacks(profile);
    status = build_ranges(profile) ?: vrs_kineto_build_memory(profile) ?: vrs_kineto_build_work(profile);
    return profile->out_of_memory || profile->arena.exhausted ? vrs_out_of_memory() : status;
}

const struct vrs_importer vrs_kineto_importer = {"kineto", recognise, .read = read_trace};
