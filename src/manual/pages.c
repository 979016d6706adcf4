#include "manual/pages.h"

#include "cli/commands.h"
#include "manual/environment.h"
#include "mpi/command.h"

static const struct vrs_example first_steps[] = {
    {"See what can be recorded here", "vramscope doctor"},
    {"Record a program", "vramscope run -o trace -- python train.py"},
    {"See where its memory went", "vramscope report trace"},
    {"Fail a build that leaks", "vramscope check --no-leaks trace"},
    {0},
};

/* Those that the command uses, or without a command all that there is something to say of. */
static void write_terms(const struct vrs_markup *markup, const struct vrs_command *command,
                        const struct vrs_term *term, FILE *out)
{
    for (; term && term->word; term++)
        if (command ? vrs_explains_term(command, term) : term->meaning || term->choice)
            markup->paragraph(vrs_explain_term(term).text, out);
}

static void write_options(const struct vrs_markup *markup, const struct vrs_command *command,
                          bool lists_help, FILE *out)
{
    struct vrs_options options = vrs_command_options(command);
    bool is_in_list = false;
    vrs_array_each(option, &options) {
        if (option->key == 'h' && !lists_help)
            continue;
        if (!option->name)
            markup->paragraph(option->doc, out);
        else if (!is_in_list)
            markup->list("option", "meaning", out);
        is_in_list = option->name;
        if (option->name)
            markup->item(vrs_option_title(option).text, option->doc, out);
    }
}

static void write_overview(const struct vrs_markup *markup, FILE *out)
{
    markup->heading("Commands", out);
    markup->list("command", "what it is for", out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        markup->link(*command, out);
    markup->link(&vrs_command_mpi, out);

    markup->heading("Options and arguments", out);
    markup->paragraph(
        "`vramscope --help` lists the commands, and `vramscope --version` prints the "
        "version. Each command takes `-h` or `--help`, and `--usage` for its options alone.",
        out);
    markup->paragraph(
        "A value follows its option after a space or `=`. Options may stand among the "
        "other arguments, but they end at `--`, and at the command that `run` starts. "
        "If one is given twice the last counts, unless it may be repeated. Spell them "
        "out in scripts: a later option may make an abbreviation ambiguous.",
        out);
    write_terms(markup, NULL, vrs_shared_terms, out);

    markup->heading("Exit status", out);
    markup->paragraph("Data goes to standard output, and all else to standard error. `run` ends as "
                      "its command did. The other commands end with one of these:",
                      out);
    markup->list("status", "meaning", out);
    markup->item("0", "Success", out);
    markup->item("1", "A finding, such as a broken budget or a model that does not fit", out);
    markup->item("2", "An error, such as a wrong option or an input that cannot be read", out);
}

void vrs_write_main_page(FILE *out)
{
    const struct vrs_markup *markup = &vrs_roff;
    vrs_roff_begin("vramscope", "tell where GPU memory went", out);
    markup->heading("Synopsis", out);
    markup->synopsis(VRS_SYNOPSIS, out);
    markup->heading("Description", out);
    markup->paragraph("vramscope answers three questions about the memory of CUDA, HIP and OpenCL "
                      "devices. Before a run: will it fit? During one: who holds what? Afterwards: "
                      "why did it peak, leak or run out, and what would fix it?",
                      out);
    write_overview(markup, out);
    vrs_write_environment(markup, out);
    markup->heading("Examples", out);
    markup->examples(first_steps, out);
}

void vrs_write_command_page(const struct vrs_command *command, FILE *out)
{
    const struct vrs_markup *markup = &vrs_roff;
    vrs_roff_begin(vrs_page_name(command).text, command->summary, out);
    markup->heading("Synopsis", out);
    markup->synopsis(vrs_command_synopsis(command).text, out);
    markup->heading("Description", out);
    markup->paragraph(command->description, out);
    write_terms(markup, command, command->terms, out);
    write_terms(markup, command, vrs_shared_terms, out);
    markup->heading("Options", out);
    write_options(markup, command, true, out);
    markup->heading("Exit status", out);
    markup->paragraph(vrs_explain_statuses(command).text, out);
    markup->heading("Examples", out);
    markup->examples(command->examples, out);
    markup->heading("See also", out);
    markup->paragraph("`vramscope`(1), which lists the environment variables.", out);
}

static void write_section(const struct vrs_command *command, FILE *out)
{
    const struct vrs_markup *markup = &vrs_markdown;
    markup->heading(vrs_command_title(command).text, out);
    markup->synopsis(vrs_command_synopsis(command).text, out);
    markup->paragraph(command->description, out);
    write_options(markup, command, false, out);
    write_terms(markup, command, command->terms, out);
    if (command->finding || command->statuses)
        markup->paragraph(vrs_explain_statuses(command).text, out);
    markup->examples(command->examples, out);
}

void vrs_write_reference(FILE *out)
{
    const struct vrs_markup *markup = &vrs_markdown;
    fputs("# Command reference\n", out);
    markup->paragraph("Every command, option and [environment variable](#environment). The build "
                      "generates this page, the man pages and the shells' completions from the "
                      "tables in `src/cli` and `src/manual`, so edit those.",
                      out);
    markup->synopsis(VRS_SYNOPSIS, out);
    write_overview(markup, out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        write_section(*command, out);
    write_section(&vrs_command_mpi, out);
    vrs_write_environment(markup, out);
}
