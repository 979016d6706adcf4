/* Names come from programs and files, and may hold anything. These keep them plain text. */
#pragma once

#include "base/common.h"

#include <stdarg.h>
#include <stdio.h>

/* The length of the UTF-8 character that `text` begins with; 0 if it is not a valid one. */
size_t vrs_utf8_length(const char *text);

/* The same, but 0 for a control character too. */
size_t vrs_printable_length(const char *text);

/* fprintf, with control characters and invalid UTF-8 shown as \xNN. Only a newline at the very end
 * of `format` is printed as one, so an argument cannot start a line of its own. */
VRS_PRINTF(2) void vrs_print(FILE *out, const char *format, ...);
void vrs_vprint(FILE *out, const char *format, va_list args) __attribute__((format(printf, 2, 0)));

/* One line on stderr, after "vramscope: ". */
VRS_PRINTF(1) void vrs_say(const char *format, ...);

/* A copy that a shell reads back as one word, quoted only if it must be. Free it. */
char *vrs_shell_word(const char *text);

/* Whether `length` bytes of `word` are one of `words`, which spaces separate. */
bool vrs_is_among(const char *word, size_t length, const char *words);
