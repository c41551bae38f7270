/* An annotated function as text for people. */
#pragma once

#include "formats/style.h"
#include "query/annotate.h"
#include "query/source_text.h"

enum annotation_view {
    SHOW_BOTH, /* The source, and then the assembly with its source lines in between. */
    SHOW_SOURCE,
    SHOW_ASSEMBLY,
};

struct annotation_layout {
    u32 view;      /* enum annotation_view */
    bool unfolded; /* Show even the long stretches that took no time. */
    struct source_search search;
};

void annotation_write(FILE *out, const struct profile *profile, const struct annotation *annotation,
                      const struct annotation_layout *layout, const struct style *style);
