/* Each distinct stack that a tracking adaptor has seen, and the files that it runs through. They
 * never change or go away, so snapshots point at them and they can be read with no lock. */
#pragma once

#include "recorder/loaded.h"

struct vrs_stored_module {
    uintptr_t bias;
    char build_id[VRS_BUILD_ID_SIZE]; /* "" if it has none; then the stamp identifies it */
    struct vrs_file_stamp stamp;
    bool is_permanent;
    struct vrs_loaded_mark mark;
    char path[];
};

struct vrs_stored_stack {
    size_t depth;
    bool is_cut_short;
    const struct vrs_stored_module **modules; /* of each frame; NULL for generated code */
    const bool *was_interrupted;              /* likewise: its address is not a return address */
    const void *addresses[];
};

/* The file at an address of running code; NULL if there is none, or no memory. */
const struct vrs_stored_module *vrs_store_module(uintptr_t address);

/* Whether that is still the file at the address, which must not be unloaded meanwhile. */
bool vrs_is_module_at(const struct vrs_stored_module *module, uintptr_t address);

struct vrs_stack_frame {
    uintptr_t pc;
    const struct vrs_stored_module *module;
    bool was_interrupted;
};

/* Returns an id below 2^31, the same for equal stacks; 0 if there is no memory. The frames before
 * `first` are left out of the stack, but not of vrs_unloadable_frames. */
uint32_t vrs_store_stack(const struct vrs_stack_frame *frames, size_t first, size_t end,
                         bool is_cut_short);

const struct vrs_stored_stack *vrs_stored_stack(uint32_t id);

/* For a check that the files are still those: the innermost frame of each that could be unloaded.
 * Ends with a pc of 0. */
const struct vrs_stack_frame *vrs_unloadable_frames(uint32_t id);
