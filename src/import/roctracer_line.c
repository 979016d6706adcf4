#include "import/roctracer_line.h"

#include "input/number.h"

#include <ctype.h>
#include <stdio.h>

#define BLANKS " \t"
#define NO_BREAK_SPACE "\u00a0"
#define MAX_FUNCTION_BYTES 256

/* Times count from the machine's boot, which tells them from the program's own "12:30". */
#define TIME_DIGITS 9
#define EARLIEST_NS 100000000

static bool take_number(char **text, uint64_t *out)
{
    const char *end = *text;
    bool is_number = vrs_take_digits(&end, out);
    *text += end - *text;
    return is_number;
}

static bool take(char **text, const char *word)
{
    bool is_next = vrs_starts_with(*text, word);
    *text += is_next ? strlen(word) : 0;
    return is_next;
}

static bool take_blanks(char **text)
{
    size_t count = strspn(*text, BLANKS);
    *text += count;
    return count;
}

static bool take_pair(char **text, uint64_t *first, uint64_t *second)
{
    return take_number(text, first) && take(text, ":") && take_number(text, second) &&
           take_blanks(text);
}

/* Removes `mark` and a number from the end of `text`. */
static bool take_last_number(char *text, const char *mark, uint64_t *out)
{
    char *digits = strchr(text, '\0');
    while (digits > text && isdigit((unsigned char)digits[-1]))
        digits--;
    size_t length = strlen(mark);
    if ((size_t)(digits - text) < length || !vrs_starts_with(digits - length, mark))
        return false;
    char *end = digits - length;
    if (!take_number(&digits, out))
        return false;
    *end = '\0';
    return true;
}

static size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

/* The first of `stops` that is in no brackets or quotes, or the end of the text. */
static char *find_outside(char *text, const char *stops)
{
    size_t depth = 0;
    for (bool is_quoted = false; *(text += strcspn(text, "\"(){}[], ")); text++)
        if (*text == '"' || is_quoted)
            is_quoted ^= *text == '"';
        else if (!depth && strchr(stops, *text))
            break;
        else if (strchr("({[", *text))
            depth++;
        else if (depth && strchr(")}]", *text))
            depth--;
    return text;
}

static int64_t pid_of(uint64_t number)
{
    return number > INT32_MAX ? -1 : (int64_t)number;
}

static bool parse_call(char *text, struct vrs_roctracer_line *line)
{
    size_t length = identifier_length(text);
    if (!length || length > MAX_FUNCTION_BYTES || text[length] != '(')
        return false;
    take_last_number(text, " :", &line->id);
    char *close = find_outside(text + length + 1, ")");
    /* Strings are not escaped, so one may hold a lone quote or bracket. */
    if (!*close && (!line->id || !(close = strrchr(text, ')'))))
        return false;
    char *rest = close + 1;
    if (take(&rest, " kernel="))
        line->kernel = rest;
    else if (take(&rest, " = "))
        line->has_result = take_number(&rest, &line->result) && !*rest;
    else if (*rest)
        return false;
    text[length] = *close = '\0';
    line->name = text;
    line->arguments = text + length + 1;
    return true;
}

/* Early versions end the line with the id, and no pid. */
static bool parse_operation(char *text, struct vrs_roctracer_line *line)
{
    uint64_t last;
    line->pid = -1;
    if (!take_last_number(text, ":", &last))
        return false;
    if (take_last_number(text, ":", &line->id))
        line->pid = pid_of(last);
    else
        line->id = last;
    line->name = text;
    return *text;
}

static enum vrs_roctracer_kind parse_roctx(char *text, struct vrs_roctracer_line *line)
{
    uint64_t pid;
    if (!take_blanks(&text) || !take_pair(&text, &pid, &line->thread) ||
        !take_number(&text, &line->roctx_operation) || !take(&text, ":"))
        return VRS_ROCTRACER_OTHER;
    if (take_number(&text, &line->id) && !take(&text, ":"))
        return VRS_ROCTRACER_BROKEN;
    if (!take(&text, "\"") || !vrs_ends_with(text, "\""))
        return VRS_ROCTRACER_BROKEN;
    text[strlen(text) - 1] = '\0';
    line->pid = pid_of(pid);
    line->name = text;
    return VRS_ROCTRACER_ROCTX;
}

