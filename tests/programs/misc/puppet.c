/* Does what the lines of a FIFO say, so that a test decides when each thing happens. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vramscope/annotate.h>

static vrs_heap *heap;
static volatile uintptr_t blocks;

__attribute__((noinline)) static void load_weights(size_t bytes)
{
    vrs_note_alloc(heap, (void *)((blocks + 1) << 32), bytes, NULL);
    blocks++;
}

__attribute__((noinline)) static void churn(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vrs_note_alloc(heap, (void *)4096, 256, NULL);
        vrs_note_free(heap, (void *)4096, NULL);
    }
}

int main(int argc, char **argv)
{
    FILE *orders = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!orders)
        return 2;
    heap = vrs_heap_register("pool", VRS_SPACE_DEVICE, 0);
    size_t number = 0;
    for (char line[256]; fgets(line, sizeof line, orders); fflush(stdout)) {
        char *rest = line, *verb = strsep(&rest, " ");
        number = strtoull(rest ?: "0", NULL, 10);
        if (!strcmp(verb, "load"))
            load_weights(number);
        else if (!strcmp(verb, "drop"))
            vrs_note_free(heap, (void *)(blocks-- << 32), NULL);
        else if (!strcmp(verb, "churn"))
            churn(number);
        else if (!strcmp(verb, "fail"))
            vrs_note_failure(heap, number, 0);
        else if (!strcmp(verb, "ask"))
            printf("heard %s", fgets(line, sizeof line, stdin) ?: "the end\n");
        else if (!strcmp(verb, "count"))
            for (size_t i = 1; i <= number; i++)
                fprintf(i % 2 ? stdout : stderr, "\033[32mline %zu\033[0m of tty %d\n", i,
                        isatty(STDOUT_FILENO));
        else
            break;
    }
    fclose(orders);
    return (int)number;
}
