/* The devices that the program has used, and the heaps that their memory is booked in. */
#pragma once

#include "common.h"

struct identity {
    char name[256], pci_address[32], uuid[48]; /* each is "" when unknown */
    size_t capacity_bytes;
};

struct heap {
    vrs_id id;
    vrs_space space;
    int device;
    unsigned resets; /* how many its device had seen at its birth */
    bool outlives_resets;
    struct heap *next;
};

extern atomic_uint used_device_count;
extern atomic_uint device_resets[MAX_DEVICES];

static inline bool has_ended(const struct heap *heap)
{
    return !heap->outlives_resets && heap->resets != device_resets[heap->device];
}

/* Only a device that has been through here is ever asked for anything. */
void use_device(int device);

/* Needs the handles' lock. A heap is never freed. */
void define_heap(struct heap *heap, const char *name, uint64_t flags);

/* NULL for no device, or when out of memory. */
struct heap *heap_of(int device, vrs_space space, bool is_virtual);

/* Reclaims the blocks of the device's heaps. */
void end_heaps(int device);

/* The rest are for the back end's own thread. */
void identify_device(int device, struct identity *out);
vrs_id device_id(int device);
void sample_devices(void);
