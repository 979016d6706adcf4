/*
 * What a model is made of, the memory that it needs as it runs, and whether a request fits.
 * Link with -lvramscope-analysis -lvramscope.
 *
 * A model does not change once it is made, so any number of threads may use it.
 */
#ifndef VRAMSCOPE_MODEL_H
#define VRAMSCOPE_MODEL_H

#include <stddef.h>
#include <vramscope/checkpoint.h>
#include <vramscope/observed.h>
#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VRS_MODEL_MAX_LAYERS 4096

typedef struct vrs_model vrs_model;

/* What a layer remembers of the tokens so far. */
typedef enum vrs_layer_kind {
    VRS_LAYER_STATELESS = 0, /* nothing: a layer of an encoder, or one with no attention */
    VRS_LAYER_FULL = 1,      /* keys and values of every token, for each group of heads */
    VRS_LAYER_SLIDING = 2,   /* those of the last `window_tokens` */
    VRS_LAYER_CHUNKED = 3,   /* those of the current chunk of `window_tokens` */
    VRS_LAYER_LATENT = 4,    /* one vector a token, which all heads share (MLA) */
    VRS_LAYER_SHARED = 5,    /* nothing: it reads an earlier layer's keys and values */
    VRS_LAYER_RECURRENT = 6, /* a state of a fixed size: Mamba, RWKV or a short convolution */
    VRS_LAYER_LINEAR = 7,    /* a state of a fixed size: linear attention */
} vrs_layer_kind;

/* Sizes count values, not bytes. */
typedef struct vrs_layer {
    size_t struct_size;
    vrs_layer_kind kind;
    uint64_t kv_heads;             /* of a latent layer: the heads of an engine without MLA */
    uint64_t key_size, value_size; /* of one head */
    uint64_t window_tokens;
    uint64_t latent_size; /* with the rotary part */
    uint64_t cross_heads; /* that attend to an encoder's output, with the same sizes */
    /* For each sequence. A layer that has attention may have these too. */
    uint64_t convolution_values, recurrent_values;
} vrs_layer;

/* A figure is 0 where it is not known. */
typedef struct vrs_model_info {
    const char *architecture;   /* as the file names it; "" if it does not */
    const char *unknown_reason; /* why the layers are not known; NULL if they are */
    size_t layer_count;         /* an encoder's layers come before a decoder's */
    uint64_t max_context_tokens;
    uint64_t encoder_tokens; /* if the encoder's output has one length, as Whisper's does */
    uint64_t hidden_size, attention_heads, vocabulary_size;
    uint64_t expert_count, experts_per_token;
    const vrs_number_type *weight_type; /* that the config declares; or NULL */
    const char *quantization;           /* the config's method, such as "fp8" or "awq"; or NULL */
    const char *left_out;    /* what the config declares and its weights do not count; or NULL */
    vrs_observed parameters; /* counted from a config */
} vrs_model_info;

/* Reads a config.json. An architecture that is not known is no error: `unknown_reason` then says
 * so, and the figures are unsupported. */
VRS_API vrs_status vrs_model_read_config(const char *path, vrs_model **out);

/* From the checkpoint's GGUF metadata or config.json; with neither, the model is an unknown one.
 * The checkpoint may be closed afterwards. */
VRS_API vrs_status vrs_model_from_checkpoint(const vrs_checkpoint *checkpoint, vrs_model **out);

/* Copies `layers`, which all have the same struct_size. `max_context_tokens` is 0 for no limit. */
VRS_API vrs_status vrs_model_create(const vrs_layer *layers, size_t layer_count,
                                    uint64_t max_context_tokens, vrs_model **out);

/* Takes NULL. */
VRS_API void vrs_model_destroy(vrs_model *model);

/* These live as long as the model, as does the text of any figure. NULL past the last layer. */
VRS_API const vrs_model_info *vrs_model_describe(const vrs_model *model);
VRS_API const vrs_layer *vrs_model_layer(const vrs_model *model, size_t index);

/* "full", "sliding", "latent", ... NULL for no such value. */
VRS_API const char *vrs_layer_kind_name(vrs_layer_kind kind);

/* Weights of one part and layer that are stored alike, as a config implies them. */
typedef struct vrs_weight_group {
    vrs_part part;
    int32_t layer; /* or VRS_NO_LAYER */
    uint64_t parameters;
    uint64_t row_size; /* of a matrix; 0 for norms, biases and other vectors */
    bool is_quantized; /* by the config's method */
    const char *type;  /* "bf16", or the method's, such as "fp8" or "awq-4bit" */
    uint64_t bytes;    /* with any scales */
} vrs_weight_group;

