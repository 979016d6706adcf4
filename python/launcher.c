/*
 * What a wheel puts on PATH. It starts the command of its own name, which lies in the package with
 * its libraries. No RUNPATH could lead there, because the way depends on the Python that installs
 * the wheel, and a Python script would slow every start and change the signals that are ignored.
 */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <vramscope/status.h>

/* The last two are those of pip's --home scheme and of its --target. */
static const char *const package_folders[] = {"lib*/py*/*-packages", "lib*/python", "."};

/* Folders may have names that look like patterns. `out` has room for twice the text. */
static void quote(const char *text, char *out)
{
    for (; *text; *out++ = *text++)
        if (strchr("\\*?[", *text))
            *out++ = '\\';
    *out = '\0';
}

/* Pythons may share a prefix, and each may have another version of the package. */
static bool find_command(const char *own_folder, const char *folder, const char *name,
                         char out[PATH_MAX])
{
    char pattern[3 * PATH_MAX];
    quote(own_folder, pattern);
    sprintf(strchr(pattern, '\0'), "/../%s/vramscope-" VRS_VERSION ".dist-info", folder);
    glob_t records = {0};
    bool is_found = false;
    if (glob(pattern, 0, NULL, &records) == 0)
        for (char **record = records.gl_pathv; *record && !is_found; record++) {
            *strrchr(*record, '/') = '\0';
            is_found = snprintf(out, PATH_MAX, "%s/vramscope/bin/%s", *record, name) < PATH_MAX &&
                       access(out, F_OK) == 0;
        }
    globfree(&records);
    return is_found;
}

int main(int argc, char **argv)
{
    (void)argc;
    char own_folder[PATH_MAX] = "", command[PATH_MAX];
    if (readlink("/proc/self/exe", own_folder, sizeof own_folder - 1) < 0) {
        fprintf(stderr, "vramscope: cannot read /proc/self/exe: %s. Is /proc mounted?\n",
                strerror(errno));
        return 2;
    }
    char *name = strrchr(own_folder, '/');
    *name++ = '\0';
    for (size_t i = 0; i < sizeof package_folders / sizeof *package_folders; i++)
        if (find_command(own_folder, package_folders[i], name, command)) {
            execv(command, argv);
            fprintf(stderr, "vramscope: cannot run %s: %s\n", command, strerror(errno));
            return 2;
        }
    fprintf(stderr,
            "vramscope: %s/%s only starts the command in the Python package, which is not near it. "
            "Link to this file instead of copying it, or install the package again\n",
            own_folder, name);
    return 2;
}
