/* Sees where a blocked thread is without stopping it. It needs the right to trace the thread. */
#pragma once

#include "collect/raw.h"

struct sleeper {
    struct registers registers; /* Only the pc and the stack pointer are known. */
    u8 stack[64 << 10];
};

/* `wait` points into `sleeper`. False if the thread is not blocked, or may not be read. */
bool sleeper_read(u32 pid, u32 tid, struct sleeper *sleeper, struct raw_wait *wait);