static enum vrs_roctracer_kind parse_record(char *text, struct vrs_roctracer_line *line)
{
    if (!take_number(&text, &line->start_ns))
        return VRS_ROCTRACER_OTHER;
    if (!take(&text, ":"))
        return parse_roctx(text, line);
    if (!take_number(&text, &line->end_ns) || !take_blanks(&text))
        return VRS_ROCTRACER_OTHER;
    line->end_ns = vrs_max(line->end_ns, line->start_ns);
    if (take(&text, "async-copy")) {
        uint64_t pid;
        if (take_number(&text, &line->id) || (take(&text, ":") && take_number(&text, &line->id)))
            line->pid = (take(&text, ":") || take_blanks(&text)) && take_number(&text, &pid)
                            ? pid_of(pid)
                            : -1;
        return VRS_ROCTRACER_HSA_COPY;
    }
    if (!take_pair(&text, &line->agent, &line->thread))
        return VRS_ROCTRACER_OTHER;
    line->queue = line->thread;
    line->pid = pid_of(line->agent);
    if (parse_call(text, line))
        return VRS_ROCTRACER_CALL;
    bool has_real_time = line->start_ns >= EARLIEST_NS;
    if (parse_operation(text, line) && (has_real_time || line->pid >= 0))
        return VRS_ROCTRACER_OPERATION;
    return has_real_time ? VRS_ROCTRACER_BROKEN : VRS_ROCTRACER_OTHER;
}

/* A record may follow output that the program left without a newline. */
static char *find_record(char *text)
{
    for (char *at = text; *(at += strcspn(at, "0123456789"));) {
        size_t length = strspn(at, "0123456789");
        size_t next_length = at[length] == ':' ? strspn(at + length + 1, "0123456789") : 0;
        if (next_length >= TIME_DIGITS && length + 1 >= next_length)
            return at + (length > next_length ? length - next_length : 0);
        at += length;
    }
    return NULL;
}

/* Text that was copied from a web page has no-break spaces. */
static void make_spaces_plain(char *text)
{
    char *out = text = strstr(text, NO_BREAK_SPACE);
    if (!text)
        return;
    while (*text)
        if (take(&text, NO_BREAK_SPACE))
            *out++ = ' ';
        else
            *out++ = *text++;
    *out = '\0';
}

struct vrs_roctracer_line vrs_roctracer_parse(char *text)
{
    make_spaces_plain(text);
    take_blanks(&text);
    for (char *end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    struct vrs_roctracer_line line = {.pid = -1};
    line.kind = parse_record(text, &line);
    if (line.kind == VRS_ROCTRACER_OTHER && (text = find_record(text))) {
        line = (struct vrs_roctracer_line){.pid = -1};
        line.kind = parse_record(text, &line) ?: VRS_ROCTRACER_BROKEN;
    }
    return line;
}

void vrs_roctracer_arguments(const struct vrs_roctracer_line *line, struct vrs_builder *builder,
                             struct vrs_rocm_arguments *out)
{
    char *text = line->arguments;
    for (unsigned place = 0; *text && place < VRS_CALL_MAX_ARGS; place++) {
        /* HIP has name=value, or in early versions name(value). HSA has values alone. */
        size_t length = identifier_length(text);
        bool is_named = length && text[length] && strchr("=(", text[length]);
        char *value = is_named ? text + length + 1 : text;
        char *end = find_outside(value, is_named && text[length] == '(' ? ")" : ",");
        char *next = *end ? end + 1 + strspn(end + 1, ", ") : end;
        char name[64];
        if (is_named)
            snprintf(name, sizeof name, "%.*s", (int)length, text);
        else
            snprintf(name, sizeof name, "arg%u", place);
        *end = '\0';
        vrs_rocm_add_argument(out, builder, NULL, name, value);
        text = next;
    }
    if (line->kernel)
        vrs_rocm_add_text(out, builder, "kernel", line->kernel);
}

const char *vrs_roctracer_member(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at++)
        if (at > text && strchr("{ ,", at[-1]) && at[length] == '=')
            return at + length + 1;
    return NULL;
}
