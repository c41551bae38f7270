/* Lists that the linker gathers, so that a command or an instrument is declared wholly in its own file. */
#pragma once

/* Adds `object`, a `const struct KIND`, to the list of its kind. */
#define REGISTER(kind, object)                                                                                      \
    static const struct kind *const registered_##object __attribute__((used, retain, section("registry_" #kind))) = \
        &object

/* At file scope, before registry_each. */
#define DECLARE_REGISTRY(kind)                                                       \
    extern const struct kind *const __start_registry_##kind[] __attribute__((weak)); \
    extern const struct kind *const __stop_registry_##kind[] __attribute__((weak))

/* Visits a `const struct KIND *const *` for each member, in link order. */
#define registry_each(member, kind) \
    for (const struct kind *const *member = __start_registry_##kind; member < __stop_registry_##kind; member++)
