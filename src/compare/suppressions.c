#include "compare/suppressions.h"

#include "base/error.h"
#include "base/symbol.h"
#include "input/lines.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

static const struct prefix {
    const char *word;
    enum vrs_suppressible kind;
} prefixes[] = {
    {"leak", VRS_SUPPRESS_LEAK},
    {"growth", VRS_SUPPRESS_LEAK},
    {"failure", VRS_SUPPRESS_FAILURE},
};

void vrs_suppressions_deinit(struct vrs_suppressions *suppressions)
{
    vrs_array_deinit(&suppressions->rules);
    vrs_arena_deinit(&suppressions->arena);
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* A comment starts a word: C++ has names such as "{lambda()#1}". */
static const char *without_comment(char *line)
{
    char *end = line;
    while (*end && !(*end == '#' && (end == line || isblank((unsigned char)end[-1]))))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return skip_blanks(line);
}

static void split_prefix(struct vrs_suppression *rule)
{
    for (size_t i = 0; i < VRS_COUNT(prefixes); i++) {
        size_t length = strlen(prefixes[i].word);
        if (strncasecmp(rule->text, prefixes[i].word, length) != 0)
            continue;
        const char *colon = skip_blanks(rule->text + length);
        if (colon[0] == ':' && colon[1] != ':') {
            rule->kinds = prefixes[i].kind;
            rule->pattern = skip_blanks(colon + 1);
        }
    }
}

vrs_status vrs_suppressions_read(struct vrs_suppressions *suppressions, const char *path)
{
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    VRS_SCOPED(vrs_lines_deinit) struct vrs_lines lines = {.file = &file};
    vrs_status status = vrs_infile_init(&file, path);
    for (char *line; status == VRS_OK;) {
        status = vrs_lines_next(&lines, &line);
        if (status != VRS_OK || !line)
            break;
        const char *text = vrs_arena_string(&suppressions->arena, without_comment(line));
        if (!text)
            return vrs_out_of_memory();
        if (!*text)
            continue;
        struct vrs_suppression rule = {path, text, text, lines.number,
                                       VRS_SUPPRESS_LEAK | VRS_SUPPRESS_FAILURE};
        split_prefix(&rule);
        if (!*rule.pattern)
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s:%" PRIu64 ": `%s` needs a pattern after it: a function, a file or "
                            "a library",
                            path, lines.number, text);
        if (!vrs_array_push(&suppressions->rules, rule))
            return vrs_out_of_memory();
    }
    return status;
}

/* A name that is pasted from a report matches as it stands, also "operator[]". */
static bool matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_NOESCAPE) == 0;
}

/* The whole, or what follows any separator: a path in any folder, or a method of any class. */
static bool matches_tail(const char *pattern, const char *text, const char *separators)
{
    for (; text; text = strpbrk(text, separators), text = text ? text + 1 : NULL)
        if (matches(pattern, text))
            return true;
    return false;
}

static bool matches_frame(const char *pattern, const vrs_frame *frame)
{
    char place[PATH_MAX + 16];
    snprintf(place, sizeof place, "%s:%" PRIu32, frame->file ?: "", frame->line);
    return (frame->function &&
            (matches(pattern, frame->function) ||
             matches_tail(pattern, vrs_bare_name(frame->function).text, ".:"))) ||
           (frame->module && matches(pattern, vrs_file_name(frame->module))) ||
           matches_tail(pattern, frame->file, "/\\") ||
           (frame->file && frame->line && matches_tail(pattern, place, "/\\"));
}

static bool matches_stack(const char *pattern, const vrs_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (matches_frame(pattern, stack->frames[i]))
            return true;
    return !stack->depth && matches(pattern, "(no stack)");
}

bool vrs_is_suppressed(struct vrs_suppressions *suppressions, enum vrs_suppressible kind,
                       const vrs_stack *stack, bool marks_use)
{
    bool is_suppressed = false;
    vrs_array_each(rule, &suppressions->rules)
        if (rule->kinds & kind && matches_stack(rule->pattern, stack)) {
            is_suppressed = true;
            rule->was_used |= marks_use;
        }
    return is_suppressed;
}
