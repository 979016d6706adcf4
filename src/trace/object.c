/*
 * libdwfl searches the symbol table afresh for every address, and finds a compilation unit only
 * through .debug_aranges, which clang does not write. So both get a sorted index here.
 */
#include "trace/object.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/symbol.h"
#include "trace/object_file.h"

#include <dwarf.h>

enum {
    MAX_SCOPE_DEPTH = 256
};

/* The addresses of a symbol, a unit or a function. */
struct span {
    uint64_t start, end;
    uint64_t rank; /* among those that start together, the highest is used */
    union {
        const char *name;
        Dwarf_Off die;
    };
};
typedef VRS_ARRAY(struct span) spans;

struct vrs_object {
    Dwfl *session;
    Dwarf *dwarf; /* NULL without debug information */
    Dwarf_Addr bias;
    spans symbols, units;
    struct vrs_map functions; /* a unit's offset -> the spans of its functions, once needed */
};

static int by_start(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    return vrs_order(left->start, right->start) ?: vrs_order(left->rank, right->rank);
}

static const struct span *find_span(const spans *sorted, uint64_t address)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < sorted->items[low - 1].end ? &sorted->items[low - 1] : NULL;
}

/* A symbol names only the bytes within its size. In a stripped file the nearest exported one is
 * usually some other function, and a wrong name is worse than an offset. */
static bool index_symbols(struct vrs_object *object, Dwfl_Module *module)
{
    for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &start, &section, NULL, NULL);
        if (!name || !*name || !symbol.st_size || section == SHN_UNDEF ||
            (GELF_ST_TYPE(symbol.st_info) != STT_FUNC &&
             GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC))
            continue;
        uint64_t rank = (GELF_ST_BIND(symbol.st_info) == STB_LOCAL ? 0U : 2U) + (name[0] != '_');
        if (!vrs_array_push(&object->symbols,
                            (struct span){start, start + symbol.st_size, rank, {name}}))
            return false;
    }
    vrs_array_sort(&object->symbols, by_start);
    return true;
}

static bool add_ranges(spans *index, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        /* The linker leaves code that it discarded at address 0. */
        if (start && start < end &&
            !vrs_array_push(index, (struct span){start, end, .die = dwarf_dieoffset(die)}))
            return false;
    }
    return true;
}

static bool index_units(struct vrs_object *object)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(object->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (!add_ranges(&object->units, &unit))
            return false;
    vrs_array_sort(&object->units, by_start);
    return true;
}

/* A function may be defined anywhere: in a namespace, a class, or (a lambda) another function. */
static bool index_functions(spans *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_SCOPE_DEPTH || dwarf_child(parent, &die) != 0)
        return true;
    do {
        if ((dwarf_tag(&die) == DW_TAG_subprogram && !add_ranges(index, &die)) ||
            !index_functions(index, &die, depth + 1))
            return false;
    } while (dwarf_siblingof(&die, &die) == 0);
    return true;
}

static const spans *functions_of(struct vrs_object *object, Dwarf_Die *unit)
{
    spans *index = vrs_map_get_pointer(&object->functions, dwarf_dieoffset(unit), 0);
    if (index)
        return index;
    index = calloc(1, sizeof *index);
    if (!index || !vrs_map_put(&object->functions, dwarf_dieoffset(unit), 0, (uintptr_t)index)) {
        free(index);
        return NULL;
    }
    bool is_whole = index_functions(index, unit, 0);
    vrs_array_sort(index, by_start);
    return is_whole ? index : NULL;
}

vrs_status vrs_object_open(const struct vrs_module *module, struct vrs_object **out)
{
    struct vrs_object *object = calloc(1, sizeof *object);
    if (!object)
        return vrs_out_of_memory();
    Dwfl_Module *loaded = NULL;
    vrs_object_ran_out_of_memory();
    vrs_status status = vrs_object_file_load(module, &object->session, &loaded);
    if (vrs_object_ran_out_of_memory())
        status = vrs_out_of_memory();
    if (status == VRS_OK) {
        object->dwarf = dwfl_module_getdwarf(loaded, &object->bias);
        if (vrs_object_ran_out_of_memory() || !index_symbols(object, loaded) ||
            (object->dwarf && !index_units(object)) || vrs_object_ran_out_of_memory())
            status = vrs_out_of_memory();
    }
    if (status == VRS_OK)
        *out = object;
    else
        vrs_object_close(object);
    return status;
}

