#include "analysis/report.h"
#include "cli/command.h"

static const char *space_choice(size_t index)
{
    return index <= VRS_SPACE_HOST ? vrs_space_name((vrs_space)index) : NULL;
}

const struct vrs_term vrs_shared_terms[] = {
    {"INPUT", VRS_TERM_STREAM,
     "a folder from `vramscope run` or a trace in one; or another tool's file, or a folder of "
     "them: a PyTorch memory snapshot or profile, an Nsight Systems SQLite export, rocprofv3's CSV "
     "or database, roctracer's text, or an RMM log. A file may be compressed with gzip or zstd, "
     "and `-` is standard input"},
    {"SIZE", VRS_TERM_TEXT,
     "bytes, or has a unit: 24G and 24GiB are powers of 1024, and 24GB of 1000"},
    {"TIME", VRS_TERM_TEXT, "seconds, or has a unit: ns, us, ms, s or min"},
    {"SPACE", VRS_TERM_CHOICE, NULL, space_choice},
    {"FILE", VRS_TERM_FILE},
    {"DIR", VRS_TERM_FOLDER},
    {"N", VRS_TERM_TEXT},
    {0},
};
