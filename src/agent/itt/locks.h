/* Passes the locks that a program declares on to the agent of --locks. */
#pragma once

/* The ITT function of that name, without its prefix; or NULL if it is not about locks, or they are not recorded. */
__attribute__((visibility("hidden"))) void *itt_lock_function(const char *name, int group);
