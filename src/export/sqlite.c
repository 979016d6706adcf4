/* Fills the tables of tables.c. An id is the process's own number for a thing, plus the last id of
 * the processes before it. */
#include "export/exporter.h"
#include "export/tables.h"
#include "export/words.h"
#include "pass/ties.h"

#define NUMBER(number) vrs_cell_if(true, (uint64_t)(number))
#define NONZERO(number) vrs_cell_if((number) != 0, number)
#define UNLESS_NEGATIVE(number) vrs_cell_if((number) >= 0, (uint64_t)(number))
#define FIGURE(figure) vrs_cell_if((figure).status == VRS_AVAILABLE, (uint64_t)(figure).value)
#define TEXT(text) ((struct vrs_cell){text})
#define KIND(figure) TEXT((figure).status == VRS_AVAILABLE ? vrs_figure_kind_name(figure) : NULL)
#define NO_VALUE ((struct vrs_cell){0})

#define RUN(process, statement, ...)                        \
    ({                                                      \
        const struct vrs_cell cells_[] = {__VA_ARGS__};     \
        run(process, statement, cells_, VRS_COUNT(cells_)); \
    })

struct ids {
    uint64_t memory, heap, block, stack, call, activity, range;
};

struct file {
    struct vrs_tables tables;
    struct ids last;
};

struct process {
    struct vrs_observer observer;
    struct vrs_export *export;
    const struct vrs_findings *findings;
    struct file *file;
    struct ids base;
    struct vrs_map stack_ids;
    VRS_ARRAY(const vrs_stack *) stacks;
    VRS_ARRAY(uint64_t) peak_steps; /* by memory */
};

static void process_deinit(struct process *process)
{
    vrs_map_deinit(&process->stack_ids);
    vrs_array_deinit(&process->stacks);
    vrs_array_deinit(&process->peak_steps);
}

static void run(struct process *process, enum vrs_statement statement, const struct vrs_cell *cells,
                size_t count)
{
    struct vrs_tables *tables = &process->file->tables;
    vrs_sql_writer_step(&tables->database, tables->statements[statement], cells, count);
    process->observer.status = process->observer.status ?: tables->database.status;
    process->export->has_content |=
        statement != VRS_INTO_PROCESSES && statement != VRS_INTO_WARNINGS;
}

/* NULL if the export leaves it out. */
static const struct vrs_memory_report *memory_at(const struct process *process, size_t index)
{
    const struct vrs_memory_report *memory = &process->findings->report->memories.items[index];
    return vrs_export_takes_memory(process->export, memory) ? memory : NULL;
}

static struct vrs_cell memory_id(const struct process *process, size_t index)
{
    return NUMBER(process->base.memory + index + 1);
}

static struct vrs_cell stack_id(struct process *process, const vrs_stack *stack)
{
    if (!stack->depth && !stack->autograd_node)
        return NO_VALUE;
    uint64_t id = vrs_map_get(&process->stack_ids, (uintptr_t)stack, 0);
    if (id)
        return NUMBER(id);
    id = ++process->file->last.stack;
    if (!vrs_array_push(&process->stacks, stack) ||
        !vrs_map_put(&process->stack_ids, (uintptr_t)stack, 0, id))
        process->observer.status = vrs_out_of_memory();
    return NUMBER(id);
}

static struct vrs_cell event_stack_id(struct process *process, vrs_id stack)
{
    return stack_id(process, vrs_stack_book_get(process->findings->stacks, stack));
}

static void block_began(struct vrs_observer *observer, const struct vrs_cue *cue,
                        const struct vrs_birth *birth)
{
    static const char *const roles[] = {"allocated", "segment", "opaque", "borrowed"};
    struct process *process = (struct process *)observer;
    const vrs_alloc_event *alloc = &cue->event->alloc;
    if (!memory_at(process, cue->memory))
        return;
    process->file->last.block = process->base.block + birth->serial;
    RUN(process, VRS_INTO_BLOCKS, NUMBER(process->file->last.block),
        memory_id(process, cue->memory), NUMBER(process->base.heap + alloc->heap),
        TEXT(roles[birth->role]), NUMBER(alloc->bytes),
        vrs_cell_if(birth->has_address, alloc->block),
        vrs_cell_if(!birth->has_address, alloc->block), NUMBER(alloc->stream),
        NONZERO(cue->event->thread), event_stack_id(process, alloc->stack),
        vrs_cell_if(birth->segment_serial, process->base.block + birth->segment_serial),
        NUMBER(birth->is_outermost), NUMBER((alloc->flags & VRS_BLOCK_PREEXISTING) != 0),
        NUMBER((alloc->flags & VRS_BLOCK_STATIC) != 0), NUMBER(cue->event->time_ns),
        NUMBER(cue->step), NO_VALUE, NO_VALUE, TEXT("live"));
}

