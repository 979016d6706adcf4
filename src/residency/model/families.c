/* A new family is a line here, and a line in the tests that compare it with transformers. */
#include "residency/model/family.h"

#define TIED "tie_word_embeddings=1 "
#define BIASED "attention_bias=1 mlp_bias=1 "
#define SEVEN_B "vocab_size=32000 hidden_size=4096 num_hidden_layers=32 num_attention_heads=32 "
#define MISTRAL \
    SEVEN_B "intermediate_size=14336 num_key_value_heads=8 max_position_embeddings=131072 "
#define GEMMA                                                                          \
    TIED "head_dim=256 hidden_size=2304 intermediate_size=9216 num_attention_heads=8 " \
         "num_key_value_heads=4 num_hidden_layers=26 sliding_window=4096 "
#define QWEN_WINDOW "use_sliding_window=0 sliding_window=4096 max_window_layers=28 "
#define QWEN_LINEAR "head_dim=256 full_attention_interval=4 "
#define MAMBA "state_size=16 expand=2 conv_kernel=4 use_conv_bias=1 "
#define DEEPSEEK "q_lora_rank=1536 "

enum {
    CLASSIC = VRS_PLAIN_MLP | VRS_BIASED_NORMS,
    QWEN_MOE = VRS_EXPERTS | VRS_GATED_SHARED_EXPERT,
    QWEN_NEXT = VRS_HEAD_NORMS | VRS_GATED_QUERIES,
};

