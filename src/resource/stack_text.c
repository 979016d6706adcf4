#include "resource/stack_text.h"

#include "base/scope.h"
#include "base/symbol.h"
#include "base/text.h"
#include "resource/stacks.h"
#include "trace/namer.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>

#define INDENT "    "

struct file {
    struct vrs_module module;
    struct vrs_object *object; /* NULL if it cannot be read */
};

/* A frame that is being printed. */
struct frame {
    FILE *out;
    const struct vrs_stored_module *module;
    uintptr_t pc;
};

static const struct vrs_namer *namer;

static void load_namer(void)
{
    const char *own_path = vrs_own_path();
    VRS_AUTO_FREE char *path = NULL;
    if (!own_path || asprintf(&path, "%.*slibvramscope-analysis.so.%.*s",
                              (int)(vrs_file_name(own_path) - own_path), own_path,
                              (int)strcspn(VRS_VERSION, "."), VRS_VERSION) < 0)
        return;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    __typeof__(vrs_hook_namer) *get = library ? dlsym(library, "vrs_hook_namer") : NULL;
    if (get && strcmp(get()->version, VRS_VERSION) == 0)
        namer = get();
    dlerror(); /* the program must not find our error there */
}

void vrs_stack_printer_deinit(struct vrs_stack_printer *printer)
{
    vrs_map_each(slot, &printer->files) {
        struct file *file = (struct file *)(uintptr_t)slot->value;
        if (file->object)
            namer->close(file->object);
        free(file);
    }
    vrs_map_each(slot, &printer->lines)
        free((char *)(uintptr_t)slot->value);
    vrs_map_deinit(&printer->files);
    vrs_map_deinit(&printer->lines);
}

static const struct file *file_of(struct vrs_stack_printer *printer,
                                  const struct vrs_stored_module *module)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_namer);
    struct file *file = vrs_map_get_pointer(&printer->files, (uintptr_t)module, 0);
    if (file)
        return file;
    file = malloc(sizeof *file);
    if (!file || !vrs_map_put(&printer->files, (uintptr_t)module, 0, (uintptr_t)file)) {
        free(file);
        return NULL;
    }
    *file = (struct file){{module->path, *module->build_id ? module->build_id : NULL,
                           module->stamp.size_bytes, module->stamp.modified_ns}};
    if (namer && namer->open(&file->module, &file->object) != VRS_OK)
        file->object = NULL;
    return file;
}

static bool print_line(void *context, const struct vrs_source_line *found)
{
    const struct frame *frame = context;
    const struct vrs_stored_module *module = frame->module;
    vrs_print(frame->out, INDENT "%s%s", found->function ?: "??",
              found->is_inlined ? " [inlined]" : "");
    if (found->file && found->line)
        vrs_print(frame->out, " at %s:%" PRIu64 "\n", found->file, found->line);
    else if (module)
        vrs_print(frame->out, " in %s+0x%" PRIxPTR "\n", module->path, frame->pc - module->bias);
    else
        vrs_print(frame->out, " at 0x%" PRIxPTR "\n", frame->pc);
    return true;
}

/* Whether `library`, which is held open, is the build that the stack ran through, in its place. */
static bool is_still_loaded(void *library, const struct vrs_stored_module *module,
                            uintptr_t address)
{
    struct link_map *entry;
    return library && dlinfo(library, RTLD_DI_LINKMAP, &entry) == 0 &&
           entry->l_addr == module->bias && vrs_is_module_at(module, address);
}

/* The loader knows only exported functions. They are demangled if the program has the means. */
static void print_by_loader(struct frame *frame, uintptr_t address)
{
    const struct vrs_stored_module *module = frame->module;
    void *library = module->is_permanent ? NULL : dlopen(module->path, RTLD_LAZY | RTLD_NOLOAD);
    Dl_info info = {0};
    if (module->is_permanent || is_still_loaded(library, module, address))
        dladdr((void *)address, &info);
    char *(*demangle)(const char *, char *, size_t *, int *) =
        vrs_is_mangled(info.dli_sname) ? dlsym(library ?: RTLD_DEFAULT, "__cxa_demangle") : NULL;
    VRS_AUTO_FREE char *demangled = demangle ? demangle(info.dli_sname, NULL, NULL, NULL) : NULL;
    print_line(frame, &(struct vrs_source_line){demangled ?: info.dli_sname});
    if (library)
        dlclose(library);
    dlerror();
}

static bool print_frame(struct vrs_stack_printer *printer, struct frame *frame, uintptr_t address)
{
    if (!frame->module)
        return print_line(frame, &(struct vrs_source_line){0});
    const struct file *file = file_of(printer, frame->module);
    if (file && file->object)
        return namer->lookup(file->object, address - frame->module->bias, print_line, frame);
    print_by_loader(frame, address);
    return file != NULL;
}

static const char *lines_of(struct vrs_stack_printer *printer, const struct vrs_stored_stack *stack,
                            size_t index)
{
    struct frame frame = {NULL, stack->modules[index], (uintptr_t)stack->addresses[index]};
    /* A return address may already belong to the next line, or the next function. */
    uintptr_t address = frame.pc - !stack->was_interrupted[index];
    const char *known = vrs_map_get_pointer(&printer->lines, (uintptr_t)frame.module, address);
    if (known)
        return known;
    VRS_AUTO_FREE char *text = NULL;
    size_t size;
    frame.out = open_memstream(&text, &size);
    if (!frame.out)
        return NULL;
    bool is_whole = print_frame(printer, &frame, address) && !ferror(frame.out);
    return fclose(frame.out) == 0 && is_whole && text &&
                   vrs_map_put(&printer->lines, (uintptr_t)frame.module, address, (uintptr_t)text)
               ? vrs_take(text)
               : NULL;
}

bool vrs_print_stored_stack(struct vrs_stack_printer *printer, const struct vrs_stored_stack *stack,
                            FILE *out)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const char *lines = lines_of(printer, stack, i);
        if (!lines || fputs(lines, out) == EOF)
            return false;
    }
    return !stack->is_cut_short || fputs(INDENT "(the outer frames are not known)\n", out) != EOF;
}
