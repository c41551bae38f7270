/* Time with interrupts off, which a timer can only sample once they are back on. */
#pragma once

#include "profile/profile.h"

/*
 * Moves each sample that was held off from the helper that it landed in to "[interrupts off] in FUNCTION", under the
 * function whose section had just ended. It also takes wake-ups by an interrupt from the task that was interrupted.
 * Called once, after loading and before weighing.
 */
void profile_charge_masked_time(struct profile *profile);