static void block_ended(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t serial,
                        enum vrs_fate fate)
{
    static const char *const fates[] = {"freed", "reclaimed", "replaced"};
    struct process *process = (struct process *)observer;
    if (memory_at(process, cue->memory))
        RUN(process, VRS_END_BLOCK, NUMBER(process->base.block + serial),
            NUMBER(cue->event->time_ns), NUMBER(cue->step), TEXT(fates[fate]));
}

static void freed_late(struct vrs_observer *observer, uint64_t serial)
{
    struct process *process = (struct process *)observer;
    RUN(process, VRS_FREE_BLOCK, NUMBER(process->base.block + serial));
}

static void level_changed(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct process *process = (struct process *)observer;
    const struct vrs_memory_report *memory = memory_at(process, cue->memory);
    if (!memory)
        return;
    uint64_t *peak_step = &process->peak_steps.items[cue->memory];
    if (!*peak_step && cue->level.allocated_bytes && cue->event->time_ns <= memory->peak_time_ns &&
        cue->level.allocated_bytes == (uint64_t)memory->peak_allocated.value)
        *peak_step = cue->step;
    RUN(process, VRS_INTO_LEVELS, memory_id(process, cue->memory), NUMBER(cue->step),
        NUMBER(cue->event->time_ns),
        vrs_cell_if(memory->peak_allocated.status == VRS_AVAILABLE, cue->level.allocated_bytes),
        vrs_cell_if(memory->peak_reserved.status == VRS_AVAILABLE, cue->level.reserved_bytes));
}

static void range_crossed(struct vrs_observer *observer, const struct vrs_cue *cue, uint64_t visit)
{
    struct process *process = (struct process *)observer;
    const vrs_event *event = cue->event;
    uint64_t id = process->base.range + visit;
    if (event->type == VRS_EVENT_RANGE_END) {
        RUN(process, VRS_END_RANGE, NUMBER(id), NUMBER(event->time_ns), NUMBER(cue->step));
        return;
    }
    process->file->last.range = id;
    RUN(process, VRS_INTO_RANGES, NUMBER(id), NUMBER(process->export->processes),
        NONZERO(event->thread), TEXT(event->text), NUMBER(event->time_ns), NUMBER(cue->step),
        NO_VALUE, NO_VALUE);
}

static void add_call(struct process *process, const vrs_event *event)
{
    const vrs_trace *trace = process->findings->trace;
    const vrs_call_event *call = &event->call;
    bool has_result = !(call->flags & VRS_CALL_NO_RESULT), failed = call->flags & VRS_CALL_FAILED;
    uint64_t id = ++process->file->last.call;
    RUN(process, VRS_INTO_CALLS, NUMBER(id), NUMBER(process->export->processes),
        NONZERO(event->thread), TEXT(vrs_trace_function(trace, call->function)->name),
        NUMBER(vrs_min(call->start_ns, event->time_ns)), NUMBER(event->time_ns),
        vrs_cell_if(has_result, (uint64_t)call->result), vrs_cell_if(has_result || failed, failed),
        NUMBER(call->stream), NONZERO(call->call), event_stack_id(process, call->stack));

    struct vrs_argument arguments[VRS_CALL_MAX_ARGS];
    size_t count = vrs_call_arguments(trace, call, arguments);
    for (size_t i = 0; i < count; i++)
        RUN(process, VRS_INTO_ARGUMENTS, NUMBER(id), NUMBER(i), TEXT(arguments[i].name),
            arguments[i].type == 's' ? TEXT(vrs_trace_name(trace, arguments[i].value))
                                     : NUMBER(arguments[i].value));
}

