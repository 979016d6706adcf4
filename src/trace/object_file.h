/* Finds the files that hold a module's symbols, and makes sure that they are the right build. */
#pragma once

#include "trace/model.h"

#include <elfutils/libdwfl.h>

/* Loads the module at the addresses of its own tables. End `*session` whatever this returns. */
vrs_status vrs_object_file_load(const struct vrs_module *module, Dwfl **session, Dwfl_Module **out);

/* Whether an allocation has failed since the last call. libdw and libelf answer most such failures
 * as if the file lacked what was asked for, and sealing would make that answer permanent. */
bool vrs_object_ran_out_of_memory(void);
