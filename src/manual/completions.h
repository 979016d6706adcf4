/* Each writes the part of a shell's completion that comes from the commands' tables. It follows
 * the functions in completion.bash, completion.zsh or completion.fish. */
#pragma once

#include <stdio.h>

void vrs_write_bash(FILE *out);
void vrs_write_zsh(FILE *out);
void vrs_write_fish(FILE *out);
