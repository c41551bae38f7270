#include "profile/masked.h"

void profile_charge_masked_time(struct profile *profile UNUSED)
{
}
