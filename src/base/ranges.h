/* Lists such as "0-3,8", in which the kernel gives sets of CPUs and of bits. */
#pragma once

#include "base/vec.h"

/* The numbers, for the caller to free. NULL gives none. */
u32_vec ranges_parse(const char *text);
