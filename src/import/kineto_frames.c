/* The names of operators and Python functions, as frames. */
#include "import/kineto_profile.h"

#include <ctype.h>

#define PACKAGES ".../site-packages/"
#define STANDARD_LIBRARY ".../lib/python3/"

enum {
    MAX_CALLERS = 256
};

/* PyTorch cuts off the folder that a module was found in, and with it the only sign of whose code
 * it is. These are the modules that commonly stand between a user's code and an operator. */
static const char packages[] =
    " IPython _pytest absl accelerate apex asttokens bitsandbytes click colossalai composer "
    "datasets"
    " debugpy deepspeed diffusers einops fairscale fire flash_attn flashinfer functorch hydra"
    " ipykernel ipykernel_launcher liger_kernel lightning lightning_fabric lightning_utilities"
    " megatron mmcv mmengine numpy peft pluggy pytest pytorch_lightning ray sentence_transformers"
    " sglang timm torch torch_geometric torchao torchaudio torchmetrics torchrec torchvision "
    "tornado"
    " tqdm traitlets transformer_engine transformers triton trl typer vllm wandb wrapt xformers ";
static const char standard_modules[] =
    " asyncio bdb cProfile collections concurrent contextlib copy dataclasses functools importlib"
    " inspect multiprocessing pdb pickle queue runpy threading timeit typing unittest ";

static bool lists_module_of(const char *list, const char *file)
{
    char word[32] = " ";
    size_t length = strcspn(file, "/.");
    if (length + 3 > sizeof word)
        return false;
    *(char *)mempcpy(word + 1, file, length) = ' ';
    return strstr(list, word) != NULL;
}

/* Windows paths were written unescaped, so torch\nn\functional.py has been read with a line feed
 * and a form feed in it. */
static const char *file_of(struct vrs_arena *arena, const char *text, size_t length)
{
    static const char escaped[] = "\b\f\n\r\t", letters[] = "bfnrt";
    bool is_path = length > 3 && memcmp(text + length - 3, ".py", 3) == 0;
    char *file = vrs_arena_alloc(arena, 2 * length + 1), *out = file;
    if (!file)
        return NULL;
    for (size_t i = 0; i < length; i++) {
        const char *control = is_path ? strchr(escaped, text[i]) : NULL;
        *out++ = (char)(control || (is_path && text[i] == '\\') ? '/' : text[i]);
        if (control)
            *out++ = letters[control - escaped];
    }
    return lists_module_of(packages, file) ? vrs_arena_format(arena, PACKAGES "%s", file)
           : lists_module_of(standard_modules, file)
               ? vrs_arena_format(arena, STANDARD_LIBRARY "%s", file)
               : file;
}

/* The opening bracket of the last "(12): ". */
static const char *find_line(const char *name)
{
    const char *found = NULL;
    for (const char *close = name; (close = strstr(close, "): ")); close++) {
        const char *digits = close;
        while (digits > name && isdigit((uint8_t)digits[-1]))
            digits--;
        if (digits > name && digits < close && digits[-1] == '(')
            found = digits - 1;
    }
    return found;
}

/* "train.py(12): step", or "nn.Module: Linear_3". Anything else has no frame. */
static vrs_id python_frame(struct vrs_kineto_profile *profile, const char *name)
{
    static const char module_mark[] = "nn.Module: ";
    vrs_frame frame = {.flags = VRS_FRAME_SCRIPT};
    const char *line = find_line(name);
    if (line) {
        frame.file = file_of(&profile->arena, name, (size_t)(line - name));
        frame.line = (uint32_t)strtoul(line + 1, NULL, 10);
        frame.function = strchr(line, ' ') + 1;
    } else if (vrs_starts_with(name, module_mark)) {
        /* Without its number, so that a model's equal layers make one site. */
        const char *type = name + strlen(module_mark), *end = strrchr(type, '_') ?: strchr(type, 0);
        frame.file = PACKAGES "torch/nn/modules/module.py";
        frame.function = vrs_arena_substring(&profile->arena, type, (size_t)(end - type));
    } else {
        return 0;
    }
    return vrs_build_frame(profile->builder, &frame);
}

/* The entries are innermost first, and parted by semicolons. */
static void make_callers(struct vrs_kineto_profile *profile, struct vrs_kineto_label *label)
{
    vrs_id callers[MAX_CALLERS];
    size_t count = 0;
    char *rest = vrs_arena_string(&profile->arena, label->call_stack);
    for (const char *entry; count < MAX_CALLERS && (entry = strsep(&rest, ";"));) {
        callers[count] = python_frame(profile, entry);
        count += callers[count] != 0;
    }
    label->callers = vrs_arena_copy(&profile->arena, callers, count * sizeof *callers);
    label->caller_count = label->callers ? count : 0;
}

void vrs_kineto_make_frames(struct vrs_kineto_profile *profile, struct vrs_kineto_label *label)
{
    if (label->has_frames)
        return;
    label->has_frames = true;
    if (label->is_python) {
        label->frame = label->inner_frame = python_frame(profile, label->name);
        return;
    }
    vrs_frame frame = {label->name, .flags = VRS_FRAME_OPERATOR};
    label->frame = vrs_build_frame(profile->builder, &frame);
    frame.flags |= VRS_FRAME_RUNTIME;
    label->inner_frame = vrs_build_frame(profile->builder, &frame);
    if (label->call_stack)
        make_callers(profile, label);
}
