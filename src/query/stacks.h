/* Stacks as people read them: functions, the inlined ones included unless `no_inline`. */
#pragma once

#include "profile/profile.h"

/* The frame's innermost location, or with `no_inline` its outermost. */
static inline u32 frame_location(const struct profile *profile, u32 frame, bool no_inline)
{
    u32 location = profile->frames.items[frame].location;
    while (no_inline && profile->locations.items[location].caller)
        location = profile->locations.items[location].caller;
    return location;
}

static inline u32 frame_function(const struct profile *profile, u32 frame, bool no_inline)
{
    return profile->locations.items[frame_location(profile, frame, no_inline)].function;
}

/* The function that has the stack's self time. */
static inline u32 stack_function(const struct profile *profile, u32 stack, bool no_inline)
{
    return frame_function(profile, profile->stacks.items[stack].frame, no_inline);
}

/* Visits the id of each of the frame's locations, from the innermost. */
#define frame_each_location(location, profile, frame, no_inline)             \
    for (u32 location = frame_location(profile, frame, no_inline); location; \
         (location) = (profile)->locations.items[location].caller)

/* Appends the frame's functions, from the outermost. */
void frame_append_functions(const struct profile *profile, u32 frame, bool no_inline, u32_vec *functions);

/* Each replaces the vector's contents with the stack's locations or functions, from the root to the leaf. */
void stack_locations(const struct profile *profile, u32 stack, bool no_inline, u32_vec *locations);
void stack_functions(const struct profile *profile, u32 stack, bool no_inline, u32_vec *functions);

/* The part of a C++ or Rust name that lies between any return type and its parameters. */
struct bytes qualified_name(const char *name);

/* Whether `name` means the function: its whole name, or that without its parameters or without its scopes. */
bool function_is_named(const struct profile *profile, u32 function, const char *name);
