#include "manual/environment.h"

/* A row without a name introduces those after it. A test looks for missing ones. */
static const struct {
    const char *name, *text;
} variables[] = {
    {NULL, "`run` sets these from its options, and `env` prints them:"},
    {"VRAMSCOPE_OUTPUT", "The folder to record into. Without it nothing records"},
    {"VRAMSCOPE_LABEL", "Begins the name of each trace"},
    {"VRAMSCOPE_BACKENDS", "The paths of the plug-ins to load, joined by colons"},
    {"VRAMSCOPE_MEMORY_ONLY", "`1` for `--memory-only`"},
    {"VRAMSCOPE_MAX_FRAMES", "As `--max-frames`"},
    {"VRAMSCOPE_RING", "As `--ring`, in bytes"},
    {"LD_PRELOAD, OPENCL_LAYERS, CUDA_INJECTION64_PATH", "How the recorder gets into a process"},

    {NULL, "You may set these for a program that is recorded, or that links the library:"},
    {"VRAMSCOPE_NO_MAPPING",
     "`1` to write the trace with system calls, as on a network file system"},
    {"VRAMSCOPE_CUPTI", "The CUPTI library to load, unless the program has loaded one"},
    {"VRAMSCOPE_CUDA_BUFFERS",
     "The most buffers that CUPTI may hold, from 1 to 4096 (default: 128)"},
    {"VRAMSCOPE_HIP_TIMES", "`0` to record HIP's calls without timing their work on the device"},
    {"VRAMSCOPE_LOG", "The least level that the memory resources log: debug, info, warning (the "
                      "default), error or off"},

    {NULL, "The commands and the analysis library read these:"},
    {"VRAMSCOPE_SYSROOT", "As `--sysroot`"},
    {"VRAMSCOPE_MACHINE_ROOT",
     "A folder from which `fit` reads the machine's `/proc`, `/sys` and `/dev`"},

    {NULL, "These belong to other software, and vramscope follows them:"},
    {"TMPDIR", "Where temporary files go (default: `/tmp`)"},
    {"TERM, NO_COLOR", "How `top` draws"},
    {"LC_ALL, LC_CTYPE, LANG", "Whether charts are drawn in Unicode"},
    {"CUDA_HOME, CUDA_PATH, VIRTUAL_ENV, CONDA_PREFIX, LD_LIBRARY_PATH",
     "Where CUPTI is looked for"},
    {"ROCM_PATH", "Where HIP is looked for (default: `/opt/rocm`)"},
    {"CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES, ROCR_VISIBLE_DEVICES",
     "Which devices `fit` counts"},
    {"HF_HUB_CACHE, HUGGINGFACE_HUB_CACHE, HF_HOME, TRANSFORMERS_CACHE, XDG_CACHE_HOME",
     "Where `fit` finds OWNER/NAME. The first that is set counts"},
    {"RANK, OMPI_COMM_WORLD_RANK, PMI_RANK, PMIX_RANK, SLURM_PROCID",
     "A process's rank. Its launcher's other variables give the job and its size"},
};

void vrs_write_environment(const struct vrs_markup *markup, FILE *out)
{
    markup->heading("Environment", out);
    for (size_t i = 0; i < VRS_COUNT(variables); i++) {
        if (variables[i].name) {
            markup->item(variables[i].name, variables[i].text, out);
        } else {
            markup->paragraph(variables[i].text, out);
            markup->list("variable", "meaning", out);
        }
    }
}
