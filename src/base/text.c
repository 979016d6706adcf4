#include "base/text.h"

#include "base/scope.h"

size_t vrs_utf8_length(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text[0];
    if (first < 0x80)
        return 1;
    size_t length = first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf8 ? 4 : 0;
    uint32_t code = first & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

/* U+2028 to U+202E and U+2066 to U+2069 break a line, or turn the rest of it around. */
static bool is_layout_control(const uint8_t *character)
{
    return character[0] == 0xe2 &&
           ((character[1] == 0x80 && character[2] >= 0xa8 && character[2] <= 0xae) ||
            (character[1] == 0x81 && character[2] >= 0xa6 && character[2] <= 0xa9));
}

static bool is_control(const uint8_t *character)
{
    return character[0] < 0x20 || character[0] == 0x7f || is_layout_control(character) ||
           (character[0] == 0xc2 && character[1] < 0xa0);
}

size_t vrs_printable_length(const char *text)
{
    return is_control((const uint8_t *)text) ? 0 : vrs_utf8_length(text);
}

void vrs_vprint(FILE *out, const char *format, va_list args)
{
    VRS_AUTO_FREE char *text = NULL;
    int size = vasprintf(&text, format, args);
    if (size < 0) {
        text = NULL;
        fputs("(out of memory)\n", out);
        return;
    }
    bool ends_line = vrs_ends_with(format, "\n");
    const char *plain = text, *end = text + size - ends_line;
    for (const char *at = text; at < end;) {
        size_t length = vrs_printable_length(at);
        if (length) {
            at += length;
            continue;
        }
        fprintf(out, "%.*s\\x%02x", (int)(at - plain), plain, (uint8_t)*at);
        plain = ++at;
    }
    fputs(plain, out);
}

void vrs_print(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vrs_vprint(out, format, args);
    va_end(args);
}

void vrs_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("vramscope: ", stderr);
    vrs_vprint(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

char *vrs_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%";
    if (*text && !text[strspn(text, plain)])
        return strdup(text);
    bool is_printable = true;
    for (const char *at = text; *at; at += vrs_printable_length(at) ?: 1)
        is_printable &= vrs_printable_length(at) != 0;
    char *word = malloc(4 * strlen(text) + 4), *at = word;
    if (!word)
        return NULL;
    at = stpcpy(at, is_printable ? "'" : "$'");
    for (size_t length; *text; text += length ?: 1) {
        length = vrs_printable_length(text);
        if (is_printable && *text == '\'')
            at = stpcpy(at, "'\\''");
        else if (!is_printable && (!length || strchr("'\\", *text)))
            at += snprintf(at, 5, "\\%03o", (uint8_t)*text);
        else
            at = mempcpy(at, text, length);
    }
    stpcpy(at, "'");
    return word;
}

bool vrs_is_among(const char *word, size_t length, const char *words)
{
    for (const char *at = words; *at; at += *at == ' ') {
        size_t other_length = strcspn(at, " ");
        if (other_length == length && memcmp(at, word, length) == 0)
            return true;
        at += other_length;
    }
    return false;
}
