#include "residency/fit/training.h"

static const struct vrs_precision precisions[] = {
    {"mixed", "bf16", .gradient_bytes = 2, .master_bytes = 4, .moment_bytes = 4},
    {"fp32", "f32", .gradient_bytes = 4, .moment_bytes = 4},
    {"bf16", "bf16", .gradient_bytes = 2, .moment_bytes = 2},
};

static const struct vrs_optimizer optimizers[] = {
    {"adamw", 2}, {"adam", 2},     {"adamw-8bit", 2, .has_8_bit_moments = true},
    {"lion", 1},  {"momentum", 1}, {"sgd", 0},
};

enum {
    VALUES_PER_SCALE = 256 /* bitsandbytes gives each block of 8-bit values a 32-bit scale */
};

const struct vrs_precision *vrs_precision_at(size_t index)
{
    return index < VRS_COUNT(precisions) ? &precisions[index] : NULL;
}

const struct vrs_optimizer *vrs_optimizer_at(size_t index)
{
    return index < VRS_COUNT(optimizers) ? &optimizers[index] : NULL;
}

static uint64_t optimizer_bytes(const struct vrs_training *training, uint64_t parameters)
{
    uint64_t moment_bytes =
        training->optimizer->has_8_bit_moments
            ? parameters + 4 * vrs_divide_up(parameters, VALUES_PER_SCALE)
            : vrs_saturating_multiply(parameters, training->precision->moment_bytes);
    return vrs_saturating_add(
        vrs_saturating_multiply(moment_bytes, training->optimizer->moment_count),
        vrs_saturating_multiply(parameters, training->precision->master_bytes));
}

/* The largest layer, the next as it is fetched, and the first one's gradients before they are
 * scattered. A gradient is as wide as its weight. */
static uint64_t gathered_bytes(const struct vrs_training *training, uint64_t largest_bytes,
                               uint64_t second_bytes)
{
    return vrs_saturating_add(largest_bytes + second_bytes,
                              training->adapter_parameters ? 0 : largest_bytes);
}

struct vrs_training_bytes vrs_training_bytes(const struct vrs_training *training,
                                             const struct vrs_model_weights *weights,
                                             uint64_t tensor_ranks, uint64_t data_ranks)
{
    uint64_t weight_bytes = 0, parameters = 0, largest_bytes = 0, second_bytes = 0;
    vrs_array_each(whole, &weights->slices) {
        struct vrs_weight_slice slice = vrs_slice_of_rank(*whole, tensor_ranks);
        weight_bytes += slice.bytes;
        parameters += slice.parameters;
        second_bytes = vrs_max(second_bytes, vrs_min(largest_bytes, slice.bytes));
        largest_bytes = vrs_max(largest_bytes, slice.bytes);
    }
    if (training->adapter_parameters)
        parameters = training->adapter_parameters;
    uint64_t gradient_bytes =
        vrs_saturating_multiply(parameters, training->precision->gradient_bytes);
    if (training->adapter_parameters)
        weight_bytes = vrs_saturating_add(weight_bytes, gradient_bytes);

    struct vrs_training_bytes bytes = {weight_bytes, gradient_bytes,
                                       optimizer_bytes(training, parameters)};
    if (training->sharding >= VRS_SHARD_OPTIMIZER)
        bytes.optimizer = vrs_divide_up(bytes.optimizer, data_ranks);
    if (training->sharding >= VRS_SHARD_GRADIENTS)
        bytes.gradients = vrs_divide_up(bytes.gradients, data_ranks);
    if (training->sharding >= VRS_SHARD_WEIGHTS && data_ranks > 1) {
        bytes.weights = vrs_divide_up(bytes.weights, data_ranks);
        bytes.gathered = gathered_bytes(training, largest_bytes, second_bytes);
    }
    return bytes;
}
