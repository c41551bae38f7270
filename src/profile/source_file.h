/* What the fields of a `struct source_file` mean. */
#pragma once

#include <xxhash.h>

#include "base/types.h"

enum {
    SOURCE_FILE_LIMIT = 64 << 20 /* A larger file is not taken for source. */
};

enum source_file_flags {
    SOURCE_FILE_NEWER = 1 << 0, /* When it was recorded, it had already been modified since its module was built. */
};

/* `digest` holds these eight bytes, little-endian. */
static inline u64 source_file_digest(struct bytes contents)
{
    return XXH3_64bits(contents.data, contents.size);
}
