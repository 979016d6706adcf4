#include "analysis/names.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

/* In text; the JSON has all of a name. */
enum {
    WANTED_FUNCTION = 64,
    LONGEST_NAME = 120,
};

VRS_PRINTF(2) static void append(struct vrs_phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list args;
    va_start(args, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, args);
    va_end(args);
}

static void shorten(struct vrs_phrase *phrase)
{
    if (strlen(phrase->text) <= LONGEST_NAME)
        return;
    char *end = phrase->text + LONGEST_NAME;
    while (end > phrase->text && (*end & 0xc0) == 0x80) /* not in the middle of a character */
        end--;
    memcpy(end, "...", sizeof "...");
}

struct vrs_phrase vrs_process_phrase(const struct vrs_process_report *process)
{
    const vrs_process_info *info = &process->info;
    struct vrs_phrase phrase = {""};
    append(&phrase, "%s", info->program ?: vrs_file_name(process->path));
    if (info->rank >= 0)
        append(&phrase, " rank %" PRId64, info->rank);
    if (info->pid >= 0)
        append(&phrase, " (pid %" PRId64 ")", info->pid);
    return phrase;
}

struct vrs_phrase vrs_device_phrase(const char *runtime, const vrs_device_info *device)
{
    struct vrs_phrase phrase = {""};
    append(&phrase, "%s%sdevice", runtime ?: "", runtime ? " " : "");
    if (device->ordinal >= 0)
        append(&phrase, " %" PRId64, device->ordinal);
    else if (device->name)
        append(&phrase, " group");
    return phrase;
}

struct vrs_phrase vrs_memory_phrase(const struct vrs_memory_report *memory)
{
    struct vrs_phrase phrase = {""};
    if (memory->space != VRS_SPACE_DEVICE)
        append(&phrase, "%s memory%s", vrs_space_name(memory->space),
               memory->space == VRS_SPACE_MANAGED ? " of " : "");
    if (memory->space <= VRS_SPACE_MANAGED)
        append(&phrase, "%s", vrs_device_phrase(memory->runtime, &memory->device).text);
    return phrase;
}

struct vrs_phrase vrs_range_phrase(const char *name, uint64_t entries)
{
    struct vrs_phrase phrase = {""};
    append(&phrase, "%s", *name ? name : "(unnamed)");
    shorten(&phrase);
    if (entries > 1)
        append(&phrase, " (%s times)", COUNT(entries));
    return phrase;
}

/* The length of a part of a name whose brackets enclose nothing that could be left out; or 0. */
static size_t atom_length(const char *at)
{
    static const char *const atoms[] = {"(anonymous namespace)", "()", "->"};
    for (size_t i = 0; i < VRS_COUNT(atoms); i++)
        if (vrs_starts_with(at, atoms[i]))
            return strlen(atoms[i]);
    size_t word = strlen("operator");
    return vrs_starts_with(at, "operator") ? word + strspn(at + word, "<=>") : 0;
}

/* A name with "..." for what lies inside more than `levels` of brackets. */
static struct vrs_phrase outline(const char *name, size_t levels)
{
    struct vrs_phrase phrase = {""};
    size_t depth = 0;
    for (size_t length; *name; name += length) {
        length = atom_length(name) ?: 1;
        depth -= length == 1 && depth && strchr(">)", *name);
        bool opens = length == 1 && strchr("<(", *name);
        if (depth <= levels)
            append(&phrase, "%.*s%s", (int)length, name, opens && depth == levels ? "..." : "");
        depth += opens;
    }
    return phrase;
}

struct vrs_phrase vrs_function_phrase(const char *name)
{
    struct vrs_phrase phrase = {""};
    append(&phrase, "%s", name);
    for (size_t levels = 3; levels-- > 0 && strlen(phrase.text) > WANTED_FUNCTION;)
        phrase = outline(name, levels);
    shorten(&phrase);
    return phrase;
}

