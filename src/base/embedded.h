/* Files that the build links in with spent_embed(). Each is followed by a NUL. */
#pragma once

#include "base/types.h"

#define EMBEDDED(name)                                                     \
    ({                                                                     \
        extern const u8 name##_start[], name##_end[];                      \
        (struct bytes){name##_start, (size_t)(name##_end - name##_start)}; \
    })
