/* What the locks agent exports for locks that a program declares through ITT. The ITT agent finds them with dlsym(). */
#pragma once

void spent_lock_named(void *lock, const char *name);
void spent_lock_destroyed(void *lock);
void spent_lock_waiting(void *lock);
void spent_lock_cancelled(void *lock);
void spent_lock_acquired(void *lock);
void spent_lock_released(void *lock);
