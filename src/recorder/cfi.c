#include "recorder/cfi.h"

#include "recorder/eh_frame.h"
#include "recorder/expression.h"

static const struct vrs_rule complex_rule = {.kind = VRS_RULE_COMPLEX};

#if defined(__x86_64__)

/* Whether the place is an expression of this kind that reads "bp + offset", and then `rest`. */
static bool is_from_bp(const struct vrs_row *row, struct vrs_register_place place,
                       enum vrs_place_kind kind, uint64_t rest, int64_t *offset)
{
    if (place.kind != kind)
        return false;
    struct vrs_bytes code = vrs_row_expression(row, place);
    if (vrs_read_fixed(&code, 1) != VRS_OP_BREG0 + VRS_REGISTER_BP)
        return false;
    *offset = vrs_read_signed(&code);
    return vrs_read_fixed(&code, 1) == rest && code.at == code.end;
}

/* GCC realigns a stack with exactly two expressions: CFA = *(bp + n), and bp saved at bp + 0. */
static struct vrs_rule rule_by_expressions(const struct vrs_row *row)
{
    int64_t cfa_offset, bp_offset;
    if (is_from_bp(row, row->cfa, VRS_PLACE_IS_EXPRESSION, VRS_OP_DEREF, &cfa_offset) &&
        is_from_bp(row, row->registers[VRS_REGISTER_BP], VRS_PLACE_AT_EXPRESSION, 0, &bp_offset) &&
        cfa_offset < 0 && cfa_offset >= INT32_MIN && bp_offset == 0)
        return (struct vrs_rule){(int32_t)cfa_offset, 0, VRS_RULE_REALIGNED};
    return complex_rule;
}

static struct vrs_rule rule_by_register(const struct vrs_row *row)
{
    struct vrs_register_place bp = row->registers[VRS_REGISTER_BP];
    bool bp_is_in_frame = bp.kind == VRS_PLACE_AT_CFA && bp.operand <= -8 &&
                          bp.operand >= INT16_MIN && -bp.operand <= row->cfa_offset;
    if (row->cfa_offset < 8 || row->cfa_offset > INT32_MAX ||
        (bp.kind != VRS_PLACE_UNCHANGED && !bp_is_in_frame) ||
        (row->cfa.operand != VRS_REGISTER_SP && row->cfa.operand != VRS_REGISTER_BP))
        return complex_rule;
    return (struct vrs_rule){(int32_t)row->cfa_offset, (int16_t)bp.operand,
                             row->cfa.operand == VRS_REGISTER_SP ? VRS_RULE_SP : VRS_RULE_BP};
}

struct vrs_rule vrs_rule_for(uintptr_t return_address)
{
    /* The call may be its function's last instruction, so the return address may be another's. */
    struct vrs_row row;
    if (!vrs_row_for(return_address - 1, &row))
        return (struct vrs_rule){.kind = VRS_RULE_NO_TABLE};
    struct vrs_register_place pc = row.registers[VRS_REGISTER_PC];
    if (pc.kind == VRS_PLACE_NOWHERE)
        return (struct vrs_rule){.kind = VRS_RULE_OUTERMOST};
    if (row.is_signal_frame || pc.kind != VRS_PLACE_AT_CFA || pc.operand != -8 ||
        row.registers[VRS_REGISTER_SP].kind != VRS_PLACE_UNCHANGED)
        return complex_rule;
    return row.cfa.kind == VRS_PLACE_IN_REGISTER ? rule_by_register(&row)
                                                 : rule_by_expressions(&row);
}

#else

struct vrs_rule vrs_rule_for(uintptr_t return_address)
{
    (void)return_address;
    return complex_rule;
}

#endif
