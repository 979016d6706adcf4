/* Holding a mutex to the end of a scope. */
#pragma once

#include "base/common.h"

#include <pthread.h>

static inline void vrs_mutex_unlock_at(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

static inline pthread_mutex_t *vrs_mutex_locked(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration */
#define VRS_HOLD(mutex)                                                              \
    __attribute__((unused)) VRS_SCOPED(vrs_mutex_unlock_at) pthread_mutex_t *held_ = \
        vrs_mutex_locked(mutex)
/* NOLINTEND(bugprone-macro-parentheses) */
