#include "launch/supervise.h"

#include "base/common.h"
#include "base/error.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_EXECUTE = 126, /* as in a shell */
    EXIT_NOT_FOUND = 127,
    EXIT_BY_SIGNAL = 128,
};

/* All but those that cannot be caught, those that stop a job, and this process's own faults. */
static sigset_t signals_to_wait_for(void)
{
    static const int ours[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS,
                               SIGFPE,  SIGILL,  SIGTRAP, SIGSYS};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < VRS_COUNT(ours); i++)
        sigdelset(&set, ours[i]);
    return set;
}

/* A terminal signals its whole foreground group, so the command has had those already. A hang-up is
 * the exception: it goes to the session's leader alone. */
static bool should_pass_on(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid());
    return info->si_pid != child;
}

static bool has_children(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Reaps every child that has ended, and says whether the command was among them. */
static bool reap(pid_t command, int *status_out)
{
    bool has_ended = false;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child == command) {
            has_ended = true;
            *status_out = status;
        }
    }
    return has_ended;
}

static int wait_passing_signals(pid_t child, const sigset_t *signals)
{
    int status = 0;
    while (!reap(child, &status)) {
        siginfo_t info;
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
            should_pass_on(&info, child))
            kill(child, info.si_signo);
    }
    return status;
}

vrs_status vrs_supervise(char *const *argv, struct vrs_outcome *out)
{
    /* Not a pipe: folding may have taken the last descriptors, and the command must start. */
    int *exec_error =
        mmap(NULL, sizeof *exec_error, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (exec_error == MAP_FAILED)
        return vrs_io_error("start", argv[0]);

    sigset_t signals = signals_to_wait_for(), old_mask;
    struct sigaction old_child_action;
    sigprocmask(SIG_BLOCK, &signals, &old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_child_action);

    /* The command's orphans become our children, which is how we know of them. A shell may have
     * left us some of its own, as for `2> >(tee log)`, and then there is no telling. */
    bool adopts = !has_children() && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;

    pid_t child = fork();
    if (child == 0) {
        sigaction(SIGCHLD, &old_child_action, NULL);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        execvp(argv[0], argv);
        *exec_error = errno;
        _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
    }
    vrs_status status = child < 0 ? vrs_io_error("start", argv[0]) : VRS_OK;
    if (child > 0) {
        out->pid = child;
        out->wait_status = wait_passing_signals(child, &signals);
        out->exec_error = *exec_error;
        out->has_survivors = adopts && has_children();
    }
    munmap(exec_error, sizeof *exec_error);

    /* The signal that ended the command may be waiting for us too, and there is work to do yet. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigaddset(&old_mask, SIGPIPE); /* nor may a closed stderr or a size limit end it */
    sigaddset(&old_mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    return status;
}

void vrs_end_as(const struct vrs_outcome *outcome)
{
    if (WIFEXITED(outcome->wait_status))
        exit(WEXITSTATUS(outcome->wait_status));
    int number = WTERMSIG(outcome->wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core file would overwrite the command's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    exit(EXIT_BY_SIGNAL + number);
}
