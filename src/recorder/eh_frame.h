/* What a function's unwind table (.eh_frame) says about one instruction, on x86-64. */
#pragma once

#include "recorder/dwarf.h"

/* DWARF's numbers. The return address counts as a register. */
enum {
    VRS_REGISTER_BP = 6,
    VRS_REGISTER_SP = 7,
    VRS_REGISTER_PC = 16,
    VRS_REGISTER_COUNT
};

enum vrs_place_kind {
    VRS_PLACE_UNCHANGED,
    VRS_PLACE_NOWHERE,
    VRS_PLACE_AT_CFA,        /* it is saved at CFA + operand */
    VRS_PLACE_IS_CFA,        /* it is CFA + operand */
    VRS_PLACE_IN_REGISTER,   /* the operand is the register's number */
    VRS_PLACE_AT_EXPRESSION, /* it is saved where the operand's expression says */
    VRS_PLACE_IS_EXPRESSION,
};

/* Where the caller's value of a register is. It is small because rows go on the program's stack. */
struct vrs_register_place {
    enum vrs_place_kind kind;
    int32_t operand;
};

struct vrs_row {
    struct vrs_register_place cfa; /* in a register, plus `cfa_offset`, or an expression */
    int64_t cfa_offset;
    struct vrs_register_place registers[VRS_REGISTER_COUNT];
    const uint8_t *fde;   /* an expression's operand is its distance from here */
    bool is_signal_frame; /* the next frame was interrupted, and made no call */
};

/* False if the instruction has no table, or one that makes no sense. */
bool vrs_row_for(uintptr_t instruction, struct vrs_row *out);

static inline struct vrs_bytes vrs_row_expression(const struct vrs_row *row,
                                                  struct vrs_register_place place)
{
    const uint8_t *block = row->fde + place.operand;
    return vrs_read_block(&(struct vrs_bytes){block, block + UINT16_MAX});
}
