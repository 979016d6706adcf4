#include "manual/markup.h"

#include <ctype.h>
#include <vramscope/status.h>

/* roff would set these as typographers do, and then they could not be copied into a shell. */
static const char *escape(char character)
{
    switch (character) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '"':
        return "\\(dq";
    case '~':
        return "\\(ti";
    default:
        return NULL;
    }
}

static void print_line(const char *text, FILE *out)
{
    if (*text == '.')
        fputs("\\&", out);
    for (bool is_code = false; *text; text++) {
        is_code ^= *text == '`';
        if (*text == '`')
            fputs(is_code ? "\\fB" : "\\fR", out);
        else
            fputs(escape(*text) ?: (const char[]){*text, '\0'}, out);
    }
    fputc('\n', out);
}

static void print_capitals(const char *text, FILE *out)
{
    for (; *text; text++)
        fputs(escape(*text) ?: (const char[]){(char)toupper((unsigned char)*text), '\0'}, out);
}

static void heading(const char *title, FILE *out)
{
    fputs(".SH ", out);
    print_capitals(title, out);
    fputc('\n', out);
}

static void paragraph(const char *text, FILE *out)
{
    fputs(".PP\n", out);
    print_line(text, out);
}

static void list(const char *name_title, const char *text_title, FILE *out)
{
    (void)name_title, (void)text_title, (void)out;
}

static void item(const char *name, const char *text, FILE *out)
{
    fputs(".TP\n.B ", out);
    print_line(name, out);
    print_line(text, out);
}

static void link_item(const struct vrs_command *command, FILE *out)
{
    struct vrs_paragraph name;
    snprintf(name.text, sizeof name.text, "%s(1)", vrs_page_name(command).text);
    item(name.text, command->summary, out);
}

static void synopsis(const char *line, FILE *out)
{
    fputs(".B ", out);
    print_line(line, out);
}

static void examples(const struct vrs_example *example, FILE *out)
{
    for (; example->line; example++) {
        fputs(".TP\n", out);
        print_line(example->purpose, out);
        fputs(".nf\n.B ", out);
        print_line(example->line, out);
        fputs(".fi\n", out);
    }
}

const struct vrs_markup vrs_roff = {heading, paragraph, list, item, link_item, synopsis, examples};

/* There is no date, so that two builds are the same. */
void vrs_roff_begin(const char *name, const char *summary, FILE *out)
{
    fputs(".TH ", out);
    print_capitals(name, out);
    fprintf(out, " 1 \"\" \"vramscope %s\" \"User Commands\"\n.nh\n.ad l\n", vrs_version());
    heading("Name", out);
    struct vrs_paragraph line;
    snprintf(line.text, sizeof line.text, "%s - %s", name, summary);
    print_line(line.text, out);
}
