/* The profile's tables about locks. */
#pragma once

#include "base/vec.h"

struct lock_tables {
};
