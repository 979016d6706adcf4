/* The CSV log of RMM's logging_resource_adaptor. */
#include "base/error.h"
#include "import/importer.h"
#include "import/text.h"
#include "input/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define SECOND_NS UINT64_C(1000000000)
#define HOUR_NS (3600 * SECOND_NS)
#define DAY_NS (24 * HOUR_NS)
#define JITTER_NS (10 * SECOND_NS) /* a thread reads the clock before it gets the log's lock */
#define SETBACK_NS (2 * HOUR_NS)   /* a longer step back is taken as a step into the next day */

enum {
    THREAD,
    TIME,
    ACTION,
    POINTER,
    SIZE,
    STREAM
};

/* Turns times of day into times that never go back. */
struct clock {
    uint64_t now_ns; /* 0 before the first row */
    uint64_t of_day_ns;
    uint64_t setback_line;
    uint64_t last_thread, last_of_day_ns; /* of the row before */
};

struct log {
    struct vrs_builder *builder;
    struct vrs_sheet *sheet;
    vrs_id heap;
    struct clock clock;
    uint64_t first_ns; /* of the run's first file */
};

static vrs_event_type type_of(const char *action)
{
    return strcasecmp(action, "allocate") == 0           ? VRS_EVENT_ALLOC
           : strcasecmp(action, "free") == 0             ? VRS_EVENT_FREE
           : strcasecmp(action, "allocate failure") == 0 ? VRS_EVENT_FAILURE
                                                         : 0;
}

static bool is_header(uint64_t columns)
{
    uint64_t needed = 1 << ACTION | 1 << POINTER | 1 << SIZE;
    return (columns & needed) == needed;
}

static bool is_row(const struct vrs_sheet *sheet)
{
    return type_of(vrs_sheet_text(sheet, ACTION)) && strchr(vrs_sheet_text(sheet, TIME), ':');
}

static const char *const columns[] = {"Thread", "Time", "Action", "Pointer", "Size", "Stream"};
static const struct vrs_sheet_format format = {columns, VRS_COUNT(columns), is_header, is_row};

/* HH:MM:SS.ffffff, with ':' before the fraction until 2021. pandas puts a date in front. */
static bool parse_time(const char *text, uint64_t *out_ns)
{
    static const uint64_t limits[] = {24, 60, 61};
    const char *date_end = strpbrk(text, " T");
    uint64_t seconds = 0, part;
    if (date_end && date_end < strchrnul(text, ':'))
        text = date_end + 1;
    for (size_t i = 0; i < VRS_COUNT(limits); i++) {
        if ((i && *text++ != ':') || !vrs_take_digits(&text, &part) || part >= limits[i])
            return false;
        seconds = seconds * 60 + part;
    }
    *out_ns = seconds * SECOND_NS % DAY_NS;
    if (*text && strchr(".:,", *text))
        for (uint64_t unit_ns = SECOND_NS / 10; isdigit((unsigned char)*++text); unit_ns /= 10)
            *out_ns += (uint64_t)(*text - '0') * unit_ns;
    return !*text;
}

static uint64_t read_time_of_day(struct vrs_sheet *sheet)
{
    const char *text = vrs_sheet_text(sheet, TIME);
    uint64_t time_ns = 0;
    if (!parse_time(text, &time_ns) && !vrs_sheet_blame_cut(sheet, TIME))
        vrs_sheet_refuse(sheet, TIME,
                         strchr(text, ':') == strrchr(text, ':') && strpbrk(text, ".,")
                             ? "has lost its hour and microseconds, as happens when a spreadsheet "
                               "saves a time. Use the log as RMM wrote it."
                             : "is not a time like 14:21:19.998533. Use the log as RMM wrote it.");
    return time_ns;
}

/* The order of the rows is the order of the events, whatever their times say. */
static uint64_t advance(struct log *log, uint64_t thread, uint64_t of_day_ns)
{
    struct clock *clock = &log->clock;
    /* Only another thread can have been overtaken on its way to the lock. */
    if (thread && thread == clock->last_thread && of_day_ns < clock->last_of_day_ns &&
        clock->last_of_day_ns - of_day_ns <= JITTER_NS)
        clock->setback_line = clock->setback_line ?: log->sheet->line;
    clock->last_thread = thread;
    clock->last_of_day_ns = of_day_ns;
    if (!clock->now_ns) {
        /* The logs of one run begin within half a day of each other. */
        log->first_ns = log->first_ns ?: 2 * DAY_NS + of_day_ns;
        uint64_t from_ns = log->first_ns - DAY_NS / 2;
        clock->of_day_ns = of_day_ns;
        return clock->now_ns = from_ns + (of_day_ns + DAY_NS - from_ns % DAY_NS) % DAY_NS;
    }
    uint64_t ahead_ns = (of_day_ns + DAY_NS - clock->of_day_ns) % DAY_NS;
    if (DAY_NS - ahead_ns <= JITTER_NS)
        return clock->now_ns;
    if (DAY_NS - ahead_ns <= SETBACK_NS)
        clock->setback_line = clock->setback_line ?: log->sheet->line;
    else
        clock->now_ns = vrs_saturating_add(clock->now_ns, ahead_ns);
    clock->of_day_ns = of_day_ns;
    return clock->now_ns;
}