void vrs_object_close(struct vrs_object *object)
{
    if (!object)
        return;
    vrs_map_each(slot, &object->functions) {
        spans *index = (spans *)(uintptr_t)slot->value;
        free(index->items);
        free(index);
    }
    vrs_map_deinit(&object->functions);
    vrs_array_deinit(&object->symbols);
    vrs_array_deinit(&object->units);
    dwfl_end(object->session);
    free(object);
}

/* Fills `chain` with the function at an address and then each one inlined into the last. */
static size_t find_inlined(Dwarf_Die scope, Dwarf_Addr address, Dwarf_Die chain[MAX_SCOPE_DEPTH])
{
    size_t count = 0;
    chain[count++] = scope;
    bool has_more = dwarf_child(&scope, &scope) == 0;
    while (has_more && count < MAX_SCOPE_DEPTH) {
        if (dwarf_haspc(&scope, address) != 1) {
            has_more = dwarf_siblingof(&scope, &scope) == 0;
            continue;
        }
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            chain[count++] = scope;
        has_more = dwarf_child(&scope, &scope) == 0;
    }
    return count;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* A mangled name is best: it has the scope and the parameters. GCC gives a static C++ function one
 * only in the symbol table. */
static const char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linkage = text_attribute(function, DW_AT_linkage_name)
                              ?: text_attribute(function, DW_AT_MIPS_linkage_name);
    if (vrs_is_mangled(linkage))
        return linkage;
    return vrs_is_mangled(symbol) ? symbol : text_attribute(function, DW_AT_name) ?: symbol;
}

struct reply {
    vrs_found_fn *found;
    void *context;
    const char *folder; /* the compiler's, which a relative file name starts from */
};

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyser does not follow clean-up functions */
static bool reply_with(const struct reply *reply, struct vrs_source_line line)
{
    /* After the name may come the version ("@GLIBC_2.34") or the kind of clone (".cold"). */
    VRS_AUTO_FREE char *bare = NULL, *demangled = NULL, *full_path = NULL;
    if (line.function) {
        bare = strndup(line.function,
                       strcspn(line.function, vrs_is_mangled(line.function) ? "@." : "@"));
        if (!bare)
            return false;
        demangled = vrs_demangle(bare);
        line.function = demangled ?: bare;
    }
    if (line.file && line.file[0] != '/' && reply->folder && reply->folder[0] == '/') {
        full_path = malloc(strlen(reply->folder) + strlen(line.file) + 2);
        if (!full_path)
            return false;
        stpcpy(stpcpy(stpcpy(full_path, reply->folder), "/"), line.file);
        line.file = full_path;
    }
    return !vrs_object_ran_out_of_memory() && reply->found(reply->context, &line);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

bool vrs_object_lookup(struct vrs_object *object, uint64_t address, vrs_found_fn *found,
                       void *context)
{
    vrs_object_ran_out_of_memory();
    const struct span *symbol = find_span(&object->symbols, address);
    struct vrs_source_line line = {.function = symbol ? symbol->name : NULL};
    struct reply reply = {found, context, NULL};

    address -= object->bias;
    const struct span *span = find_span(&object->units, address);
    Dwarf_Die unit, function, chain[MAX_SCOPE_DEPTH];
    if (!span || !dwarf_offdie(object->dwarf, span->die, &unit))
        return reply_with(&reply, line);
    reply.folder = text_attribute(&unit, DW_AT_comp_dir);

    Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
    int number;
    if (row && dwarf_lineno(row, &number) == 0) {
        line.file = dwarf_linesrc(row, NULL, NULL);
        line.line = (unsigned)number;
    }
    const spans *functions = functions_of(object, &unit);
    if (!functions)
        return false;
    span = find_span(functions, address);
    if (!span || !dwarf_offdie(object->dwarf, span->die, &function))
        return reply_with(&reply, line);

    /* Each inlined function says where it was called, which is the line of the one outside it. */
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit, &files, NULL);
    for (size_t i = find_inlined(function, address, chain); i-- > 0;) {
        line.function = function_name(&chain[i], i == 0 && symbol ? symbol->name : NULL);
        line.is_inlined = i > 0;
        if (!reply_with(&reply, line))
            return false;
        line.file = dwarf_filesrc(files, number_attribute(&chain[i], DW_AT_call_file), NULL, NULL);
        line.line = number_attribute(&chain[i], DW_AT_call_line);
    }
    return true;
}
