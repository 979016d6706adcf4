/*
 * libvramscope-preload: the only part of the recorder that stands in for functions of libc. It is
 * a library of its own so that linking libvramscope interposes nothing.
 *
 * _exit and exec end a program without running its destructors, and the trace has to tell that
 * from being killed. Only the parent that waits learns of a kill. dlclose makes the unwinder's
 * caches stale.
 */
#include "base/common.h"
#include "recorder/hooks.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34) /* the glibc that it runs on may be newer */
VRS_API int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);
#endif

static struct {
    __typeof__(dlclose) *dlclose;
    __typeof__(execve) *execve;
    __typeof__(execvpe) *execvpe;
    __typeof__(fexecve) *fexecve;
    __typeof__(execveat) *execveat;
    __typeof__(daemon) *daemon;
    __typeof__(wait4) *wait4;
    __typeof__(waitpid) *waitpid;
    __typeof__(_exit) *exit;
} real;

/* Looked up ahead of time, because dlsym is not safe after vfork or in a signal handler. An earlier
 * library's constructor may need them sooner, so each wrapper asks too. */
static void find_real_functions(void)
{
    if (real.exit)
        return;
    real.dlclose = dlsym(RTLD_NEXT, "dlclose");
    real.execve = dlsym(RTLD_NEXT, "execve");
    real.execvpe = dlsym(RTLD_NEXT, "execvpe");
    real.fexecve = dlsym(RTLD_NEXT, "fexecve");
    real.execveat = dlsym(RTLD_NEXT, "execveat");
    real.daemon = dlsym(RTLD_NEXT, "daemon");
    real.wait4 = dlsym(RTLD_NEXT, "wait4");
    real.waitpid = dlsym(RTLD_NEXT, "waitpid");
    real.exit = dlsym(RTLD_NEXT, "_exit");
}

__attribute__((constructor)) static void on_load(void)
{
    find_real_functions();
    vrs_hook_dlclose_is_watched();
}

VRS_API int dlclose(void *handle)
{
    find_real_functions();
    vrs_hook_dlclose_begin();
    int result = real.dlclose(handle);
    vrs_hook_dlclose_end();
    return result;
}

VRS_API void _exit(int status)
{
    find_real_functions();
    vrs_hook_ending(VRS_ENDING_EXITED);
    real.exit(status);
    __builtin_unreachable();
}

VRS_API void _Exit(int status)
{
    _exit(status);
}

static pid_t after_wait(pid_t child, const int *status)
{
    if (child > 0 && status)
        vrs_hook_child_ended(child, *status);
    return child;
}

VRS_API pid_t waitpid(pid_t pid, int *status, int options)
{
    find_real_functions();
    return after_wait(real.waitpid(pid, status, options), status);
}

VRS_API pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    find_real_functions();
    return after_wait(real.wait4(pid, status, options, usage), status);
}

VRS_API pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait4(-1, status, options, usage);
}

static void before_exec(void)
{
    find_real_functions();
    vrs_hook_ending(VRS_ENDING_EXEC);
}

/* The call returned, so the program goes on, and could yet be killed. */
static int go_on(int result)
{
    vrs_hook_ending(VRS_ENDING_KILLED);
    return result;
}

VRS_API int execve(const char *path, char *const argv[], char *const envp[])
{
    before_exec();
    return go_on(real.execve(path, argv, envp));
}

VRS_API int execvpe(const char *file, char *const argv[], char *const envp[])
{
    before_exec();
    return go_on(real.execvpe(file, argv, envp));
}

VRS_API int fexecve(int fd, char *const argv[], char *const envp[])
{
    before_exec();
    return go_on(real.fexecve(fd, argv, envp));
}

VRS_API int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
    before_exec();
    return go_on(real.execveat ? real.execveat(fd, path, argv, envp, flags)
                               : (int)syscall(SYS_execveat, fd, path, argv, envp, flags));
}

/* The rest reach the kernel from inside libc, past those above, so each needs a wrapper. */

/* It exits in the parent, and returns in a child that has a trace of its own. */
VRS_API int daemon(int nochdir, int noclose)
{
    find_real_functions();
    vrs_hook_ending(VRS_ENDING_EXITED);
    return go_on(real.daemon(nochdir, noclose));
}

VRS_API int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

VRS_API int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    while (va_arg(counting, char *))
        count++;
    va_end(counting);

    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_EXEC(name, exec, has_environment)                   \
    VRS_API int name(const char *path, const char *arg, ...)            \
    {                                                                   \
        va_list rest;                                                   \
        va_start(rest, arg);                                            \
        int result = exec_list(exec, path, arg, rest, has_environment); \
        va_end(rest);                                                   \
        return result;                                                  \
    }

DEFINE_LIST_EXEC(execl, execve, false)
DEFINE_LIST_EXEC(execle, execve, true)
DEFINE_LIST_EXEC(execlp, execvpe, false)
