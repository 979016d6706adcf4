/* The tables that describe a command. They give its parsing and --help, and manual/ makes its man
 * page, its part of docs/commands.md and its completions from them. Texts mark code with `...`. */
#pragma once

#include "base/array.h"

#include <argp.h>
#include <stdio.h>

enum {
    VRS_EXIT_OK = 0,
    VRS_EXIT_FINDING = 1,
    VRS_EXIT_ERROR = 2,
};

enum vrs_term_kind {
    VRS_TERM_TEXT,
    VRS_TERM_FILE,
    VRS_TERM_STREAM, /* a file that is read, for which - is standard input */
    VRS_TERM_FOLDER,
    VRS_TERM_COMMAND, /* with its arguments, so that our options end at it */
    VRS_TERM_CHOICE,
    VRS_TERM_CHOICES, /* joined by commas */
};

/* A word in capitals that stands for an operand or for an option's value. */
struct vrs_term {
    const char *word;
    enum vrs_term_kind kind;
    const char *meaning;                 /* follows the word and the choices; may be NULL */
    const char *(*choice)(size_t index); /* NULL past the last */
};

struct vrs_example {
    const char *purpose, *line;
};

struct vrs_command {
    const char *program; /* NULL for vramscope */
    const char *name;    /* NULL if it is the whole program */
    const char *summary, *usage, *description;

    const struct argp_option *options[2]; /* the second may be NULL */
    argp_parser_t parse;                  /* for its own keys and ARGP_KEY_SUCCESS; may be NULL */
    const struct vrs_term *terms;         /* beside the shared ones; may be NULL */
    struct {
        const char *term; /* NULL if it takes none */
        size_t count;     /* 0 for one or more */
        const char *missing, *surplus;
    } operands;

    const char *finding;            /* when the exit status is 1; NULL for never */
    const char *statuses;           /* in place of the usual sentence; may be NULL */
    struct vrs_example examples[4]; /* the last stays zeroed */
    int (*run)(int argc, char **argv);
};

/* Those that several commands use. A list of terms ends with a zeroed one. */
extern const struct vrs_term vrs_shared_terms[];

/* "vramscope report" */
struct vrs_title {
    char text[48];
} vrs_command_title(const struct vrs_command *command);

/* Its tables as one, with --help. A row without a name is a heading. */
struct vrs_options {
    struct argp_option items[48];
    size_t count;
} vrs_command_options(const struct vrs_command *command);

/* Its short form, or '\0'. */
static inline char vrs_option_letter(const struct argp_option *option)
{
    return (char)(option->key < 128 ? option->key : 0);
}

/* "-o, --output FILE" */
struct vrs_title vrs_option_title(const struct argp_option *option);

/* The term that `text`, such as "BACKEND,...", begins with. NULL if there is none, or no `text`. */
const struct vrs_term *vrs_find_term(const struct vrs_command *command, const char *text);

/* Whether the term has an explanation, and the command's usage or options need it. */
bool vrs_explains_term(const struct vrs_command *command, const struct vrs_term *term);

struct vrs_paragraph {
    char text[1024];
};

struct vrs_paragraph vrs_command_synopsis(const struct vrs_command *command);
struct vrs_paragraph vrs_list_choices(const struct vrs_term *term); /* "a, b or c" */
struct vrs_paragraph vrs_explain_term(const struct vrs_term *term); /* "SIZE is ..." */
struct vrs_paragraph vrs_explain_statuses(const struct vrs_command *command);
