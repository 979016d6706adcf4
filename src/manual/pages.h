/* What the man pages and docs/commands.md say. */
#pragma once

#include "cli/command.h"

void vrs_write_main_page(FILE *out);
void vrs_write_command_page(const struct vrs_command *command, FILE *out);
void vrs_write_reference(FILE *out);
