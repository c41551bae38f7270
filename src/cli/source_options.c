#include "cli/source_options.h"

#include "query/source_text.h"

const struct option_group source_option_group = {
    "Finding source",
    OPTIONS(
        {"source-dir", 0, "DIR", "Look for source files under this folder too",
         FIELD(struct source_search, directories)},
        {"source-map", 0, "OLD=NEW", "Read paths that start with OLD from NEW", FIELD(struct source_search, remaps)}),
};
