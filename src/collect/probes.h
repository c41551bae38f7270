/* What this user can do on this machine, found by asking the kernel. Nothing is changed. */
#pragma once

#include "base/strings.h"

struct probe_result {
    const char *name;
    bool works;
    const char *detail; /* What it gives, or why it does not. */
    const char *remedy; /* The smallest step that would make it work; or NULL. */
};

/* The sources come first, from the least privileged. Text lasts as long as the findings. */
struct probe_findings {
    VEC(struct probe_result) results;
    const char *source; /* The one that a recording would use; or NULL. */
    struct strings strings;
};

void probes_run(struct probe_findings *findings);
void probe_findings_free(struct probe_findings *findings);

static inline void cleanup_probe_findings_free(struct probe_findings *findings)
{
    probe_findings_free(findings);
}
