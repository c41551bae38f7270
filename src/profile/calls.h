/* The profile's tables about calls. */
#pragma once

#include "base/vec.h"

struct call_tables {
};
