/* The pages are written once, through this table, as roff or as Markdown. */
#pragma once

#include "cli/command.h"

/* Texts mark code with backquotes. A list is its items, after one call of `list`. */
struct vrs_markup {
    void (*heading)(const char *title, FILE *out);
    void (*paragraph)(const char *text, FILE *out);
    void (*list)(const char *name_title, const char *text_title, FILE *out);
    void (*item)(const char *name, const char *text, FILE *out);
    void (*link)(const struct vrs_command *command, FILE *out); /* an item for another command */
    void (*synopsis)(const char *line, FILE *out);
    void (*examples)(const struct vrs_example *examples, FILE *out);
};

extern const struct vrs_markup vrs_roff, vrs_markdown;

/* The head of a man page, up to its synopsis. */
void vrs_roff_begin(const char *name, const char *summary, FILE *out);

/* "vramscope-report": of its man page, and of its heading's anchor. */
static inline struct vrs_title vrs_page_name(const struct vrs_command *command)
{
    struct vrs_title title = vrs_command_title(command);
    char *space = strchr(title.text, ' ');
    if (space)
        *space = '-';
    return title;
}
