#include "live/relay.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/text.h"
#include "live/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    TICK_MS = 50,
    BUFFER_BYTES = 16 << 10,
    DRAIN_READS = 256, /* more than a pseudo-terminal holds, but a survivor may write for ever */
    EXIT_TO_SUSPEND = 3,
};

/* In the relay's process, whose standard descriptors are all the real terminal. */
struct pump {
    int master, line;
    int spool; /* the output that is held back */
    uint64_t spool_bytes;
    pid_t viewer; /* 0 once the view has closed */
    bool passes_keys;
    bool has_terminal; /* its modes are ours, and not `modes` */
    struct termios modes;
};

static bool is_in_foreground(int terminal)
{
    return tcgetpgrp(terminal) == getpgrp();
}

static void print_all(const char *data, size_t size)
{
    for (ssize_t done; size; data += done, size -= (size_t)done) {
        poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
        done = write(STDOUT_FILENO, data, size);
        if (done < 0 && errno != EAGAIN && errno != EINTR)
            return;
        done = done < 0 ? 0 : done;
    }
}

/* The pseudo-terminal does the echoing and editing. Ctrl-Z becomes a key, since the terminal must
 * be put right before the shell gets it. */
static void take_terminal(struct pump *pump)
{
    struct termios modes = pump->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)ICRNL;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    pump->has_terminal = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

static void release_terminal(struct pump *pump)
{
    struct termios now;
    /* If `run` was killed, a shell may have set modes of its own by now. */
    if (pump->has_terminal && tcgetattr(STDIN_FILENO, &now) == 0 &&
        (is_in_foreground(STDIN_FILENO) || now.c_cc[VSUSP] == _POSIX_VDISABLE))
        tcsetattr(STDIN_FILENO, TCSANOW, &pump->modes);
    pump->has_terminal = false;
}

static void suspend(struct pump *pump)
{
    release_terminal(pump);
    kill(0, SIGTSTP);
}

static _Noreturn void be_viewer(const struct pump *pump, const char *folder)
{
    close(pump->master);
    close(pump->line);
    struct vrs_job job;
    vrs_job_init(&job, folder);
    struct vrs_view view = {.job = &job, .output = pump->spool};
    int number = 0;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if ((vrs_job_follow(&job) ?: vrs_terminal_show(&view, &number)) != VRS_OK)
        vrs_say("%s", vrs_last_error());
    _exit(number == SIGTSTP ? EXIT_TO_SUSPEND : 0); /* without waiting for a long read to stop */
}

static void after_view(struct pump *pump, int wait_status)
{
    pump->viewer = 0;
    if (!WIFEXITED(wait_status))
        vrs_terminal_rescue();
    release_terminal(pump);
    char buffer[BUFFER_BYTES];
    ssize_t size = 0;
    for (uint64_t at = 0; at < pump->spool_bytes; at += (uint64_t)size) {
        size = vrs_read_at(pump->spool, buffer, vrs_min(sizeof buffer, pump->spool_bytes - at), at);
        if (size <= 0)
            break;
        print_all(buffer, (size_t)size);
    }
    close(pump->spool);
    if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == EXIT_TO_SUSPEND)
        suspend(pump);
}

static void close_view(struct pump *pump)
{
    int wait_status = 0;
    if (!pump->viewer)
        return;
    kill(pump->viewer, SIGTERM);
    kill(pump->viewer, SIGCONT);
    waitpid(pump->viewer, &wait_status, 0);
    after_view(pump, wait_status);
}

/* False if there was none. Output that cannot be kept closes the view, and so is never lost. */
static bool pass_output(struct pump *pump)
{
    char buffer[BUFFER_BYTES];
    ssize_t size = read(pump->master, buffer, sizeof buffer);
    if (size <= 0)
        return false;
    if (pump->viewer && vrs_write_at(pump->spool, buffer, (size_t)size, pump->spool_bytes)) {
        pump->spool_bytes += (uint64_t)size;
    } else {
        close_view(pump);
        print_all(buffer, (size_t)size);
    }
    return true;
}

/* One at a time, so that none is in hand when the command stops reading. */
static void pass_key(struct pump *pump)
{
    cc_t key;
    if (read(STDIN_FILENO, &key, 1) != 1)
        pump->passes_keys = false;
    else if (key == pump->modes.c_cc[VSUSP] && key != _POSIX_VDISABLE)
        suspend(pump);
    else
        pump->passes_keys = write(pump->master, &key, 1) == 1 || errno == EAGAIN;
}

static void pass_size(const struct pump *pump)
{
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(pump->master, TIOCSWINSZ, &size);
}

