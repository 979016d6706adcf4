#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"

#include <ctype.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>

void vrs_parse_arguments(const struct argp *parser, int argc, char **argv, unsigned flags,
                         void *input)
{
    errno = argp_parse(parser, argc, argv, flags, NULL, input);
    if (errno)
        exit(vrs_finish(vrs_io_error("read", "the arguments")));
}

error_t vrs_parse_operands(int key, struct argp_state *state, const char *missing,
                           struct vrs_operands *out)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "%s", missing);
    if (key != ARGP_KEY_ARGS)
        return ARGP_ERR_UNKNOWN;
    *out = (struct vrs_operands){(const char *const *)state->argv + state->next,
                                 (size_t)(state->argc - state->next)};
    return 0;
}

size_t vrs_parse_number(struct argp_state *state, const char *option, const char *text,
                        size_t least, size_t most)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || number < least || number > most)
        argp_error(state, "%s takes a whole number from %zu to %zu", option, least, most);
    return number;
}

uint64_t vrs_parse_size_option(struct argp_state *state, const char *option, const char *text)
{
    uint64_t bytes = 0;
    if (!vrs_parse_size(text, &bytes) || !bytes)
        argp_error(state, "%s takes a size above 0 and below 16 EiB, such as 4096, 512M or 1.5GiB",
                   option);
    return bytes;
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
