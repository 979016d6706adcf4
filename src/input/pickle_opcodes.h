/* The opcodes of pickle protocols 2 to 5, under the names that Python's pickletools gives them. */
#pragma once

#include "base/common.h"

enum operation {
    UNKNOWN,
    RUNS_CODE,
    IGNORE,
    STOP,
    MARK,
    POP,
    POP_MARK,
    DUP,
    GET,
    PUT,
    MEMOIZE,
    OTHER,
    UNSIGNED,
    SIGNED,
    LONG, /* this and the next: the argument is the length of what follows */
    TEXT,
    NEW_LIST, /* these four: the argument is how many items they take from the stack */
    NEW_DICT,
    APPEND,
    SET_ITEMS,
};

enum {
    TO_MARK = UINT8_MAX,
    LONGEST_OPCODE = 9,
    OPCODE_PROTO = 0x80,
};

static const struct opcode {
    const char *name;
    uint8_t operation;
    uint8_t argument_bytes;
    uint8_t argument; /* if the file gives none */
} opcodes[256] = {
    [OPCODE_PROTO] = {"PROTO", IGNORE, 1},
    [0x95] = {"FRAME", IGNORE, 8},
    ['.'] = {"STOP", STOP},
    ['('] = {"MARK", MARK},
    ['0'] = {"POP", POP},
    ['1'] = {"POP_MARK", POP_MARK},
    ['2'] = {"DUP", DUP},
    ['h'] = {"BINGET", GET, 1},
    ['j'] = {"LONG_BINGET", GET, 4},
    ['q'] = {"BINPUT", PUT, 1},
    ['r'] = {"LONG_BINPUT", PUT, 4},
    [0x94] = {"MEMOIZE", MEMOIZE},
    ['N'] = {"NONE", OTHER},
    ['G'] = {"BINFLOAT", OTHER, 8},
    [0x88] = {"NEWTRUE", UNSIGNED, 0, 1},
    [0x89] = {"NEWFALSE", UNSIGNED, 0, 0},
    ['K'] = {"BININT1", UNSIGNED, 1},
    ['M'] = {"BININT2", UNSIGNED, 2},
    ['J'] = {"BININT", SIGNED, 4},
    [0x8a] = {"LONG1", LONG, 1},
    [0x8b] = {"LONG4", LONG, 4},
    [0x8c] = {"SHORT_BINUNICODE", TEXT, 1},
    ['X'] = {"BINUNICODE", TEXT, 4},
    [0x8d] = {"BINUNICODE8", TEXT, 8},
    ['U'] = {"SHORT_BINSTRING", TEXT, 1},
    ['T'] = {"BINSTRING", TEXT, 4},
    ['C'] = {"SHORT_BINBYTES", TEXT, 1},
    ['B'] = {"BINBYTES", TEXT, 4},
    [0x8e] = {"BINBYTES8", TEXT, 8},
    [0x96] = {"BYTEARRAY8", TEXT, 8},
    [']'] = {"EMPTY_LIST", NEW_LIST},
    [')'] = {"EMPTY_TUPLE", NEW_LIST},
    [0x8f] = {"EMPTY_SET", NEW_LIST},
    [0x85] = {"TUPLE1", NEW_LIST, 0, 1},
    [0x86] = {"TUPLE2", NEW_LIST, 0, 2},
    [0x87] = {"TUPLE3", NEW_LIST, 0, 3},
    ['t'] = {"TUPLE", NEW_LIST, 0, TO_MARK},
    ['l'] = {"LIST", NEW_LIST, 0, TO_MARK},
    [0x91] = {"FROZENSET", NEW_LIST, 0, TO_MARK},
    ['}'] = {"EMPTY_DICT", NEW_DICT},
    ['d'] = {"DICT", NEW_DICT, 0, TO_MARK},
    ['a'] = {"APPEND", APPEND, 0, 1},
    ['e'] = {"APPENDS", APPEND, 0, TO_MARK},
    [0x90] = {"ADDITEMS", APPEND, 0, TO_MARK},
    ['s'] = {"SETITEM", SET_ITEMS, 0, 2},
    ['u'] = {"SETITEMS", SET_ITEMS, 0, TO_MARK},
    ['c'] = {"GLOBAL", RUNS_CODE},
    [0x93] = {"STACK_GLOBAL", RUNS_CODE},
    ['R'] = {"REDUCE", RUNS_CODE},
    ['b'] = {"BUILD", RUNS_CODE},
    ['i'] = {"INST", RUNS_CODE},
    ['o'] = {"OBJ", RUNS_CODE},
    [0x81] = {"NEWOBJ", RUNS_CODE},
    [0x92] = {"NEWOBJ_EX", RUNS_CODE},
    [0x82] = {"EXT1", RUNS_CODE},
    [0x83] = {"EXT2", RUNS_CODE},
    [0x84] = {"EXT4", RUNS_CODE},
    ['P'] = {"PERSID", RUNS_CODE},
    ['Q'] = {"BINPERSID", RUNS_CODE},
    [0x97] = {"NEXT_BUFFER", RUNS_CODE},
    [0x98] = {"READONLY_BUFFER", RUNS_CODE},
};
