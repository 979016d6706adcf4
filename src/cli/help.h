/* A command's --help. */
#pragma once

#include "cli/command.h"

void vrs_print_help(const struct vrs_command *command, FILE *out);

/* Ends a line that has reached column `indent`, and breaks the text before column `width`. Code
 * between backquotes is never broken. */
void vrs_print_wrapped(const char *text, size_t indent, size_t width, FILE *out);
