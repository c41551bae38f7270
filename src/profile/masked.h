/* What interrupts do to kernel stacks, put right once names are known. */
#pragma once

#include "profile/profile.h"

/*
 * Moves each sample that was held off from the helper that it landed in to "[interrupts off] in FUNCTION", under the
 * function whose section had just ended. It also takes an interrupt's work from an idle task, which adds threads, and
 * its wake-ups from any task. Called once, after loading and before weighing.
 */
void profile_charge_masked_time(struct profile *profile);
