#include "resource/spinlock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FIRST_PAUSES = 32,
    MOST_PAUSES = 512,
    NAP_NS = 20000,
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#else
    atomic_signal_fence(memory_order_seq_cst);
#endif
}

/* A holder that takes long has lost its core or is in a driver, so the waiter sleeps. Unlike
 * nanosleep, a futex is no point of cancellation. */
void vrs_spin_wait(struct vrs_spinlock *lock)
{
    int saved_errno = errno;
    unsigned pauses = FIRST_PAUSES;
    do {
        if (pauses > MOST_PAUSES) {
            syscall(SYS_futex, &lock->is_held, FUTEX_WAIT_PRIVATE, true,
                    &(struct timespec){.tv_nsec = NAP_NS});
            continue;
        }
        for (unsigned i = 0; i < pauses; i++)
            relax();
        pauses *= 2;
    } while (atomic_load_explicit(&lock->is_held, memory_order_relaxed));
    errno = saved_errno;
}