/* NULL past the last. There are none unless the model came from a config of a known family. */
VRS_API const vrs_weight_group *vrs_model_weight_group(const vrs_model *model, size_t index);

/* The sum of the groups' bytes: an estimate, where a checkpoint's headers give the exact figure. */
VRS_API vrs_observed vrs_model_weight_bytes(const vrs_model *model);

typedef struct vrs_state_options {
    size_t struct_size;
    uint64_t context_tokens;           /* of each sequence */
    uint64_t batch;                    /* sequences; 0 for 1 */
    uint64_t encoder_tokens;           /* 0 for the model's own, or else as many as the context */
    const vrs_number_type *key_type;   /* of latent vectors too; NULL for f16 */
    const vrs_number_type *value_type; /* NULL for the key's */
    const vrs_number_type *recurrent_type; /* NULL for f32 */
    uint32_t tensor_parallel; /* the figures are of the fullest of this many ranks; 0 for 1 */
    bool keeps_full_context;  /* the engine gives sliding and chunked layers every token */
    bool expands_latent;      /* the engine has no MLA, and keeps whole keys and values */
} vrs_state_options;

/* Set struct_size before asking for it. */
typedef struct vrs_state {
    size_t struct_size;
    vrs_observed kv_cache_bytes;  /* keys, values and latent vectors */
    vrs_observed recurrent_bytes; /* states of a fixed size */
    vrs_observed total_bytes;
} vrs_state;

/* The runtime state of all layers, or of one. VRS_ERROR_INVALID_ARGUMENT for 2^63 bytes or more. */
VRS_API vrs_status vrs_model_get_state(const vrs_model *model, const vrs_state_options *options,
                                       vrs_state *out);
VRS_API vrs_status vrs_model_get_layer_state(const vrs_model *model, size_t index,
                                             const vrs_state_options *options, vrs_state *out);

typedef struct vrs_admission_request {
    size_t struct_size;
    uint64_t prompt_tokens, output_tokens; /* their sum stands for `state`'s context_tokens */
    const vrs_state_options *state;        /* may be NULL */
    /* Each of the rest may be NULL. */
    const vrs_observed *weight_bytes;    /* on this rank; by default a share of the config's */
    const uint64_t *budget_bytes;        /* by default there is none */
    const vrs_observed *available_bytes; /* by default it is not checked */
    uint64_t margin_bytes;               /* is required as well */
} vrs_admission_request;

/* In the order of the checks. The first that fails decides, and equality passes. */
typedef enum vrs_admission_kind {
    VRS_ADMITTED = 0,
    VRS_REJECTED_ESTIMATION_UNSUPPORTED = 1,
    VRS_REJECTED_PROMPT_EXCEEDS_CONTEXT = 2,
    VRS_REJECTED_OUTPUT_HEADROOM_EXCEEDS_CONTEXT = 3,
    VRS_REJECTED_MEMORY_BUDGET_EXCEEDED = 4,
    VRS_REJECTED_AVAILABLE_MEMORY_UNAVAILABLE = 5,
    VRS_REJECTED_INSUFFICIENT_AVAILABLE_MEMORY = 6,
} vrs_admission_kind;

/* It owns nothing, so assignment copies it. Set struct_size before asking for one. A rejection has
 * the two figures that its check compared, and the rest are 0. */
typedef struct vrs_admission {
    size_t struct_size;
    vrs_admission_kind kind;
    uint64_t required_tokens, limit_tokens;
    uint64_t required_bytes, limit_bytes; /* required: weights, state and margin */
} vrs_admission;

/* A rejection is an answer, and not an error. */
VRS_API vrs_status vrs_model_admit(const vrs_model *model, const vrs_admission_request *request,
                                   vrs_admission *out);

/* As in JSON: "admitted", "memory_budget_exceeded", ... NULL for no such value. */
VRS_API const char *vrs_admission_kind_name(vrs_admission_kind kind);

VRS_API bool vrs_admission_equal(const vrs_admission *a, const vrs_admission *b);

/* {"status": "admitted"}, or {"status": "rejected", "kind": ...} with its figures. Release the
 * text with free. */
VRS_API vrs_status vrs_admission_to_json(const vrs_admission *admission, char **out);

/* The JSON is an admission, or an object with one under "admission", as `vramscope fit --json`
 * prints. Unknown keys are passed over. */
VRS_API vrs_status vrs_admission_from_json(const char *json, size_t json_bytes, vrs_admission *out);

#ifdef __cplusplus
}
#endif
#endif
