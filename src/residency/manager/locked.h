/* Holding a mutex to the end of a scope. */
#pragma once

#include "base/common.h"

#include <pthread.h>

static inline void vrs_mutex_unlock_at(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define VRS_HOLD(mutex)                                                                       \
    VRS_SCOPED(vrs_mutex_unlock_at) __attribute__((unused)) pthread_mutex_t *held_ = (mutex); \
    pthread_mutex_lock(held_)
