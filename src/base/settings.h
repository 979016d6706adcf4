/* The environment variables through which `vramscope run` sets up the recorder. */
#pragma once

#define VRS_ENV_OUTPUT "VRAMSCOPE_OUTPUT"           /* the folder; nothing records without it */
#define VRS_ENV_LABEL "VRAMSCOPE_LABEL"             /* begins the name of each trace */
#define VRS_ENV_BACKENDS "VRAMSCOPE_BACKENDS"       /* plug-ins to load, joined by colons */
#define VRS_ENV_MEMORY_ONLY "VRAMSCOPE_MEMORY_ONLY" /* "1" */
#define VRS_ENV_MAX_FRAMES "VRAMSCOPE_MAX_FRAMES"
#define VRS_ENV_RING "VRAMSCOPE_RING"             /* its size, in bytes */
#define VRS_ENV_NO_MAPPING "VRAMSCOPE_NO_MAPPING" /* "1": write as on a network file system */

enum {
    VRS_DEFAULT_MAX_FRAMES = 1024,
    VRS_LARGEST_MAX_FRAMES = 4096,
    VRS_SMALLEST_RING_BYTES = 256 << 10,
};
