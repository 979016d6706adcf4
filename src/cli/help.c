/* argp's own printer would sort the options, which the tables put in the order of their use. */
#include "cli/help.h"

enum {
    WIDTH = 79,
    OPTION_TEXT_COLUMN = 32,
};

static size_t word_length(const char *text)
{
    size_t length = 0;
    for (bool is_code = false; text[length] && (is_code || text[length] != ' '); length++)
        is_code ^= text[length] == '`';
    return length;
}

void vrs_print_wrapped(const char *text, size_t indent, size_t width, FILE *out)
{
    for (size_t column = indent; *text; text += strspn(text, " ")) {
        size_t length = word_length(text);
        if (column > indent && column + 1 + length > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        column += (size_t)fprintf(out, "%s%.*s", column > indent ? " " : "", (int)length, text);
        text += length;
    }
    fputc('\n', out);
}

static void print_paragraph(const char *text, FILE *out)
{
    fputc('\n', out);
    vrs_print_wrapped(text, 0, WIDTH, out);
}

static void print_option(const struct argp_option *option, FILE *out)
{
    int indent = vrs_option_letter(option) ? 2 : 6;
    fprintf(out, "%*s%-*s", indent, "", OPTION_TEXT_COLUMN - indent, vrs_option_title(option).text);
    vrs_print_wrapped(option->doc, OPTION_TEXT_COLUMN, WIDTH, out);
}

static void print_terms(const struct vrs_command *command, const struct vrs_term *terms, FILE *out)
{
    for (; terms && terms->word; terms++)
        if (vrs_explains_term(command, terms))
            print_paragraph(vrs_explain_term(terms).text, out);
}

void vrs_print_help(const struct vrs_command *command, FILE *out)
{
    fprintf(out, "Usage: %s\n", vrs_command_synopsis(command).text);
    vrs_print_wrapped(command->description, 0, WIDTH, out);
    fputc('\n', out);
    struct vrs_options options = vrs_command_options(command);
    vrs_array_each(option, &options) {
        if (option->name)
            print_option(option, out);
        else
            print_paragraph(option->doc, out);
    }
    print_terms(command, command->terms, out);
    print_terms(command, vrs_shared_terms, out);
    print_paragraph(vrs_explain_statuses(command).text, out);
    fputs("\nExamples:\n", out);
    for (const struct vrs_example *example = command->examples; example->line; example++)
        fprintf(out, "  # %s\n  %s\n", example->purpose, example->line);
}
