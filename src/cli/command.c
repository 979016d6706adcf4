#include "cli/command.h"

#include <assert.h>
#include <ctype.h>

struct vrs_title vrs_command_title(const struct vrs_command *command)
{
    struct vrs_title title;
    snprintf(title.text, sizeof title.text, "%s%s%s", command->program ?: "vramscope",
             command->name ? " " : "", command->name ?: "");
    return title;
}

static void add_options(struct vrs_options *options, const struct argp_option *table)
{
    for (; table && (table->name || table->doc); table++) {
        assert(options->count + 2 < VRS_COUNT(options->items)); /* for --usage and the end */
        options->items[options->count++] = *table;
    }
}

struct vrs_options vrs_command_options(const struct vrs_command *command)
{
    static const struct argp_option help[] = {{"help", 'h', NULL, 0, "Print the help"}, {0}};
    struct vrs_options options = {0};
    add_options(&options, help);
    for (size_t i = 0; i < VRS_COUNT(command->options); i++)
        add_options(&options, command->options[i]);
    return options;
}

struct vrs_title vrs_option_title(const struct argp_option *option)
{
    struct vrs_title title;
    const char letter[] = {'-', vrs_option_letter(option), ',', ' ', '\0'};
    snprintf(title.text, sizeof title.text, "%s--%s%s%s", letter[1] ? letter : "", option->name,
             option->arg ? " " : "", option->arg ?: "");
    return title;
}

static bool begins_with_word(const char *text, const char *word)
{
    return vrs_starts_with(text, word) && !isupper((unsigned char)text[strlen(word)]);
}

const struct vrs_term *vrs_find_term(const struct vrs_command *command, const char *text)
{
    const struct vrs_term *lists[] = {command->terms, vrs_shared_terms};
    for (size_t i = 0; text && i < VRS_COUNT(lists); i++)
        for (const struct vrs_term *term = lists[i]; term && term->word; term++)
            if (begins_with_word(text, term->word))
                return term;
    return NULL;
}

bool vrs_explains_term(const struct vrs_command *command, const struct vrs_term *term)
{
    if (!term->meaning && !term->choice)
        return false;
    struct vrs_options options = vrs_command_options(command);
    bool is_used = vrs_find_term(command, command->operands.term) == term;
    for (size_t i = 0; i < options.count; i++)
        is_used |= vrs_find_term(command, options.items[i].arg) == term;
    return is_used;
}

struct vrs_paragraph vrs_command_synopsis(const struct vrs_command *command)
{
    struct vrs_paragraph synopsis;
    snprintf(synopsis.text, sizeof synopsis.text, "%s%s%s%s", vrs_command_title(command).text,
             command->options[0] ? " [OPTION...]" : "", command->usage ? " " : "",
             command->usage ?: "");
    return synopsis;
}

struct vrs_paragraph vrs_list_choices(const struct vrs_term *term)
{
    struct vrs_paragraph list = {""};
    for (size_t i = 0; term->choice && term->choice(i); i++) {
        const char *joint = term->choice(i + 1) ? ", " : " or ";
        size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%s", i ? joint : "",
                 term->choice(i));
    }
    return list;
}

struct vrs_paragraph vrs_explain_term(const struct vrs_term *term)
{
    struct vrs_paragraph paragraph;
    snprintf(paragraph.text, sizeof paragraph.text, "%s is %s%s%s.", term->word,
             vrs_list_choices(term).text, term->choice && term->meaning ? ". " : "",
             term->meaning ?: "");
    return paragraph;
}

struct vrs_paragraph vrs_explain_statuses(const struct vrs_command *command)
{
    struct vrs_paragraph paragraph = {"The exit status is 0, or 2 for an error."};
    if (command->statuses)
        snprintf(paragraph.text, sizeof paragraph.text, "%s", command->statuses);
    else if (command->finding)
        snprintf(paragraph.text, sizeof paragraph.text,
                 "The exit status is 1 if %s; 2 for an error; and otherwise 0.", command->finding);
    return paragraph;
}