static void pump_until_the_end(struct pump *pump)
{
    for (bool has_ended = false; !has_ended;) {
        int wait_status;
        if (pump->viewer && waitpid(pump->viewer, &wait_status, WNOHANG) > 0)
            after_view(pump, wait_status);
        bool wants_keys = !pump->viewer && pump->passes_keys && is_in_foreground(STDIN_FILENO);
        if (wants_keys && !pump->has_terminal)
            take_terminal(pump);
        wants_keys &= poll(&(struct pollfd){pump->master, POLLOUT}, 1, 0) > 0;
        struct pollfd files[] = {
            {pump->master, POLLIN}, {wants_keys ? STDIN_FILENO : -1, POLLIN}, {pump->line, POLLIN}};
        poll(files, VRS_COUNT(files), TICK_MS);
        pass_size(pump);
        has_ended = files[2].revents;
        if (files[0].revents)
            pass_output(pump);
        if (files[1].revents && !has_ended)
            pass_key(pump);
    }
}

static _Noreturn void be_relay(struct pump *pump, int terminal, int slave, const char *folder)
{
    /* A signal to the group is for the command, whose last words are yet to come. */
    for (int number = 1; number < NSIG; number++)
        if (number != SIGTSTP && number != SIGWINCH)
            signal(number, number == SIGCHLD ? SIG_DFL : SIG_IGN);
    sigset_t closing; /* held until the view can hear it, since the command may end at once */
    sigemptyset(&closing);
    sigaddset(&closing, SIGTERM);
    sigprocmask(SIG_SETMASK, &closing, NULL);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(terminal, fd);
    fcntl(pump->master, F_SETFL, O_NONBLOCK);
    take_terminal(pump);
    pump->viewer = fork();
    if (pump->viewer == 0)
        be_viewer(pump, folder);
    if (pump->viewer < 0)
        after_view(pump, 0);

    pump_until_the_end(pump);
    close_view(pump);
    for (int i = 0; i < DRAIN_READS && pass_output(pump); i++)
        continue;
    release_terminal(pump);
    close(pump->line);

    close(slave); /* processes that outlive the command may still print */
    while (poll(&(struct pollfd){pump->master, POLLIN}, 1, -1) > 0 &&
           (pass_output(pump) || errno == EAGAIN))
        continue;
    _exit(0);
}

static vrs_status find_terminal(int *out)
{
    struct stat output;
    bool may_come_back = fstat(STDOUT_FILENO, &output) != 0 || S_ISFIFO(output.st_mode) ||
                         S_ISSOCK(output.st_mode); /* as through tee, over the view */
    *out = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;
    if (may_come_back || !is_in_foreground(*out) || !vrs_terminal_is_capable())
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "--live needs a terminal of its own, in the foreground and with no pipe "
                        "after it. `vramscope top` can watch from another");
    return VRS_OK;
}

static int open_spool(void)
{
    int fd = open(vrs_temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : memfd_create("output", MFD_CLOEXEC);
}

vrs_status vrs_relay_init(struct vrs_relay *relay, const char *folder)
{
    int shown_on;
    vrs_status status = find_terminal(&shown_on);
    if (status != VRS_OK)
        return status;
    VRS_AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    VRS_AUTO_CLOSE int spool = open_spool();
    VRS_AUTO_CLOSE int master = -1;
    VRS_AUTO_CLOSE int slave = -1;
    struct termios modes;
    struct winsize size;
    if (terminal < 0 || spool < 0 || tcgetattr(terminal, &modes) != 0 ||
        ioctl(terminal, TIOCGWINSZ, &size) != 0)
        return vrs_io_error("set up", "the terminal");
    struct termios inner = modes;
    inner.c_oflag &= ~(tcflag_t)OPOST; /* the real one does that */
    int ends[2];
    if (openpty(&master, &slave, NULL, &inner, &size) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return vrs_io_error("open", "a pseudo-terminal");

    /* A grandchild, because to the supervisor any child of ours is a survivor of the command's. */
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        struct pump pump = {master, ends[1], spool, .passes_keys = is_in_foreground(STDIN_FILENO),
                            .modes = modes};
        pid_t grandchild = fork();
        if (grandchild == 0)
            be_relay(&pump, terminal, slave, folder);
        _exit(grandchild < 0);
    }
    close(ends[1]);
    int wait_status = child < 0;
    if (child > 0)
        waitpid(child, &wait_status, 0);
    if (wait_status) {
        close(ends[0]);
        return vrs_fail(VRS_ERROR_IO, "cannot start a process for the view");
    }

    *relay = (struct vrs_relay){true, ends[0]};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        relay->saved[fd] = is_in_foreground(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 3) : -1;
        if (relay->saved[fd] >= 0)
            dup2(slave, fd);
    }
    return VRS_OK;
}

void vrs_relay_deinit(struct vrs_relay *relay)
{
    if (!relay->is_active)
        return;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (relay->saved[fd] >= 0)
            dup2(relay->saved[fd], fd);
        vrs_close_at(&relay->saved[fd]);
    }
    shutdown(relay->line, SHUT_WR);
    while (read(relay->line, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    close(relay->line);
    relay->is_active = false;
}
