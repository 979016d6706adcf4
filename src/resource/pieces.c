#include "resource/pieces.h"

#include <stdlib.h>
#include <vramscope/resource.h>

enum {
    FIRST_CHAIN_BITS = 6,
    CHAINS_PER_PIECE = 4, /* at least: a chain of two costs a mispredicted branch */
};

/* ---- Treaps --------------------------------------------------------------------------------- */

static uint64_t priority(const struct vrs_piece *piece)
{
    return vrs_hash_step(0, (uintptr_t)piece);
}

static size_t largest_in(const struct vrs_piece *tree)
{
    return tree ? tree->largest_bytes : 0;
}

static struct vrs_piece *refresh(struct vrs_piece *tree)
{
    tree->largest_bytes =
        vrs_max(tree->bytes, vrs_max(largest_in(tree->left), largest_in(tree->right)));
    return tree;
}

static void split(enum vrs_fit fit, struct vrs_piece *tree, const struct vrs_piece *at,
                  struct vrs_piece **left, struct vrs_piece **right)
{
    if (!tree) {
        *left = *right = NULL;
    } else if (vrs_fits_better(fit, tree, at)) {
        split(fit, tree->right, at, &tree->right, right);
        *left = refresh(tree);
    } else {
        split(fit, tree->left, at, left, &tree->left);
        *right = refresh(tree);
    }
}

static struct vrs_piece *join(struct vrs_piece *left, struct vrs_piece *right)
{
    if (!left || !right)
        return left ?: right;
    if (priority(left) > priority(right)) {
        left->right = join(left->right, right);
        return refresh(left);
    }
    right->left = join(left, right->left);
    return refresh(right);
}

static struct vrs_piece **toward(enum vrs_fit fit, struct vrs_piece *tree,
                                 const struct vrs_piece *piece)
{
    return vrs_fits_better(fit, piece, tree) ? &tree->left : &tree->right;
}

static void insert(enum vrs_fit fit, struct vrs_piece **link, struct vrs_piece *piece)
{
    for (; *link && priority(*link) > priority(piece); link = toward(fit, *link, piece))
        (*link)->largest_bytes = vrs_max((*link)->largest_bytes, piece->bytes);
    split(fit, *link, piece, &piece->left, &piece->right);
    *link = refresh(piece);
}

static void erase(enum vrs_fit fit, struct vrs_piece **link, const struct vrs_piece *piece)
{
    struct vrs_piece *tree = *link;
    if (tree == piece) {
        *link = join(tree->left, tree->right);
    } else {
        erase(fit, toward(fit, tree, piece), piece);
        if (tree->largest_bytes == piece->bytes)
            refresh(tree);
    }
}

/* The tree must have one that is large enough. */
static struct vrs_piece *leftmost_fit(struct vrs_piece *tree, size_t bytes)
{
    for (;;) {
        if (tree->left && tree->left->largest_bytes >= bytes)
            tree = tree->left;
        else if (tree->bytes >= bytes || !tree->right)
            return tree;
        else
            tree = tree->right;
    }
}

static size_t tree_max(const struct vrs_piece *tree, size_t (*measure)(const struct vrs_piece *))
{
    if (!tree)
        return 0;
    return vrs_max(measure(tree),
                   vrs_max(tree_max(tree->left, measure), tree_max(tree->right, measure)));
}

/* ---- Free pieces ---------------------------------------------------------------------------- */

/* Like a floating-point number: the exponent, then the first bits. */
static size_t class_of(const struct vrs_free_pieces *pieces, size_t bytes)
{
    if (pieces->fit == VRS_FIRST_FIT)
        return 0;
    size_t units = bytes / VRS_ALIGNMENT;
    size_t exponent = (size_t)(63 - VRS_CLASS_BITS - __builtin_clzl(units | 1 << VRS_CLASS_BITS));
    return vrs_min((exponent << VRS_CLASS_BITS) + (units >> exponent), VRS_CLASS_COUNT - 1);
}

