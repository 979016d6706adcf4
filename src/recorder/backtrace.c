#include "recorder/backtrace.h"

#if defined(__x86_64__)

/* libgcc would do this for us, but it trusts the tables: a wrong one makes it crash or abort. */
#include "recorder/expression.h"

static uintptr_t value_at(struct vrs_context *context, const struct vrs_row *row,
                          struct vrs_register_place place, uintptr_t cfa)
{
    uintptr_t value;
    switch (place.kind) {
    case VRS_PLACE_IN_REGISTER:
        return vrs_context_register(context, (uint64_t)place.operand);
    case VRS_PLACE_AT_CFA:
    case VRS_PLACE_IS_CFA:
        value = cfa + (uintptr_t)place.operand;
        break;
    case VRS_PLACE_AT_EXPRESSION:
    case VRS_PLACE_IS_EXPRESSION:
        value = vrs_context_evaluate(context, vrs_row_expression(row, place), cfa);
        break;
    default:
        return 0;
    }
    bool is_saved = place.kind == VRS_PLACE_AT_CFA || place.kind == VRS_PLACE_AT_EXPRESSION;
    return is_saved ? vrs_context_load(context, value) : value;
}

/* False if the caller's frame cannot be found. Any other register that cannot be read is left 0:
 * in an epilogue, GCC's tables still point at slots through a register that has been restored. */
static bool move_to_caller(struct vrs_context *context, const struct vrs_row *row)
{
    uintptr_t cfa = value_at(context, row, row->cfa, 0), caller[VRS_REGISTER_COUNT];
    if (row->cfa.kind == VRS_PLACE_IN_REGISTER)
        cfa += (uintptr_t)row->cfa_offset;
    if (context->failed || row->registers[VRS_REGISTER_PC].kind == VRS_PLACE_UNCHANGED)
        return false;
    for (size_t i = 0; i < VRS_REGISTER_COUNT; i++) {
        context->failed = false;
        if (row->registers[i].kind != VRS_PLACE_UNCHANGED)
            caller[i] = value_at(context, row, row->registers[i], cfa);
        else
            caller[i] = i == VRS_REGISTER_SP ? cfa : context->registers[i];
    }
    bool has_moved = caller[VRS_REGISTER_SP] != context->registers[VRS_REGISTER_SP] ||
                     caller[VRS_REGISTER_PC] != context->registers[VRS_REGISTER_PC];
    memcpy(context->registers, caller, sizeof caller);
    return has_moved && !context->failed; /* the return address came last */
}

vrs_stack_end vrs_backtrace(vrs_frame_visitor *visit, void *argument)
{
    /* The registers that calls preserve, at their DWARF numbers, and where they were read. */
    struct vrs_context context = {0};
    __asm__ volatile("mov %%rbx, 3*8(%0)\n\t"
                     "mov %%rbp, 6*8(%0)\n\t"
                     "mov %%rsp, 7*8(%0)\n\t"
                     "mov %%r12, 12*8(%0)\n\t"
                     "mov %%r13, 13*8(%0)\n\t"
                     "mov %%r14, 14*8(%0)\n\t"
                     "mov %%r15, 15*8(%0)\n\t"
                     "lea 0(%%rip), %%rax\n\t"
                     "mov %%rax, 16*8(%0)"
                     :
                     : "D"(context.registers)
                     : "rax", "memory");

    struct vrs_row row = {0};
    for (uintptr_t pc; (pc = context.registers[VRS_REGISTER_PC]);) {
        bool was_interrupted = row.is_signal_frame;
        if (!visit(argument, pc, context.registers[VRS_REGISTER_SP], was_interrupted))
            return VRS_STACK_TOO_DEEP;
        if (!vrs_row_for(was_interrupted ? pc : pc - 1, &row))
            return VRS_STACK_UNWALKABLE;
        if (row.registers[VRS_REGISTER_PC].kind == VRS_PLACE_NOWHERE)
            break;
        if (!move_to_caller(&context, &row))
            return VRS_STACK_UNWALKABLE;
    }
    return VRS_STACK_WHOLE;
}

#else

#include <unwind.h>

struct visit {
    vrs_frame_visitor *function;
    void *argument;
    vrs_stack_end end;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
    struct visit *visit = argument;
    int was_interrupted = 0;
    uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);
    if (pc && visit->function(visit->argument, pc, _Unwind_GetCFA(context), was_interrupted))
        return _URC_NO_REASON;
    visit->end = pc ? VRS_STACK_TOO_DEEP : VRS_STACK_WHOLE;
    return _URC_END_OF_STACK;
}

vrs_stack_end vrs_backtrace(vrs_frame_visitor *visit, void *argument)
{
    struct visit state = {visit, argument, VRS_STACK_UNWALKABLE};
    _Unwind_Backtrace(visit_frame, &state);
    return state.end;
}

#endif
