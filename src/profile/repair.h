/* Makes decoded rows keep the promises in profile.h and reader.h, whatever left them incomplete. */
#pragma once

#include "profile/profile.h"

/* References must already be in range. A profile with no run gets an empty one. */
void profile_repair(struct profile *profile);