bool vrs_free_pieces_init(struct vrs_free_pieces *pieces, enum vrs_fit fit)
{
    *pieces = (struct vrs_free_pieces){fit};
    pieces->roots = calloc(class_of(pieces, SIZE_MAX) + 1, sizeof *pieces->roots);
    return pieces->roots;
}

void vrs_free_pieces_deinit(struct vrs_free_pieces *pieces)
{
    free(pieces->roots);
}

void vrs_free_pieces_add(struct vrs_free_pieces *pieces, struct vrs_piece *piece)
{
    size_t class = class_of(pieces, piece->bytes);
    if (pieces->roots[class]) {
        insert(pieces->fit, &pieces->roots[class], piece);
        return;
    }
    piece->left = piece->right = NULL;
    pieces->roots[class] = refresh(piece);
    pieces->used_classes[class / 64] |= 1UL << class % 64;
    pieces->used_words |= 1UL << class / 64;
}

void vrs_free_pieces_remove(struct vrs_free_pieces *pieces, struct vrs_piece *piece)
{
    size_t class = class_of(pieces, piece->bytes);
    if (pieces->roots[class] != piece || piece->left || piece->right) {
        erase(pieces->fit, &pieces->roots[class], piece);
        return;
    }
    pieces->roots[class] = NULL;
    uint64_t rest = pieces->used_classes[class / 64] &= ~(1UL << class % 64);
    pieces->used_words &= ~((uint64_t)!rest << class / 64);
}

struct vrs_piece *vrs_free_pieces_find(const struct vrs_free_pieces *pieces, size_t bytes)
{
    size_t class = class_of(pieces, bytes), word = class / 64;
    struct vrs_piece *tree = pieces->roots[class];
    if (tree && tree->largest_bytes >= bytes)
        return leftmost_fit(tree, bytes);
    uint64_t classes = pieces->used_classes[word] & ~1UL << class % 64;
    if (!classes) {
        uint64_t words = pieces->used_words & ~1UL << word;
        if (!words)
            return NULL;
        word = (size_t)__builtin_ctzl(words);
        classes = pieces->used_classes[word];
    }
    return leftmost_fit(pieces->roots[word * 64 + (size_t)__builtin_ctzl(classes)], bytes);
}

size_t vrs_free_pieces_max(const struct vrs_free_pieces *pieces,
                           size_t (*measure)(const struct vrs_piece *))
{
    size_t most = 0;
    for (size_t word = 0; word < VRS_CLASS_WORDS; word++)
        for (uint64_t classes = pieces->used_classes[word]; classes; classes &= classes - 1) {
            size_t class = word * 64 + (size_t)__builtin_ctzl(classes);
            most = vrs_max(most, tree_max(pieces->roots[class], measure));
        }
    return most;
}

/* ---- Live pieces ---------------------------------------------------------------------------- */

static bool make_chains(struct vrs_live_pieces *pieces, unsigned bits)
{
    size_t count = 1UL << bits;
    *pieces = (struct vrs_live_pieces){calloc(count, sizeof *pieces->chains), 64 - bits,
                                       count / CHAINS_PER_PIECE};
    return pieces->chains;
}

bool vrs_live_pieces_init(struct vrs_live_pieces *pieces)
{
    return make_chains(pieces, FIRST_CHAIN_BITS);
}

void vrs_live_pieces_deinit(struct vrs_live_pieces *pieces)
{
    free(pieces->chains);
}

/* Without memory the chains get longer, until the next try. */
void vrs_live_pieces_grow(struct vrs_live_pieces *pieces)
{
    unsigned bits = 64 - pieces->shift;
    size_t count = 1UL << bits;
    struct vrs_live_pieces grown;
    if (make_chains(&grown, bits + 1)) {
        for (size_t i = 0; i < count; i++)
            for (struct vrs_piece *piece = pieces->chains[i], *next; piece; piece = next) {
                struct vrs_piece **chain = vrs_live_pieces_chain(&grown, piece->address);
                next = piece->next;
                piece->next = *chain;
                *chain = piece;
            }
        vrs_live_pieces_deinit(pieces);
        *pieces = grown;
    }
    pieces->room = count / CHAINS_PER_PIECE;
}