static void add_work(struct process *process, const vrs_activity_event *work)
{
    const vrs_trace *trace = process->findings->trace;
    const vrs_device_info *device = vrs_trace_device(trace, work->device);
    bool is_timed = vrs_work_has_times(work);
    struct vrs_copy copy = vrs_copy_from(work);
    RUN(process, VRS_INTO_ACTIVITY, NUMBER(process->file->last.activity),
        NUMBER(process->export->processes), TEXT(device->runtime), UNLESS_NEGATIVE(device->ordinal),
        NUMBER(work->stream), TEXT(vrs_work_kind_name(work)),
        TEXT(vrs_trace_name(trace, work->name)), vrs_cell_if(is_timed, work->start_ns),
        vrs_cell_if(is_timed, work->end_ns), NONZERO(work->bytes),
        TEXT(vrs_work_direction_name(work)), NONZERO(work->source), NONZERO(work->destination),
        NONZERO(work->call), event_stack_id(process, work->stack), NO_VALUE, NO_VALUE,
        TEXT(vrs_endpoint_name(vrs_host_memory_of(&copy))));
}

static struct vrs_cell block_id(const struct process *process, const struct vrs_block_facts *block)
{
    return block && memory_at(process, block->memory) ? NUMBER(process->base.block + block->serial)
                                                      : NO_VALUE;
}

static vrs_status tie_copy(void *context, const struct vrs_copy *copy)
{
    struct process *process = context;
    bool had_content = process->export->has_content; /* the copy may have been left out */
    RUN(process, VRS_TIE_COPY, NUMBER(process->base.activity + copy->number),
        block_id(process, copy->blocks[VRS_SOURCE]),
        block_id(process, copy->blocks[VRS_DESTINATION]),
        TEXT(vrs_endpoint_name(vrs_host_memory_of(copy))),
        TEXT(vrs_work_direction_name(&(vrs_activity_event){.direction = copy->direction})));
    process->export->has_content = had_content;
    return process->observer.status;
}

static void other_event(struct vrs_observer *observer, const struct vrs_cue *cue)
{
    struct process *process = (struct process *)observer;
    const vrs_event *event = cue->event;
    process->file->last.activity += event->type == VRS_EVENT_ACTIVITY;
    if (event->type == VRS_EVENT_CALL)
        add_call(process, event);
    else if (event->type == VRS_EVENT_ACTIVITY &&
             vrs_export_takes_work(process->export, process->findings->trace, &event->activity))
        add_work(process, &event->activity);
}

static void heap_listed(struct vrs_observer *observer, vrs_id id, size_t memory)
{
    struct process *process = (struct process *)observer;
    const vrs_heap_info *heap = vrs_trace_heap(process->findings->trace, id);
    if (!memory_at(process, memory))
        return;
    process->file->last.heap = process->base.heap + id;
    RUN(process, VRS_INTO_HEAPS, NUMBER(process->file->last.heap), memory_id(process, memory),
        TEXT(heap->name), vrs_cell_if(heap->parent, process->base.heap + heap->parent),
        NUMBER((heap->flags & VRS_HEAP_ROUNDED) != 0));
}

static void add_memory(struct process *process, size_t index,
                       const struct vrs_memory_report *memory)
{
    uint64_t peak_step = process->peak_steps.items[index];
    bool is_peak_folded = memory->peak_time_ns < process->findings->report->folded.horizon_ns;
    bool knows_peak_time =
        (peak_step || (is_peak_folded && memory->at_peak.count)) && memory->has_history;
    struct vrs_phrase name = vrs_memory_phrase(memory);
    process->file->last.memory = memory_id(process, index).number;
    RUN(process, VRS_INTO_MEMORIES, memory_id(process, index), NUMBER(process->export->processes),
        TEXT(name.text), TEXT(vrs_space_name(memory->space)), TEXT(memory->runtime),
        UNLESS_NEGATIVE(memory->device.ordinal), TEXT(memory->device.name),
        TEXT(memory->device.uuid), NONZERO(memory->device.capacity_bytes),
        FIGURE(memory->peak_allocated), FIGURE(memory->peak_reserved),
        FIGURE(memory->final_allocated), FIGURE(memory->final_reserved),
        vrs_cell_if(knows_peak_time, memory->peak_time_ns), NONZERO(peak_step),
        KIND(memory->peak_allocated), KIND(memory->peak_reserved),
        NUMBER(memory->peak_may_be_higher));
    vrs_array_each(failure, &memory->failures)
        RUN(process, VRS_INTO_FAILURES, NO_VALUE, memory_id(process, index),
            NUMBER(failure->time_ns), NONZERO(failure->requested_bytes),
            TEXT(vrs_verdict_name(failure->verdict)),
            vrs_cell_if(memory->peak_allocated.status == VRS_AVAILABLE, failure->allocated_bytes),
            FIGURE(failure->cached_bytes), FIGURE(failure->free_bytes), TEXT(failure->heap),
            TEXT(failure->error), TEXT(failure->explanation), TEXT(failure->remedy),
            stack_id(process, failure->stack));
}