static bool is_null(const struct vrs_sheet *sheet, size_t column)
{
    return strcasecmp(vrs_sheet_text(sheet, column), "(nil)") == 0;
}

static vrs_status read_row(struct log *log)
{
    struct vrs_sheet *sheet = log->sheet;
    vrs_event event = {.type = type_of(vrs_sheet_text(sheet, ACTION)),
                       .thread = vrs_sheet_number_or(sheet, THREAD, 0)};
    bool has_time = vrs_sheet_has(sheet, TIME);
    uint64_t of_day_ns = has_time ? read_time_of_day(sheet) : 0;
    if (!event.type && !vrs_sheet_blame_cut(sheet, ACTION))
        vrs_sheet_refuse(sheet, ACTION,
                         "is none of allocate, free and allocate failure. Remove the line");
    uint64_t pointer = event.type == VRS_EVENT_FAILURE || is_null(sheet, POINTER)
                           ? 0
                           : vrs_sheet_number(sheet, POINTER);
    uint64_t bytes = vrs_sheet_number(sheet, SIZE);
    uint64_t stream = !vrs_sheet_has(sheet, STREAM) || is_null(sheet, STREAM)
                          ? 0
                          : vrs_sheet_number(sheet, STREAM);
    if (!vrs_sheet_is_sound(sheet))
        return VRS_OK;

    event.time_ns = has_time ? advance(log, event.thread, of_day_ns) : sheet->line;
    if (event.type == VRS_EVENT_FAILURE)
        event.failure = (vrs_failure_event){log->heap, bytes};
    else if (!pointer) /* what a request for 0 bytes gets */
        return VRS_OK;
    else if (event.type == VRS_EVENT_ALLOC)
        event.alloc = (vrs_alloc_event){log->heap, pointer, bytes, .stream = stream};
    else
        event.free = (vrs_free_event){log->heap, pointer, stream};
    return vrs_build_event(log->builder, &event);
}

/* Where the name has ".devN", or else its end. `*ordinal` is N, or else -1. */
static const char *find_device(const char *path, int64_t *ordinal)
{
    const char *found = strchr(path, '\0');
    *ordinal = -1;
    for (const char *at = vrs_file_name(path); (at = strstr(at, ".dev")); at++) {
        const char *end = at + strlen(".dev");
        uint64_t number;
        if (vrs_take_digits(&end, &number) && number <= INT32_MAX &&
            !isalpha((unsigned char)*end)) {
            found = at;
            *ordinal = (int64_t)number;
        }
    }
    return found;
}

static vrs_status read_log(struct log *log, struct vrs_infile *file)
{
    VRS_SCOPED(vrs_sheet_deinit) struct vrs_sheet sheet;
    vrs_sheet_init(&sheet, file, &format);
    /* The log cannot see whether a pool lies beneath it. */
    vrs_heap_info heap = {sizeof heap, "RMM", "cuda", VRS_SPACE_DEVICE, .flags = VRS_HEAP_CACHING};
    find_device(file->path, &heap.ordinal);
    heap.device = vrs_build_device(log->builder, heap.runtime, heap.ordinal);
    vrs_trace *trace = log->builder->trace;
    if (!sheet.has_header) {
        heap.flags |= VRS_HEAP_JOINED_LATE;
        trace->process.flags |= VRS_PROCESS_EXCERPT;
    }
    if (!vrs_sheet_has(&sheet, TIME))
        log->builder->clock = VRS_CLOCK_NONE;
    *log = (struct log){log->builder, &sheet, vrs_build_heap(log->builder, &heap),
                        .first_ns = log->first_ns};

    vrs_status status = VRS_OK;
    uint64_t rows = 0;
    for (; !status && vrs_sheet_next(&sheet); rows++)
        status = read_row(log);
    log->sheet = NULL;
    vrs_warn_of_damage(log->builder, file->path, vrs_sheet_damage(&sheet));
    if (!rows)
        vrs_trace_warn(trace,
                       "%s has no rows. RMM buffers its log: call rmm.disable_logging() or "
                       "the adaptor's flush() before reading it.",
                       vrs_file_name(file->path));
    if (log->clock.setback_line)
        vrs_trace_warn(trace,
                       "The time goes back in line %" PRIu64 " of %s. Rows count in the "
                       "file's order, so the figures are wrong if they were sorted.",
                       log->clock.setback_line, vrs_file_name(file->path));
    return status ?: sheet.status;
}

static enum vrs_likeness recognise(struct vrs_infile *file)
{
    return vrs_sheet_preview(file, &format) ? VRS_SURELY : VRS_UNLIKE;
}

static size_t run_prefix(const char *path)
{
    int64_t ordinal;
    const char *device = find_device(path, &ordinal);
    return (size_t)(device - path) + (*device ? strlen(".dev") : 0);
}

static vrs_status read_logs(struct vrs_import *import, struct vrs_infile *files, size_t count)
{
    struct log log = {vrs_import_process(import, -1)};
    vrs_status status = log.builder ? VRS_OK : vrs_out_of_memory();
    for (size_t i = 0; !status && i < count; i++)
        status = read_log(&log, &files[i]);
    return status;
}

const struct vrs_importer vrs_rmm_importer = {"rmm", recognise, run_prefix, read_logs};
