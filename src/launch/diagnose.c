#include "launch/diagnose.h"

#include "base/scope.h"
#include "base/text.h"
#include "launch/environment.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    PROBE_SECONDS = 30
};

/* A probe runs in a process of its own, because a broken driver may crash or hang. */
static struct {
    FILE *out;
    const char *problem_prefix;
    bool only_problems, has_problem;
} probing;

static void print_finding(vrs_finding finding, const char *text)
{
    probing.has_problem |= finding == VRS_FINDING_PROBLEM;
    if (finding == VRS_FINDING_PROBLEM)
        vrs_print(probing.out, "  %s%s\n", probing.problem_prefix, text);
    else if (finding == VRS_FINDING_REMEDY)
        vrs_print(probing.out, "    %s\n", text);
    else if (!probing.only_problems)
        vrs_print(probing.out, "  %s\n", text);
    fflush(probing.out);
}

static bool probe(const struct vrs_installed_backend *backend, bool only_problems, FILE *out)
{
    if (!backend->table.probe)
        return true;
    probing = (__typeof__(probing)){out, only_problems ? "- " : "problem: ", only_problems, false};
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PROBE_SECONDS);
        if (vrs_environment_hook(backend) == VRS_OK)
            backend->table.probe(print_finding);
        else
            print_finding(VRS_FINDING_PROBLEM, vrs_last_error());
        _exit(probing.has_problem);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        print_finding(VRS_FINDING_PROBLEM, "no process could be started to look for the runtime");
        return false;
    }
    if (WIFSIGNALED(status)) {
        print_finding(VRS_FINDING_PROBLEM,
                      WTERMSIG(status) == SIGALRM
                          ? "the runtime hung when it was asked for its devices"
                          : "the runtime crashed when it was asked for its devices");
        print_finding(VRS_FINDING_REMEDY, "Repair or reinstall the device's driver.");
    }
    return status == 0;
}

static bool is_present(const struct vrs_runtime *runtime)
{
    return runtime->library && dlopen(runtime->library, RTLD_LAZY | RTLD_LOCAL);
}

bool vrs_diagnose_machine(const struct vrs_backends *backends, FILE *out)
{
    bool can_record = false;
    vrs_print(out, "vramscope %s\n", vrs_version());
    vrs_array_each(backend, &backends->list) {
        fputc('\n', out);
        vrs_print(out, "%s: built%s%s\n", backend->table.name,
                  backend->table.summary ? "; records " : "", backend->table.summary ?: "");
        bool is_ready = probe(backend, false, out);
        fputs(is_ready ? "  ready\n" : "", out);
        can_record |= is_ready;
    }
    vrs_array_each(reason, &backends->broken) {
        fputc('\n', out);
        vrs_print(out, "problem: %s\n", *reason);
        vrs_print(out, "  Rebuild it against this vramscope, or remove it.\n");
    }
    for (const struct vrs_runtime *runtime = vrs_known_runtimes;
         runtime < vrs_known_runtimes + VRS_KNOWN_RUNTIMES; runtime++) {
        if (vrs_backends_get(backends, runtime->backend))
            continue;
        fprintf(out, "\n%s: not in this build\n", runtime->backend);
        if (runtime->library)
            fprintf(out, "  the %s runtime (%s) was %s\n", runtime->title, runtime->library,
                    is_present(runtime) ? "found" : "not found");
        fprintf(out,
                "  To see %s memory, report it with vrs_note_alloc, or name a plug-in with "
                "--backends.\n",
                runtime->title);
    }
    return can_record;
}

void vrs_diagnose_backends(const struct vrs_backends *backends, FILE *out)
{
    vrs_array_each(backend, &backends->list)
        probe(backend, true, out);
}

void vrs_diagnose_empty_run(const struct vrs_backends *backends, FILE *out)
{
    vrs_diagnose_backends(backends, out);
    fputs("  - The command may have allocated nothing through ", out);
    vrs_array_each(backend, &backends->list)
        vrs_print(out, "%s or ", backend->table.name);
    fputs("vrs_note_alloc.\n", out);
    for (const struct vrs_runtime *runtime = vrs_known_runtimes;
         runtime < vrs_known_runtimes + VRS_KNOWN_RUNTIMES; runtime++)
        if (!vrs_backends_get(backends, runtime->backend) && is_present(runtime))
            fprintf(out, "  - It may use %s, and no back end for that was loaded.\n",
                    runtime->title);
    fputs("  - It may be static or setuid, or start its work with a clean environment, as sudo,\n"
          "    ssh and containers do. Put `vramscope run` inside those.\n"
          "  `vramscope doctor` shows what can be recorded here.\n",
          out);
}
