#include "cli/arguments.h"

#include "base/error.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/values.h"
#include "job/gather.h"
#include "trace/sysroot.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/stat.h>

enum {
    DEFAULT_TOP = 5,
    DEFAULT_DEPTH = 4,
};

static void set_sysroot(struct argp_state *state, const char *text)
{
    struct stat folder;
    if (stat(text, &folder) != 0 || !S_ISDIR(folder.st_mode))
        argp_error(state, "--sysroot takes a folder that holds the container's files. Unpack or "
                          "mount an image first");
    if (setenv(VRS_ENV_SYSROOT, text, true) != 0)
        argp_failure(state, VRS_EXIT_ERROR, errno, "--sysroot");
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct vrs_command_line *arguments = state->input;
    switch (key) {
    case 'h':
        vrs_print_help(arguments->command, stdout);
        exit(vrs_finish(VRS_OK));
    case VRS_KEY_USAGE: /* which argp's own errors name */
        argp_state_help(state, stdout, ARGP_HELP_USAGE);
        exit(vrs_finish(VRS_OK));
    case 'o':
        arguments->output = text;
        return 0;
    case VRS_KEY_JSON:
        arguments->wants_json = true;
        return 0;
    case VRS_KEY_TOP:
        arguments->text.top = vrs_number_value(state, text, 0, INT32_MAX) ?: SIZE_MAX;
        return 0;
    case VRS_KEY_DEPTH:
        arguments->text.depth = vrs_number_value(state, text, 0, INT32_MAX) ?: SIZE_MAX;
        return 0;
    case VRS_KEY_ALL_FRAMES:
        arguments->all_frames = true;
        return 0;
    case VRS_KEY_RANK:
        arguments->selection.rank = (int64_t)vrs_number_value(state, text, 0, INT32_MAX);
        return 0;
    case VRS_KEY_PID:
        arguments->selection.pid = (int64_t)vrs_number_value(state, text, 0, INT64_MAX);
        return 0;
    case VRS_KEY_DEVICE:
        arguments->device = (int64_t)vrs_number_value(state, text, 0, INT64_MAX);
        return 0;
    case 'j':
        arguments->jobs = vrs_number_value(state, text, 1, INT16_MAX);
        return 0;
    case VRS_KEY_SYSROOT:
        set_sysroot(state, text);
        return 0;
    default:
        return arguments->command->parse(key, text, state);
    }
}

/* An empty word is most often a shell's variable that was not set. */
static char *check_word(struct argp_state *state, const char *term_word, char *text)
{
    static char standard_input[] = "/dev/stdin";
    const struct vrs_command_line *arguments = state->input;
    const struct vrs_term *term = vrs_find_term(arguments->command, term_word);
    if (!term || term->kind == VRS_TERM_COMMAND)
        return text;
    const char *needed = term->kind == VRS_TERM_FOLDER ? "the name of a folder" : "a value";
    if (term->kind == VRS_TERM_FILE || term->kind == VRS_TERM_STREAM)
        needed = "the name of a file";
    if (!*text)
        argp_error(state, "%s%s needs %s, and it is empty", arguments->option ? "--" : "",
                   arguments->option ? arguments->option->name : term->word, needed);
    return term->kind == VRS_TERM_STREAM && strcmp(text, "-") == 0 ? standard_input : text;
}

static void take_operands(struct argp_state *state)
{
    struct vrs_command_line *arguments = state->input;
    arguments->operands = (const char *const *)state->argv + state->next;
    arguments->operand_count = (size_t)(state->argc - state->next);
    for (int i = state->next; i < state->argc; i++)
        state->argv[i] = check_word(state, arguments->command->operands.term, state->argv[i]);
}

static void count_operands(struct argp_state *state)
{
    const struct vrs_command_line *arguments = state->input;
    __auto_type wanted = &arguments->command->operands;
    size_t least = wanted->term ? wanted->count ?: 1 : 0;
    size_t most = wanted->term ? wanted->count ?: SIZE_MAX : 0;
    if (arguments->operand_count < least)
        argp_error(state, "%s", wanted->missing);
    if (arguments->operand_count > most)
        argp_error(state, "%s", wanted->surplus ?: wanted->missing);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_command_line *arguments = state->input;
    const struct vrs_command *command = arguments->command;
    arguments->option = NULL;
    switch (key) {
    case ARGP_KEY_ARGS:
        take_operands(state);
        return 0;
    case ARGP_KEY_SUCCESS:
        count_operands(state);
        return command->parse ? command->parse(key, text, state) : 0;
    case ARGP_KEY_ARG:
        return ARGP_ERR_UNKNOWN; /* so that they all come at once */
    default:
        for (const struct argp_option *row = state->root_argp->options; row->name || row->doc;
             row++)
            if (row->name && row->key == key) {
                arguments->option = row;
                return parse_option(key, check_word(state, row->arg, text), state);
            }
        return ARGP_ERR_UNKNOWN;
    }
}

void vrs_parse_arguments(const struct vrs_command *command, int argc, char **argv,
                         struct vrs_command_line *arguments)
{
    *arguments = (struct vrs_command_line){
        .text = {arguments->text.top ?: DEFAULT_TOP, DEFAULT_DEPTH},
        .selection = VRS_ALL_PROCESSES,
        .device = -1,
        .jobs = vrs_usable_cores(),
        .command = command,
    };
    static struct vrs_title title; /* argp names the program by its first argument */
    title = vrs_command_title(command);
    argv[0] = title.text;

    const struct vrs_term *operand = vrs_find_term(command, command->operands.term);
    unsigned order = operand && operand->kind == VRS_TERM_COMMAND ? ARGP_IN_ORDER : 0;
    struct vrs_options options = vrs_command_options(command);
    options.items[options.count] = (struct argp_option){"usage", VRS_KEY_USAGE};
    argp_err_exit_status = VRS_EXIT_ERROR;
    errno = argp_parse(&(struct argp){options.items, parse, command->usage}, argc, argv,
                       ARGP_NO_HELP | order, NULL, arguments);
    if (errno)
        exit(vrs_finish(vrs_io_error("read", "the arguments")));
}

bool vrs_locale_is_utf8(void)
{
    return setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

int vrs_finish(vrs_status status)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == VRS_OK)
        status = vrs_io_error("write", "the output");
    if (status == VRS_OK)
        return VRS_EXIT_OK;
    vrs_say("%s", vrs_last_error());
    return VRS_EXIT_ERROR;
}

int vrs_finish_with(vrs_status status, bool is_finding)
{
    return vrs_finish(status) ?: is_finding ? VRS_EXIT_FINDING : VRS_EXIT_OK;
}