static void add_stack(struct process *process, uint64_t id, const vrs_stack *stack)
{
    struct vrs_phrase site = vrs_stack_phrase(stack);
    RUN(process, VRS_INTO_STACKS, NUMBER(id), TEXT(site.text),
        NUMBER(stack->end == VRS_STACK_WHOLE), TEXT(stack->callee), TEXT(stack->autograd_node));
    for (size_t depth = 0; depth < stack->depth; depth++) {
        const vrs_frame *frame = stack->frames[depth];
        RUN(process, VRS_INTO_FRAMES, NUMBER(id), NUMBER(depth), TEXT(frame->function),
            TEXT(frame->file), NONZERO(frame->line), TEXT(frame->module),
            vrs_cell_if(!(frame->flags & VRS_FRAME_SCRIPT) && frame->offset, frame->offset),
            NUMBER((frame->flags & VRS_FRAME_INLINED) != 0));
    }
}

static void close_process(struct process *process)
{
    const struct vrs_process_report *report = process->findings->report;
    const vrs_process_info *info = &report->info;
    for (size_t i = 0; i < process->peak_steps.count; i++)
        if (memory_at(process, i))
            add_memory(process, i, memory_at(process, i));
    for (size_t i = 0; i < process->stacks.count; i++)
        add_stack(process, process->base.stack + i + 1, process->stacks.items[i]);
    RUN(process, VRS_INTO_PROCESSES, NUMBER(process->export->processes), TEXT(info->host),
        TEXT(info->program), UNLESS_NEGATIVE(info->pid), UNLESS_NEGATIVE(info->rank),
        TEXT(report->path), TEXT(info->format),
        vrs_cell_if(info->start_unix_ns && !(info->flags & VRS_PROCESS_BOOT_CLOCK),
                    info->start_unix_ns),
        vrs_cell_if(info->flags & VRS_PROCESS_BOOT_CLOCK, info->start_unix_ns),
        NUMBER(report->end_ns), NUMBER(!(info->flags & VRS_PROCESS_NO_TIMES)),
        NUMBER(report->is_complete), vrs_cell_if(!info->has_uncounted_loss, info->lost_events),
        vrs_cell_if(report->folded.is_folded, report->folded.horizon_ns));
    vrs_array_each(warning, &process->findings->trace->warnings)
        RUN(process, VRS_INTO_WARNINGS, NUMBER(process->export->processes), TEXT(*warning));
}

static vrs_status add_process(struct vrs_export *export, const struct vrs_findings *findings)
{
    struct file *file = export->state;
    if (export->processes == 1)
        vrs_tables_create(&file->tables, &export->output);
    struct vrs_observer observer = {.block_began = block_began,
                                    .block_ended = block_ended,
                                    .freed_late = freed_late,
                                    .level_changed = level_changed,
                                    .range_crossed = range_crossed,
                                    .other_event = other_event,
                                    .heap_listed = heap_listed,
                                    .status = file->tables.database.status};
    VRS_SCOPED(process_deinit)
    struct process process = {observer, export, findings, file, file->last};
    if (!vrs_array_extend(&process.peak_steps, findings->report->memories.count))
        return vrs_out_of_memory();
    vrs_status status = vrs_play_back(findings, &process.observer);
    if (status == VRS_OK && vrs_has_copies_to_tie(findings->hindsight))
        status = vrs_tie_copies(findings, tie_copy, &process);
    if (status == VRS_OK)
        close_process(&process);
    return status ?: process.observer.status;
}

static vrs_status finish(struct vrs_export *export)
{
    struct file *file = export->state;
    vrs_tables_commit(&file->tables);
    return file->tables.database.status;
}

static void deinit(struct vrs_export *export)
{
    struct file *file = export->state;
    vrs_sql_writer_close(&file->tables.database);
}

const struct vrs_exporter vrs_sqlite_exporter = {
    .name = "sqlite",
    .suffixes = {".sqlite", ".sqlite3", ".db"},
    .needs = "memory events, calls, ranges or device work",
    .opener = {"Query it with: sqlite3 -box", " 'SELECT name, peak_allocated_bytes FROM memories'"},
    .needs_file = true,
    .state_bytes = sizeof(struct file),
    .add_process = add_process,
    .finish = finish,
    .deinit = deinit,
};
