/* The table's format is DWARF 5 section 6.4, with the Linux Standard Base's changes. */
#include "recorder/eh_frame.h"

#include "recorder/loaded.h"

/* libgcc exports this without a header. It knows loaded files and registered JIT code. */
struct eh_bases {
    void *text, *data, *function;
};
extern const uint8_t *find_fde(void *pc, struct eh_bases *bases) __asm__("_Unwind_Find_FDE");

enum {
    MAX_REMEMBERED_ROWS = 4 /* compilers need one */
};

enum opcode {
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2 = 0x03,
    ADVANCE_LOC4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    REGISTER = 0x09,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEF_CFA = 0x0c,
    DEF_CFA_REGISTER = 0x0d,
    DEF_CFA_OFFSET = 0x0e,
    DEF_CFA_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_EXTENDED_SF = 0x11,
    DEF_CFA_SF = 0x12,
    DEF_CFA_OFFSET_SF = 0x13,
    VAL_OFFSET = 0x14,
    VAL_OFFSET_SF = 0x15,
    VAL_EXPRESSION = 0x16,
    GNU_ARGS_SIZE = 0x2e,
    /* These keep an operand in their low six bits. */
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

struct machine {
    uint64_t code_unit;
    int64_t data_unit;
    uintptr_t location, target;
    struct vrs_row row, initial, remembered[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
};

static uint64_t read_pointer(struct vrs_bytes *bytes, uint64_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8}; /* 0: LEB128 */
    return sizes[encoding & 7] ? vrs_read_fixed(bytes, sizes[encoding & 7])
                               : vrs_read_unsigned(bytes);
}

/* The body of a CIE or FDE, after its length and its id. */
static struct vrs_bytes entry_body(const uint8_t *entry)
{
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    return (struct vrs_bytes){entry + 8, entry + 4 + length};
}

/* Vector registers have numbers too, and are never needed. */
static bool set_place(struct vrs_row *row, uint64_t number, enum vrs_place_kind kind,
                      uint64_t operand)
{
    if (number < VRS_REGISTER_COUNT)
        row->registers[number] = (struct vrs_register_place){kind, (int32_t)operand};
    return (int64_t)operand == (int32_t)operand;
}

static bool restore_place(struct machine *machine, uint64_t number)
{
    if (number < VRS_REGISTER_COUNT)
        machine->row.registers[number] = machine->initial.registers[number];
    return true;
}

static uint64_t read_offset(const struct machine *machine, struct vrs_bytes *code, bool is_signed)
{
    return vrs_read_leb128(code, is_signed) * (uint64_t)machine->data_unit;
}

/* Steps over an expression, and returns the operand by which it is found again. */
static uint64_t read_expression(const struct vrs_row *row, struct vrs_bytes *code)
{
    uint64_t distance = (uintptr_t)code->at - (uintptr_t)row->fde;
    vrs_read_block(code);
    return distance;
}

/* Runs one instruction. False for one that we do not follow. */
static bool execute(struct machine *machine, struct vrs_bytes *code)
{
    struct vrs_row *row = &machine->row;
    uint64_t byte = vrs_read_fixed(code, 1), number;
    switch (byte & 0xc0 ?: byte) {
    case NOP:
        return true;
    case GNU_ARGS_SIZE:
        vrs_read_unsigned(code);
        return true;
    case ADVANCE_LOC:
        machine->location += (byte & 0x3f) * machine->code_unit;
        return true;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        machine->location += vrs_read_fixed(code, 1U << (byte - ADVANCE_LOC1)) * machine->code_unit;
        return true;
    case OFFSET:
        return set_place(row, byte & 0x3f, VRS_PLACE_AT_CFA, read_offset(machine, code, false));
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        number = vrs_read_unsigned(code);
        return set_place(row, number, VRS_PLACE_AT_CFA,
                         read_offset(machine, code, byte == OFFSET_EXTENDED_SF));
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        number = vrs_read_unsigned(code);
        return set_place(row, number, VRS_PLACE_IS_CFA,
                         read_offset(machine, code, byte == VAL_OFFSET_SF));
    case RESTORE:
        return restore_place(machine, byte & 0x3f);
    case RESTORE_EXTENDED:
        return restore_place(machine, vrs_read_unsigned(code));
    case UNDEFINED:
        return set_place(row, vrs_read_unsigned(code), VRS_PLACE_NOWHERE, 0);
    case SAME_VALUE:
        return set_place(row, vrs_read_unsigned(code), VRS_PLACE_UNCHANGED, 0);
    case REGISTER:
        number = vrs_read_unsigned(code);
        return set_place(row, number, VRS_PLACE_IN_REGISTER, vrs_read_unsigned(code));
    case EXPRESSION:
    case VAL_EXPRESSION:
        number = vrs_read_unsigned(code);
        return set_place(row, number,
                         byte == EXPRESSION ? VRS_PLACE_AT_EXPRESSION : VRS_PLACE_IS_EXPRESSION,
                         read_expression(row, code));
    case REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        machine->remembered[machine->remembered_count++] = *row;
        return true;
    case RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        *row = machine->remembered[--machine->remembered_count];
        return true;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
        row->cfa =
            (struct vrs_register_place){VRS_PLACE_IN_REGISTER, (int32_t)vrs_read_unsigned(code)};
        if (byte == DEF_CFA_REGISTER)
            return true;
        __attribute__((fallthrough));
    case DEF_CFA_OFFSET:
    case DEF_CFA_OFFSET_SF:
        row->cfa_offset =
            (int64_t)(byte == DEF_CFA || byte == DEF_CFA_OFFSET ? vrs_read_unsigned(code)
                                                                : read_offset(machine, code, true));
        return true;
    case DEF_CFA_EXPRESSION:
        row->cfa = (struct vrs_register_place){VRS_PLACE_IS_EXPRESSION,
                                               (int32_t)read_expression(row, code)};
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine, struct vrs_bytes code)
{
    while (code.at < code.end && machine->location <= machine->target)
        if (!execute(machine, &code))
            return false;
    return true;
}

/* Runs the CIE's instructions and then the FDE's, up to the target. */
static bool run_entry(struct machine *machine, const uint8_t *fde)
{
    int32_t distance;
    memcpy(&distance, fde + 4, sizeof distance);
    struct vrs_bytes cie = entry_body(fde + 4 - distance), code = entry_body(fde);

    uint64_t version = vrs_read_fixed(&cie, 1), pointer_encoding = 0;
    const char *augmentation = (const char *)cie.at;
    bool has_data = augmentation[0] == 'z';
    if ((version != 1 && version != 3) || (augmentation[0] && !has_data))
        return false;
    cie.at += strlen(augmentation) + 1;
    machine->code_unit = vrs_read_unsigned(&cie);
    machine->data_unit = vrs_read_signed(&cie);
    if (vrs_read_fixed(&cie, 1) != VRS_REGISTER_PC)
        return false;

    struct vrs_bytes data = has_data ? vrs_read_block(&cie) : (struct vrs_bytes){0};
    for (const char *letter = augmentation + has_data; *letter; letter++) {
        if (*letter == 'R')
            pointer_encoding = vrs_read_fixed(&data, 1);
        else if (*letter == 'P')
            read_pointer(&data, vrs_read_fixed(&data, 1));
        else if (*letter == 'L')
            vrs_read_fixed(&data, 1);
        else if (*letter == 'S')
            machine->row.is_signal_frame = true;
        else
            return false;
    }
    read_pointer(&code, pointer_encoding); /* the function's start; then comes its length */
    if (machine->target - machine->location >= read_pointer(&code, pointer_encoding))
        return false;
    if (has_data)
        vrs_read_block(&code);

    if (!run(machine, cie))
        return false;
    machine->initial = machine->row;
    return run(machine, code);
}

/* Searches the sorted table that linkers put in .eh_frame_hdr. */
static const uint8_t *search_index(const uint8_t *index, uintptr_t instruction, uintptr_t *function)
{
    const struct entry {
        int32_t function, fde; /* from the start of the index */
    } *entry = (const void *)(index + 12);
    uint32_t count;
    memcpy(&count, index + 8, sizeof count);
    intptr_t wanted = (intptr_t)(instruction - (uintptr_t)index);
    for (; count > 1; count -= count / 2)
        entry += entry[count / 2].function <= wanted ? count / 2 : 0;
    if (!count || entry->function > wanted)
        return NULL;
    *function = (uintptr_t)index + (uintptr_t)entry->function;
    return index + entry->fde;
}

/* The FDE of the last function that starts at or before the instruction. libgcc is the last resort:
 * once a JIT has registered code with it, it takes a lock and may call the program's malloc. */
static const uint8_t *nearest_fde(uintptr_t instruction, uintptr_t *function)
{
    static const uint8_t usual_header[] = {1, 0x1b, 0x03, 0x3b}; /* version; all fields 4 bytes */
    struct vrs_loaded loaded;
    if (vrs_loaded_find(instruction, &loaded) && loaded.unwind_index &&
        !memcmp(loaded.unwind_index, usual_header, sizeof usual_header))
        return search_index(loaded.unwind_index, instruction, function);
    struct eh_bases bases = {0};
    const uint8_t *fde = find_fde((void *)instruction, &bases);
    *function = (uintptr_t)bases.function;
    return fde;
}

bool vrs_row_for(uintptr_t instruction, struct vrs_row *out)
{
    struct machine machine = {.target = instruction};
    machine.row.fde = nearest_fde(instruction, &machine.location);
    if (!machine.row.fde || !run_entry(&machine, machine.row.fde))
        return false;
    *out = machine.row;
    return true;
}
