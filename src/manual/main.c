/* A tool of the build, which is not installed: vramscope-manual SOURCE SHARE REFERENCE.
 * SOURCE is this folder. The man pages and completions go into SHARE, whose folders must exist. */
#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "manual/completions.h"
#include "manual/markup.h"
#include "manual/pages.h"
#include "mpi/command.h"

#include <limits.h>

struct file {
    char path[PATH_MAX];
    FILE *stream;
};

static VRS_PRINTF(3) vrs_status
    open_file(struct file *file, const char *mode, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(file->path, sizeof file->path, format, args);
    va_end(args);
    file->stream = fopen(file->path, mode);
    return file->stream ? VRS_OK : vrs_io_error("open", file->path);
}

static vrs_status close_file(struct file *file, const char *verb)
{
    bool has_failed = ferror(file->stream);
    return fclose(file->stream) != 0 || has_failed ? vrs_io_error(verb, file->path) : VRS_OK;
}

/* A word that no term defines would go unexplained and uncompleted. */
static vrs_status check_terms(const struct vrs_command *command)
{
    const char *unknown = command->operands.term;
    if (vrs_find_term(command, unknown))
        unknown = NULL;
    struct vrs_options options = vrs_command_options(command);
    vrs_array_each(option, &options)
        if (option->arg && !vrs_find_term(command, option->arg))
            unknown = option->arg;
    if (!unknown)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_NOT_FOUND, "%s takes %s. Add that to its terms",
                    vrs_command_title(command).text, unknown);
}

static vrs_status write_command_page(const char *share, const struct vrs_command *command)
{
    struct file page;
    vrs_status status =
        check_terms(command)
            ?: open_file(&page, "we", "%s/man/man1/%s.1", share, vrs_page_name(command).text);
    if (status != VRS_OK)
        return status;
    vrs_write_command_page(command, page.stream);
    return close_file(&page, "write");
}

static vrs_status copy_functions(const char *source, const char *shell, FILE *out)
{
    struct file functions;
    vrs_status status = open_file(&functions, "re", "%s/completion.%s", source, shell);
    if (status != VRS_OK)
        return status;
    for (int byte; (byte = fgetc(functions.stream)) != EOF;)
        fputc(byte, out);
    return close_file(&functions, "read");
}

static vrs_status write_all(const char *source, const char *share, const char *reference)
{
    vrs_status status = write_command_page(share, &vrs_command_mpi);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        status = status ?: write_command_page(share, *command);

    const struct {
        const char *folder, *name;
        void (*write)(FILE *out);
        const char *shell;
    } outputs[] = {
        {share, "/man/man1/vramscope.1", vrs_write_main_page},
        {share, "/bash-completion/completions/vramscope", vrs_write_bash, "bash"},
        {share, "/zsh/site-functions/_vramscope", vrs_write_zsh, "zsh"},
        {share, "/fish/vendor_completions.d/vramscope.fish", vrs_write_fish, "fish"},
        {reference, "", vrs_write_reference},
    };
    for (size_t i = 0; status == VRS_OK && i < VRS_COUNT(outputs); i++) {
        struct file file;
        status = open_file(&file, "we", "%s%s", outputs[i].folder, outputs[i].name);
        if (status != VRS_OK)
            break;
        if (outputs[i].shell)
            status = copy_functions(source, outputs[i].shell, file.stream);
        outputs[i].write(file.stream);
        status = close_file(&file, "write") ?: status;
    }
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return vrs_finish(write_all(argv[1], argv[2], argv[3]));
    vrs_say("usage: vramscope-manual SOURCE SHARE REFERENCE");
    return VRS_EXIT_ERROR;
}
