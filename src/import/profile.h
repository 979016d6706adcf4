/*
 * What the importers of profilers' databases share. Such a file has a table for each kind of
 * record, with all processes mixed, names given by number, and work tied to calls by an id.
 *
 * Errors stick in `database`. After one, what gives a pointer may give NULL.
 */
#pragma once

#include "import/importer.h"
#include "input/database.h"

enum {
    VRS_PROFILE_MAX_DEVICES = 256, /* of one process */
};

struct vrs_profiled {
    struct vrs_builder *builder;
    uint64_t unknown_frees;
    bool has_memory, has_kernels, has_copies;
};

/* A call waits here until its work has been read. */
struct vrs_profiled_call {
    struct vrs_profiled *process;
    const char *function;
    uint64_t id, thread, start_ns, end_ns;
    int64_t result;
    int64_t details; /* the file's id for more about it; -1 if there is none */
    vrs_id stack;
    vrs_id device, kernel; /* this and the rest come from its work */
    uint64_t stream;
    bool has_work;
};

struct vrs_profiled_range {
    struct vrs_profiled *process;
    const char *name;
    uint64_t thread, start_ns;
    uint64_t end_ns;     /* UINT64_MAX if it never ended */
    uint64_t end_thread; /* 0 for a range that may nest on its thread */
    size_t row;
};

struct vrs_profile {
    struct vrs_database database;
    struct vrs_import *import;
    const char *runtime;
    VRS_ARRAY(struct vrs_profiled *) processes;
    VRS_ARRAY(struct vrs_profiled_call) calls;
    VRS_ARRAY(struct vrs_profiled_range) ranges;
    struct vrs_map process_ids, call_ids, strings, names;
};

/* `judge` is asked about any database, even one whose `status` says that it did not open. */
enum vrs_likeness vrs_profile_recognise(struct vrs_infile *file,
                                        enum vrs_likeness (*judge)(struct vrs_database *database));

/* Call vrs_profile_deinit whatever this returns. */
vrs_status vrs_profile_init(struct vrs_profile *profile, struct vrs_import *import,
                            const char *runtime, struct vrs_infile *file);
void vrs_profile_deinit(struct vrs_profile *profile);

/* Passes on what was wrong with the file. `advice` says how to record one that is not empty. */
vrs_status vrs_profile_finish(struct vrs_profile *profile, const char *advice);

/* A process is told by `key`, since containers and hosts repeat pids. It is made on first use. */
struct vrs_profiled *vrs_profile_process(struct vrs_profile *profile, uint64_t key, int64_t pid);
struct vrs_profiled *vrs_profile_find_process(const struct vrs_profile *profile, uint64_t key);

/* A copy of `text` that belongs to the process's trace. */
const char *vrs_profile_text(struct vrs_profile *profile, struct vrs_profiled *process,
                             const char *text);

/* An ordinal that no machine has gives a device with none. */
vrs_id vrs_profile_device(const struct vrs_profile *profile, struct vrs_profiled *process,
                          int64_t ordinal);

/* Replaces the strings with those of a table. */
void vrs_profile_read_strings(struct vrs_profile *profile, const char *table, const char *column);

/* NULL if there is none with this id. */
const char *vrs_profile_string(const struct vrs_profile *profile, int64_t id);

/* The length of a text, which this pays for; 0 after an error. */
size_t vrs_profile_measure(struct vrs_profile *profile, const char *text);

/* For a text that stays where it is until the import ends. NULL gives 0. */
vrs_id vrs_profile_name(struct vrs_profile *profile, struct vrs_profiled *process,
                        const char *text);

void vrs_profile_add_event(struct vrs_profile *profile, struct vrs_profiled *process,
                           const vrs_event *event);

/* A call with no id, or with one that is taken, gets a new one. */
void vrs_profile_add_call(struct vrs_profile *profile, struct vrs_profiled_call call);
struct vrs_profiled_call *vrs_profile_find_call(const struct vrs_profile *profile,
                                                const struct vrs_profiled *process, int64_t id);

/* The event of a call, but for its function and arguments. */
vrs_event vrs_profile_call_event(const struct vrs_profiled_call *call);

/* Ties the work to the call that `work.call` names, if the file has it. Add calls first. */
void vrs_profile_add_work(struct vrs_profile *profile, struct vrs_profiled *process,
                          vrs_activity_event work);

/* Ranges are kept until they can be added in the order in which they nest. */
void vrs_profile_keep_range(struct vrs_profile *profile, struct vrs_profiled_range range);
void vrs_profile_add_ranges(struct vrs_profile *profile);
