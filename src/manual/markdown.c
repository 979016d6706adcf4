#include "cli/help.h"
#include "manual/markup.h"

enum {
    WIDTH = 120
};

static void heading(const char *title, FILE *out)
{
    fprintf(out, "\n## %s\n", title);
}

static void paragraph(const char *text, FILE *out)
{
    fputc('\n', out);
    vrs_print_wrapped(text, 0, WIDTH, out);
}

static void list(const char *name_title, const char *text_title, FILE *out)
{
    fprintf(out, "\n| %s | %s |\n|---|---|\n", name_title, text_title);
}

static void print_cell(const char *text, FILE *out)
{
    for (; *text; text++)
        fputs(*text == '|' ? "\\|" : (const char[]){*text, '\0'}, out);
}

static void item(const char *name, const char *text, FILE *out)
{
    fputs("| `", out);
    print_cell(name, out);
    fputs("` | ", out);
    print_cell(text, out);
    fputs(" |\n", out);
}

static void link_item(const struct vrs_command *command, FILE *out)
{
    fprintf(out, "| [`%s`](#%s) | %s |\n", command->name ?: command->program,
            vrs_page_name(command).text, command->summary);
}

static void synopsis(const char *line, FILE *out)
{
    fprintf(out, "\n```text\n%s\n```\n", line);
}

static void examples(const struct vrs_example *example, FILE *out)
{
    fputs("\n```sh\n", out);
    for (; example->line; example++)
        fprintf(out, "# %s\n%s\n", example->purpose, example->line);
    fputs("```\n", out);
}

const struct vrs_markup vrs_markdown = {heading,   paragraph, list,    item,
                                        link_item, synopsis,  examples};