struct vrs_phrase vrs_frame_phrase(const vrs_frame *frame)
{
    struct vrs_phrase phrase = {""};
    if (frame->function && !frame->file && !frame->module && !frame->offset)
        return vrs_function_phrase(frame->function);
    if (frame->function)
        append(&phrase, "%s (", vrs_function_phrase(frame->function).text);
    if (frame->file && frame->line)
        append(&phrase, "%s:%" PRIu32, vrs_file_name(frame->file), frame->line);
    else if (frame->flags & VRS_FRAME_SCRIPT || !frame->offset)
        append(&phrase, "%s", vrs_file_name(frame->file ?: frame->module ?: "unknown code"));
    else if (frame->module)
        append(&phrase, "%s+0x%" PRIx64, vrs_file_name(frame->module), frame->offset);
    else
        append(&phrase, "generated code at 0x%" PRIx64, frame->offset);
    append(&phrase, "%s%s", frame->flags & VRS_FRAME_INLINED ? ", inlined" : "",
           frame->function ? ")" : "");
    return phrase;
}

const vrs_frame *vrs_headline_frame(const vrs_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i]->function)
            return stack->frames[i];
    return stack->depth ? stack->frames[0] : NULL;
}

struct vrs_phrase vrs_folded_phrase(const vrs_stack *stack)
{
    struct vrs_phrase phrase = {""};
    if (stack->autograd_node)
        append(&phrase, ", backward in %s", vrs_function_phrase(stack->autograd_node).text);
    else if (stack->callee)
        append(&phrase, ", calling %s", vrs_function_phrase(stack->callee).text);
    return phrase;
}

bool vrs_sites_have_stacks(const struct vrs_sites *sites)
{
    return sites->count > 1 || (sites->count && sites->items->stack->depth);
}

struct vrs_phrase vrs_stack_phrase(const vrs_stack *stack)
{
    if (!stack->depth)
        return (struct vrs_phrase){"(no stack)"};
    struct vrs_phrase phrase = vrs_frame_phrase(vrs_headline_frame(stack));
    append(&phrase, "%s", vrs_folded_phrase(stack).text);
    return phrase;
}

bool vrs_frames_read_alike(const vrs_frame *a, const vrs_frame *b)
{
    return a == b || (a && b && strcmp(vrs_frame_phrase(a).text, vrs_frame_phrase(b).text) == 0);
}

struct vrs_phrase vrs_figure_phrase(struct vrs_observed figure)
{
    struct vrs_phrase phrase = {""};
    if (figure.status != VRS_AVAILABLE)
        append(&phrase, "unknown");
    else
        append(&phrase, "%s%s", figure.kind == VRS_ESTIMATED ? "about " : "",
               BYTES(figure.value < 0 ? -(uint64_t)figure.value : (uint64_t)figure.value));
    return phrase;
}

struct vrs_phrase vrs_peak_phrase(const struct vrs_memory_report *memory)
{
    if (!memory->peak_may_be_higher || memory->peak_allocated.status != VRS_AVAILABLE)
        return vrs_figure_phrase(memory->peak_allocated);
    struct vrs_phrase phrase = {""};
    append(&phrase, "at least %s", BYTES((uint64_t)memory->peak_allocated.value));
    return phrase;
}

int vrs_percent(uint64_t part, uint64_t whole)
{
    return whole ? (int)(100 * (double)vrs_min(part, whole) / (double)whole + 0.5) : 0;
}

const char *vrs_leftover_words(const struct vrs_process_report *process)
{
    bool saw_the_end = process->is_complete && !(process->info.flags & VRS_PROCESS_EXCERPT);
    return saw_the_end ? "never freed" : "live at the end";
}

uint64_t vrs_final_cached_bytes(const struct vrs_memory_report *memory)
{
    bool is_known = memory->final_reserved.status == VRS_AVAILABLE &&
                    memory->final_allocated.status == VRS_AVAILABLE;
    return is_known
               ? vrs_excess((uint64_t)memory->final_reserved.value,
                            (uint64_t)memory->final_allocated.value + memory->final_opaque_bytes)
               : 0;
}
