#include "trace/model.h"

#include "trace/object.h"

enum {
    MAX_WARNINGS = 100
};

vrs_trace *vrs_trace_create(const char *path)
{
    vrs_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->process = (vrs_process_info){
        .pid = -1, .parent_pid = -1, .rank = -1, .is_intact = true, .format = "vramscope"};
    trace->path = vrs_arena_string(&trace->arena, path);
    if (trace->path)
        return trace;
    free(trace);
    return NULL;
}

void vrs_trace_close(vrs_trace *trace)
{
    if (!trace)
        return;
    if (trace->source)
        trace->source->destroy(trace->source);
    vrs_array_each(module, &trace->modules)
        if (*module)
            vrs_object_close(((struct vrs_module *)*module)->object);
    vrs_table *tables[] = {&trace->names,     &trace->devices, &trace->heaps,
                           &trace->functions, &trace->modules, &trace->stacks};
    for (size_t i = 0; i < VRS_COUNT(tables); i++)
        vrs_array_deinit(tables[i]);
    vrs_map_deinit(&trace->symbols);
    vrs_array_deinit(&trace->warnings);
    vrs_array_deinit(&trace->asides);
    vrs_arena_deinit(&trace->arena);
    free(trace);
}

const vrs_process_info *vrs_trace_process(const vrs_trace *trace)
{
    return &trace->process;
}

vrs_status vrs_trace_next(vrs_trace *trace, const vrs_event **out)
{
    return trace->source->next(trace->source, out);
}

void vrs_trace_rewind(vrs_trace *trace)
{
    trace->source->rewind(trace->source);
}

const vrs_device_info *vrs_trace_device(const vrs_trace *trace, vrs_id device)
{
    return vrs_table_get(&trace->devices, device);
}

const vrs_heap_info *vrs_trace_heap(const vrs_trace *trace, vrs_id heap)
{
    return vrs_table_get(&trace->heaps, heap);
}

const vrs_function_info *vrs_trace_function(const vrs_trace *trace, vrs_id function)
{
    return vrs_table_get(&trace->functions, function);
}

const char *vrs_trace_name(const vrs_trace *trace, vrs_id name)
{
    return vrs_table_get(&trace->names, name);
}

const char *vrs_trace_warning(const vrs_trace *trace, size_t index)
{
    return index < trace->warnings.count ? trace->warnings.items[index] : NULL;
}

__attribute__((format(printf, 3, 0))) static void warn(vrs_trace *trace, bool is_aside,
                                                       const char *format, va_list args)
{
    if (trace->warnings.count > MAX_WARNINGS)
        return;
    bool is_last = trace->warnings.count == MAX_WARNINGS;
    const char *text = is_last ? "There are more warnings than these."
                               : vrs_arena_vformat(&trace->arena, format, args);
    vrs_array_each(warning, &trace->warnings)
        if (vrs_same_text(*warning, text))
            return;
    if (text && (!vrs_array_push(&trace->warnings, text) ||
                 (is_aside && !is_last && !vrs_array_push(&trace->asides, text))))
        trace->arena.exhausted = true;
}

void vrs_trace_warn(vrs_trace *trace, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(trace, false, format, args);
    va_end(args);
}

void vrs_trace_warn_aside(vrs_trace *trace, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(trace, true, format, args);
    va_end(args);
}

bool vrs_is_aside(const vrs_trace *trace, const char *warning)
{
    vrs_array_each(aside, &trace->asides)
        if (*aside == warning)
            return true;
    return false;
}

/* A program that embeds the interpreter has frames of its own in the same file. */
static bool is_interpreters(const struct vrs_module *module, const char *function)
{
    if (!module || !(module->flags & VRS_MODULE_INTERPRETER))
        return false;
    const char *file = vrs_file_name(module->path ?: "");
    return vrs_starts_with(file, "python") || vrs_starts_with(file, "libpython") ||
           (function && vrs_starts_with(function + (*function == '_'), "Py"));
}

struct vrs_symbol *vrs_trace_add_symbol(vrs_trace *trace, struct vrs_address address,
                                        const char *function, const char *file, uint64_t line,
                                        bool is_inlined)
{
    const struct vrs_module *module = vrs_table_get(&trace->modules, address.module);
    uint64_t module_flags = module ? module->flags : 0;
    bool is_script = module_flags & VRS_MODULE_SCRIPT;
    /* That thread of ours allocates for the program, and has no frame of the program's to show. */
    bool is_runtimes =
        module_flags & VRS_MODULE_RUNTIME && !vrs_same_text(function, "vrs_residency_prefetcher");
    struct vrs_symbol *symbol = vrs_arena_new(&trace->arena, struct vrs_symbol, 1);
    if (!symbol)
        return NULL;
    symbol->frame = (vrs_frame){
        .function = function,
        .file = file,
        .module = module ? module->path : NULL,
        .offset = is_script ? 0 : address.offset & ~VRS_OFFSET_INTERRUPTED,
        .line = (uint32_t)line,
        .flags = (is_inlined ? VRS_FRAME_INLINED : 0) | (is_script ? VRS_FRAME_SCRIPT : 0) |
                 (is_runtimes ? VRS_FRAME_RUNTIME : 0) |
                 (is_interpreters(module, function) ? VRS_FRAME_INTERPRETER : 0),
    };

    struct vrs_symbol *last = vrs_map_get_pointer(&trace->symbols, address.module, address.offset);
    if (!last)
        return vrs_map_put(&trace->symbols, address.module, address.offset, (uintptr_t)symbol)
                   ? symbol
                   : NULL;
    while (last->outer)
        last = last->outer;
    return last->outer = symbol;
}
