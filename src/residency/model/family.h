/* Families of models, as config.json names them, and the readers that their table points to. */
#pragma once

#include "residency/model/tally.h"

/* The names that families have for the same thing. */
#define VRS_KEY_HIDDEN "hidden_size|n_embd|d_model|n_embed|dim"
#define VRS_KEY_LAYERS "num_hidden_layers|n_layer|n_layers|num_layers|encoder_layers|depth"
#define VRS_KEY_HEADS "num_attention_heads|n_head|n_heads|num_heads|encoder_attention_heads"
#define VRS_KEY_INNER "intermediate_size|n_inner|ffn_dim|ffn_hidden_size|d_ff|hidden_dim"
#define VRS_KEY_CONTEXT "max_position_embeddings|n_positions|max_target_positions|seq_length"
#define VRS_KEY_TIED "tie_word_embeddings|tie_embedding"

/* How a family differs from Llama, where its config does not say. */
enum vrs_trait {
    VRS_PLAIN_MLP = 1 << 0, /* two matrices, with no gate */
    VRS_BIASED_NORMS = 1 << 1,
    VRS_UNBIASED_OUTPUT = 1 << 2, /* of attention, though queries, keys and values have a bias */
    VRS_BIASED_HEAD = 1 << 3,
    VRS_HEAD_NORMS = 1 << 4,  /* queries and keys are normed head by head */
    VRS_WHOLE_NORMS = 1 << 5, /* or all heads at once */
    VRS_GATED_QUERIES = 1 << 6,
    VRS_SINKS = 1 << 7,
    VRS_POSITION_TABLE = 1 << 8,
    VRS_EMBEDDING_NORM = 1 << 9,
    VRS_EXPERTS = 1 << 10,
    VRS_GATED_SHARED_EXPERT = 1 << 11,
    VRS_LATENT = 1 << 12,
    VRS_GEMMA4 = 1 << 13,    /* experts beside the MLP, inputs for each layer, wider full layers */
    VRS_FALCON = 1 << 14,    /* flags choose the KV heads and the norms */
    VRS_LFM2 = 1 << 15,      /* the MLP's size is worked out */
    VRS_UNCOUNTED = 1 << 16, /* its layers are known, but not its weights */
};

/* Which layers are of which kind, where there is no list of them. */
enum vrs_pattern {
    VRS_ALL_FULL,
    VRS_SLIDING_BETWEEN_FULL, /* or all slide, if there is no period */
    VRS_SLIDING_LATE,
    VRS_SLIDING_EARLY_EVEN,
    VRS_SLIDING_WITHOUT_ROPE,
    VRS_CHUNKED_WITH_ROPE,
    VRS_MIXER_BETWEEN_FULL,
    VRS_MIXER_BUT_AT_OFFSET,
    VRS_MIXER_BUT_LISTED,
    VRS_ALL_MIXER,
    VRS_MIXER_BESIDE_FULL,
    VRS_ONE_THING_A_LAYER, /* attention, a mixer, an MLP or experts */
};

struct vrs_model_reader {
    vrs_model *model;
    const struct vrs_family *family;
    struct vrs_section root, text; /* the same, unless the language model is nested */
    struct vrs_weight_tally tally;
    uint64_t hidden;
    const char *class_name; /* "LlamaForCausalLM", or "" */
};

struct vrs_family {
    const char *types;    /* "a|b" */
    const char *defaults; /* transformers' own, for the keys that real configs leave out */
    unsigned traits;
    enum vrs_pattern pattern;
    unsigned norms; /* in each layer; 0 for 2 */
    void (*mixer)(struct vrs_model_reader *reader,
                  vrs_layer *layer);               /* what stands in for attention */
    void (*read)(struct vrs_model_reader *reader); /* NULL for a decoder */
};

/* A model that nests a language model, and adds towers for other input. */
struct vrs_wrapper {
    const char *types;
    const char *text_type; /* if the nested config names none */
    const char *vision_defaults;
    void (*add_towers)(struct vrs_model_reader *reader, struct vrs_section vision);
};

/* NULL if it is unknown. */
const struct vrs_family *vrs_family_find(const char *type);
const struct vrs_wrapper *vrs_wrapper_find(const char *type);

void vrs_read_decoder(struct vrs_model_reader *reader);

/* The embedding of tokens, and the head unless it is tied to that. */
void vrs_read_embedding(struct vrs_model_reader *reader, uint64_t width);
void vrs_read_head(struct vrs_model_reader *reader, uint64_t width);

/* What one layer of a decoder has. */
struct vrs_layer_plan {
    vrs_layer_kind attention; /* stateless for none */
    uint64_t window_tokens;
    bool has_mixer, has_mlp, has_experts;
};

size_t vrs_plan_layer_count(struct vrs_model_reader *reader);
struct vrs_layer_plan vrs_plan_layer(struct vrs_model_reader *reader, size_t index);

void vrs_mix_mamba(struct vrs_model_reader *reader, vrs_layer *layer);
void vrs_mix_normed_mamba(struct vrs_model_reader *reader, vrs_layer *layer);
void vrs_mix_mamba2(struct vrs_model_reader *reader, vrs_layer *layer);
void vrs_mix_delta_net(struct vrs_model_reader *reader, vrs_layer *layer);
void vrs_mix_convolution(struct vrs_model_reader *reader, vrs_layer *layer);

void vrs_read_bert(struct vrs_model_reader *reader);
void vrs_read_vit(struct vrs_model_reader *reader);
void vrs_read_resnet(struct vrs_model_reader *reader);
void vrs_read_stateless(struct vrs_model_reader *reader);
void vrs_read_t5(struct vrs_model_reader *reader);
void vrs_read_bart(struct vrs_model_reader *reader);
void vrs_read_whisper(struct vrs_model_reader *reader);

static inline bool vrs_has_trait(const struct vrs_model_reader *reader, enum vrs_trait trait)
{
    return reader->family->traits & trait;
}
