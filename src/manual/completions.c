#include "manual/completions.h"

#include "cli/commands.h"

/* The first clause of a text, which is all that fits in a menu, inside single quotes. */
static void print_brief(const char *text, const char *quote, FILE *out)
{
    for (; *text; text++) {
        if (vrs_starts_with(text, ". ") || vrs_starts_with(text, " (") || *text == ';')
            break;
        if (*text == '\'')
            fputs(quote, out);
        else if (!strchr("`[]\\", *text))
            fputc(*text, out);
    }
}

static void print_choices(const struct vrs_term *term, FILE *out)
{
    for (size_t i = 0; term->choice && term->choice(i); i++)
        fprintf(out, " %s", term->choice(i));
}

/* The words that the functions in completion.bash and completion.fish take. */
static void print_kind(const struct vrs_term *term, FILE *out)
{
    static const char *const names[] = {
        [VRS_TERM_TEXT] = "text",       [VRS_TERM_FILE] = "file",
        [VRS_TERM_STREAM] = "file",     [VRS_TERM_FOLDER] = "folder",
        [VRS_TERM_COMMAND] = "command", [VRS_TERM_CHOICE] = "choice",
        [VRS_TERM_CHOICES] = "choices",
    };
    fputs(names[term->kind], out);
    print_choices(term, out);
}

static void print_names(FILE *out)
{
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        fprintf(out, " %s", (*command)->name);
}

static void write_bash_command(const struct vrs_command *command, FILE *out)
{
    struct vrs_options options = vrs_command_options(command);
    fprintf(out, "    '%s -') takes='choice", command->name);
    vrs_array_each(option, &options)
        if (option->name)
            fprintf(out, " --%s", option->name);
    fputs("' ;;\n", out);
    vrs_array_each(option, &options) {
        if (!option->arg)
            continue;
        fprintf(out, "    '%s --%s'", command->name, option->name);
        if (vrs_option_letter(option))
            fprintf(out, " | '%s -%c'", command->name, option->key);
        fputs(") takes='", out);
        print_kind(vrs_find_term(command, option->arg), out);
        fputs("' ;;\n", out);
    }
    if (command->operands.term) {
        fprintf(out, "    '%s ') takes='", command->name);
        print_kind(vrs_find_term(command, command->operands.term), out);
        fputs("' ;;\n", out);
    }
}

void vrs_write_bash(FILE *out)
{
    fputs("\n_vramscope_table() {\n    case \"$1 $2\" in\n    ' ' | 'help ') takes='choice", out);
    print_names(out);
    fputs("' ;;\n    ' -') takes='choice --help --version' ;;\n", out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        write_bash_command(*command, out);
    fputs("    *) takes= ;;\n    esac\n}\n", out);
}

static void print_zsh_action(const struct vrs_term *term, FILE *out)
{
    static const char *const actions[][2] = {
        [VRS_TERM_TEXT] = {" ", ""},
        [VRS_TERM_FILE] = {"_files", ""},
        [VRS_TERM_STREAM] = {"_files", ""},
        [VRS_TERM_FOLDER] = {"_files -/", ""},
        [VRS_TERM_COMMAND] = {" _command_names -e", ""},
        [VRS_TERM_CHOICE] = {"(", " )"},
        [VRS_TERM_CHOICES] = {"_sequence compadd -", ""},
    };
    fprintf(out, ":%s:%s", term->word, actions[term->kind][0]);
    print_choices(term, out);
    fputs(actions[term->kind][1], out);
}

static void write_zsh_option(const struct vrs_command *command, const struct argp_option *option,
                             FILE *out)
{
    const char *joint = option->arg ? "=" : "";
    if (vrs_option_letter(option))
        fprintf(out, "        '*'{-%c%s,--%s%s}'[", option->key, option->arg ? "+" : "",
                option->name, joint);
    else
        fprintf(out, "        '*--%s%s[", option->name, joint);
    print_brief(option->doc, "'\\''", out);
    fputc(']', out);
    if (option->arg)
        print_zsh_action(vrs_find_term(command, option->arg), out);
    fputs("'\n", out);
}

static void write_zsh_command(const struct vrs_command *command, FILE *out)
{
    fprintf(out, "    %s) specs=(\n", command->name);
    struct vrs_options options = vrs_command_options(command);
    vrs_array_each(option, &options)
        if (option->name)
            write_zsh_option(command, option, out);
    const struct vrs_term *operand = vrs_find_term(command, command->operands.term);
    if (operand) {
        bool is_command = operand->kind == VRS_TERM_COMMAND;
        fputs(is_command ? "        '*::ARGUMENT: _normal' '(-)1" : "        '*", out);
        print_zsh_action(operand, out);
        fputs("'\n", out);
    }
    fputs("    ) ;;\n", out);
}

void vrs_write_zsh(FILE *out)
{
    fputs("\n_vramscope_commands() {\n    local -a commands=(\n", out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++) {
        fprintf(out, "        '%s:", (*command)->name);
        print_brief((*command)->summary, "'\\''", out);
        fputs("'\n", out);
    }
    fputs("    )\n    _describe command commands\n}\n\n_vramscope_table() {\n    case $1 in\n",
          out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        write_zsh_command(*command, out);
    fputs("    esac\n}\n\n_vramscope \"$@\"\n", out);
}

static void write_fish_command(const struct vrs_command *command, FILE *out)
{
    fprintf(out, "\n__vramscope_command %s '", command->name);
    print_brief(command->summary, "\\'", out);
    fputs("' ", out);
    if (command->operands.term)
        print_kind(vrs_find_term(command, command->operands.term), out);
    fputc('\n', out);
    struct vrs_options options = vrs_command_options(command);
    vrs_array_each(option, &options) {
        if (!option->name)
            continue;
        fprintf(out, "__vramscope_option %s %s '%s' '", command->name, option->name,
                (const char[]){vrs_option_letter(option), '\0'});
        print_brief(option->doc, "\\'", out);
        fputs("' ", out);
        if (option->arg)
            print_kind(vrs_find_term(command, option->arg), out);
        fputc('\n', out);
    }
}

void vrs_write_fish(FILE *out)
{
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        write_fish_command(*command, out);
}
