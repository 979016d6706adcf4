/* residency GROUP: runs a group of tests in the working folder.
 * residency echo FILE: reads a static memory report, and prints it. */
#include "rig.h"

static int echo(const char *path)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "rb");
    if (!file)
        return 2;
    size_t bytes = fread(text, 1, sizeof text, file);
    fclose(file);
    vrs_static_memory *report;
    char *json = NULL;
    vrs_status status = vrs_static_memory_from_json(text, bytes, &report)
                            ?: vrs_static_memory_to_json(report, &json);
    puts(json ?: vrs_last_error());
    free(json);
    vrs_static_memory_destroy(report);
    return status == VRS_OK ? 0 : 2;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } groups[] = {{"placement", test_placement}, {"report", test_report},
                  {"rules", test_rules},         {"faults", test_faults},
                  {"random", test_random},       {"threads", test_threads}};
    if (argc == 3)
        return echo(argv[2]);
    for (size_t i = 0; argc == 2 && i < VRS_COUNT(groups); i++)
        if (strcmp(argv[1], groups[i].name) == 0) {
            make_checkpoint();
            return groups[i].run();
        }
    return 2;
}