static const struct vrs_family families[] = {
    {"llama|granite", SEVEN_B "intermediate_size=11008 max_position_embeddings=2048"},
    {"mistral|ministral", MISTRAL "sliding_window=4096", 0, VRS_SLIDING_BETWEEN_FULL},
    {"ministral3", "head_dim=128", 0, VRS_SLIDING_BETWEEN_FULL},
    {"mixtral", MISTRAL "num_local_experts=8", VRS_EXPERTS, VRS_SLIDING_BETWEEN_FULL},
    {"llama4_text",
     "head_dim=128 n_shared_experts=1 attention_chunk_size=8192 no_rope_layer_interval=4",
     VRS_EXPERTS, VRS_CHUNKED_WITH_ROPE},
    {"smollm3", TIED "use_sliding_window=0 no_rope_layer_interval=4", 0, VRS_SLIDING_WITHOUT_ROPE},
    {"granitemoe|granitemoeshared", NULL, VRS_EXPERTS},
    {"olmo2", NULL, VRS_WHOLE_NORMS},
    {"olmo3", "sliding_window=4096 sliding_window_pattern=4", VRS_WHOLE_NORMS,
     VRS_SLIDING_BETWEEN_FULL},
    {"olmoe", NULL, VRS_WHOLE_NORMS | VRS_EXPERTS},
    {"cohere", TIED, .norms = 1},
    {"cohere2", TIED "sliding_window=4096 sliding_window_pattern=4", 0, VRS_SLIDING_BETWEEN_FULL,
     1},

    {"qwen2|qwen2_vl_text|qwen2_5_vl_text", QWEN_WINDOW "qkv_bias=1", VRS_UNBIASED_OUTPUT,
     VRS_SLIDING_LATE},
    {"qwen2_moe", QWEN_WINDOW "qkv_bias=1", QWEN_MOE | VRS_UNBIASED_OUTPUT, VRS_SLIDING_EARLY_EVEN},
    {"qwen3|qwen3_vl_text", QWEN_WINDOW "head_dim=128", VRS_HEAD_NORMS, VRS_SLIDING_LATE},
    {"qwen3_moe|qwen3_vl_moe_text", QWEN_WINDOW, VRS_HEAD_NORMS | VRS_EXPERTS,
     VRS_SLIDING_BETWEEN_FULL},
    {"qwen3_5_text", QWEN_LINEAR, QWEN_NEXT, VRS_MIXER_BETWEEN_FULL, .mixer = vrs_mix_delta_net},
    {"qwen3_next|qwen3_5_moe_text", QWEN_LINEAR, QWEN_NEXT | QWEN_MOE, VRS_MIXER_BETWEEN_FULL,
     .mixer = vrs_mix_delta_net},

    {"gemma", TIED "head_dim=256 vocab_size=256000 max_position_embeddings=8192"},
    {"gemma2", GEMMA "vocab_size=256000 max_position_embeddings=8192 sliding_window_pattern=2", 0,
     VRS_SLIDING_BETWEEN_FULL, 4},
    {"gemma3_text",
     GEMMA "vocab_size=262208 max_position_embeddings=131072 sliding_window_pattern=6",
     VRS_HEAD_NORMS, VRS_SLIDING_BETWEEN_FULL, 4},
    {"gemma3n_text", "head_dim=256 sliding_window=512 sliding_window_pattern=5", VRS_UNCOUNTED,
     VRS_SLIDING_BETWEEN_FULL},
    {"gemma4_text",
     TIED "head_dim=256 global_head_dim=512 sliding_window=512 sliding_window_pattern=6 "
          "hidden_size_per_layer_input=256 vocab_size_per_layer_input=262144",
     VRS_HEAD_NORMS | VRS_GEMMA4, VRS_SLIDING_BETWEEN_FULL, 4},

    {"phi", BIASED, CLASSIC | VRS_BIASED_HEAD, .norms = 1},
    {"phi3", NULL, 0, VRS_SLIDING_BETWEEN_FULL},
    {"glm", "head_dim=128 attention_bias=1", VRS_UNBIASED_OUTPUT},
    {"glm4", "head_dim=128 attention_bias=1", VRS_UNBIASED_OUTPUT, .norms = 4},
    {"glm4_moe", "first_k_dense_replace=1", VRS_UNBIASED_OUTPUT | VRS_EXPERTS},
    {"chatglm", NULL, VRS_UNCOUNTED},
    {"deepseek_v2", DEEPSEEK, VRS_LATENT | VRS_EXPERTS},
    {"deepseek_v3|kimi_k2", DEEPSEEK "first_k_dense_replace=3", VRS_LATENT | VRS_EXPERTS},
    {"minimax_m2", "head_dim=128", VRS_WHOLE_NORMS | VRS_EXPERTS},
    {"gpt_oss", BIASED "head_dim=64 sliding_window=128 sliding_window_pattern=2",
     VRS_SINKS | VRS_EXPERTS, VRS_SLIDING_BETWEEN_FULL},

    {"gpt2", TIED BIASED, CLASSIC | VRS_POSITION_TABLE},
    {"gpt_bigcode", TIED BIASED "multi_query=1", CLASSIC | VRS_POSITION_TABLE},
    {"gpt_neox", BIASED, CLASSIC},
    {"gptj", "mlp_bias=1", CLASSIC | VRS_BIASED_HEAD, .norms = 1},
    {"opt", TIED BIASED "position_offset=2", CLASSIC | VRS_POSITION_TABLE},
    {"bloom", TIED BIASED, CLASSIC | VRS_EMBEDDING_NORM},
    {"falcon", TIED "multi_query=1 parallel_attn=1", CLASSIC | VRS_FALCON},
    {"starcoder2", TIED "use_bias=1", CLASSIC, VRS_SLIDING_BETWEEN_FULL},

    {"mamba|falcon_mamba", TIED MAMBA, 0, VRS_ALL_MIXER, 1, vrs_mix_mamba},
    {"mamba2", MAMBA "state_size=128 n_groups=8", 0, VRS_ALL_MIXER, 1, vrs_mix_mamba2},
    {"jamba",
     MAMBA "attn_layer_period=8 attn_layer_offset=4 expert_layer_period=2 "
           "expert_layer_offset=1",
     VRS_EXPERTS, VRS_MIXER_BUT_AT_OFFSET, .mixer = vrs_mix_normed_mamba},
    {"bamba", MAMBA, 0, VRS_MIXER_BUT_LISTED, .mixer = vrs_mix_mamba2},
    {"granitemoehybrid", MAMBA, VRS_EXPERTS, VRS_MIXER_BUT_LISTED, .mixer = vrs_mix_mamba2},
    {"falcon_h1", MAMBA "mamba_rms_norm=0", 0, VRS_MIXER_BESIDE_FULL, .mixer = vrs_mix_mamba2},
    {"nemotron_h", MAMBA "head_dim=128", VRS_PLAIN_MLP | VRS_EXPERTS, VRS_ONE_THING_A_LAYER, 1,
     vrs_mix_mamba2},
    {"lfm2",
     TIED "conv_L_cache=3 block_auto_adjust_ff_dim=1 block_multiple_of=256 "
          "block_ffn_dim_multiplier=1",
     VRS_HEAD_NORMS | VRS_LFM2, VRS_MIXER_BUT_LISTED, .mixer = vrs_mix_convolution},

    {"t5", TIED "relative_attention_num_buckets=32", .read = vrs_read_t5},
    {"bart", TIED, .read = vrs_read_bart},
    {"whisper", TIED, .read = vrs_read_whisper},
    {"bert|roberta|xlm-roberta|camembert", TIED "type_vocab_size=2", .read = vrs_read_bert},
    {"distilbert", TIED, .read = vrs_read_bert},
    {"vit", "num_channels=3", .read = vrs_read_vit},
    {"resnet", "num_channels=3", .read = vrs_read_resnet},
    {"albert|electra|deberta|deberta-v2|mpnet|modernbert|nomic_bert|clip|clip_vision_model|siglip|"
     "siglip2|siglip_vision_model|deit|beit|dinov2|swin|swinv2|convnext|convnextv2|efficientnet|"
     "mobilenet_v2|segformer|wav2vec2|hubert",
     NULL, VRS_UNCOUNTED, .read = vrs_read_stateless},
};

const struct vrs_family *vrs_family_find(const char *type)
{
    for (size_t i = 0; i < VRS_COUNT(families); i++)
        if (vrs_is_one_of(type, families[i].types))
            return &families[i];
    return NULL;
}
