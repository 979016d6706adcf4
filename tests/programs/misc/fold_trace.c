/*
 * fold_trace TRACE OUT STEP...: folds a trace of any format, as far as the last step says. A step
 * is a number of events, after which the folded part is written; with "r" behind it, a new fold
 * then resumes from that. OUT gets the records of the folded part and of the later events, as one
 * chunk's payload, and their JSON report is printed.
 */
#include "fold/fold.h"
#include "pass/process.h"
#include "render/render.h"
#include "trace/encode.h"

#include <stdio.h>

struct recording {
    struct vrs_source source;
    VRS_ARRAY(vrs_event) events;
    size_t next;
};

static void require(bool holds)
{
    if (!holds) {
        fprintf(stderr, "fold_trace: %s\n", vrs_last_error());
        exit(1);
    }
}

static bool keep(void *recording, const vrs_event *event)
{
    vrs_event copy = *event;
    copy.text = event->text ? strdup(event->text) : NULL;
    return vrs_array_push(&((struct recording *)recording)->events, copy);
}

static void clear(struct recording *recording)
{
    vrs_array_each(event, &recording->events)
        free((void *)(uintptr_t)event->text);
    vrs_array_deinit(&recording->events);
}

static vrs_status next_event(struct vrs_source *source, const vrs_event **out)
{
    struct recording *recording = (struct recording *)source;
    bool has_ended = recording->next == recording->events.count;
    *out = has_ended ? NULL : &recording->events.items[recording->next++];
    return VRS_OK;
}

static void rewind_events(struct vrs_source *source)
{
    ((struct recording *)source)->next = 0;
}

static double fraction_read(const struct vrs_source *source)
{
    (void)source;
    return 0;
}

static const vrs_event *read_event(vrs_trace *trace)
{
    const vrs_event *event;
    require(vrs_trace_next(trace, &event) == VRS_OK);
    return event;
}

static void fold_steps(vrs_trace *trace, char **steps, struct recording *out)
{
    VRS_SCOPED(vrs_fold_destroy_at) struct vrs_fold *fold = NULL;
    require(vrs_fold_create(trace, &fold) == VRS_OK);
    const vrs_event *event = read_event(trace);
    for (uint64_t count = 0, time_ns = 0; *steps; steps++) {
        char *suffix;
        uint64_t wanted = strtoull(*steps, &suffix, 10);
        for (; event && (count < wanted || event->time_ns == time_ns); count++) {
            require(vrs_fold_add(fold, event));
            time_ns = event->time_ns;
            event = read_event(trace);
        }
        clear(out);
        require(vrs_fold_write(fold, keep, out));
        if (*suffix != 'r')
            continue;
        vrs_fold_destroy(fold);
        require(vrs_fold_create(trace, &fold) == VRS_OK);
        vrs_array_each(folded, &out->events)
            require(vrs_fold_add(fold, folded));
    }
    for (uint64_t thread = UINT64_MAX; event; event = read_event(trace)) {
        if (event->thread != thread)
            require(keep(out, &(vrs_event){VRS_EVENT_THREAD, event->time_ns, event->thread,
                                           .thread_info = {event->thread}}));
        thread = event->thread;
        require(keep(out, event));
    }
}

static void save(const struct recording *recording, const char *path)
{
    static uint8_t record[VRS_EVENT_ROOM + VRS_MAX_EVENT_TEXT];
    struct vrs_deltas deltas = {0};
    FILE *file = fopen(path, "wb");
    require(file);
    vrs_array_each(event, &recording->events) {
        const char *text = event->text ?: "";
        uint8_t *end =
            vrs_encode_event(record, &deltas, event->type, event->time_ns, event->fields,
                             sizeof event->fields, text, strnlen(text, VRS_MAX_EVENT_TEXT));
        require(fwrite(record, (size_t)(end - record), 1, file) == 1);
    }
    require(fclose(file) == 0);
}

static void print_report(vrs_trace *trace, struct recording *recording)
{
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    struct vrs_source *original = trace->source;
    trace->source = &recording->source;
    require(vrs_array_extend(&report.processes, 1));
    require(vrs_analyse_process(trace, &(struct vrs_report_options){0}, NULL, &report.arena,
                                report.processes.items) == VRS_OK);
    trace->source = original;
    require(vrs_render_json(&report, stdout) == VRS_OK);
}

int main(int argc, char **argv)
{
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
    VRS_SCOPED(clear) struct recording recording = {{next_event, rewind_events, fraction_read}};
    require(argc > 3 && vrs_trace_open(argv[1], &trace) == VRS_OK);
    fold_steps(trace, argv + 3, &recording);
    save(&recording, argv[2]);
    print_report(trace, &recording);
    return 0;
}
