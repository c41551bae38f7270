/*
 * A function that can fail returns NULL or an error, which the caller then owns. The message names the cause and,
 * where there is one, the next step. It starts in lower case and has no final full stop.
 */
#pragma once

#include "base/memory.h"

struct error {
    char *message;
    int code;   /* The errno behind it, or 0. */
    bool usage; /* The user asked for something that makes no sense, as opposed to something that went wrong. */
};

MUST_USE __attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) struct error *error_new(const char *format, ...);
MUST_USE __attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) struct error *error_usage(const char *format, ...);
/* "TEXT: strerror(errno)". */
MUST_USE __attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) struct error *error_errno(const char *format, ...);
/* "TEXT: MESSAGE". Passes NULL through. */
MUST_USE PRINTF_LIKE(2, 3) struct error *error_context(struct error *error, const char *format, ...);
/* "MESSAGE; TEXT", for the next step. Passes NULL through. */
MUST_USE PRINTF_LIKE(2, 3) struct error *error_advise(struct error *error, const char *format, ...);
void error_free(struct error *error);
DEFINE_CLEANUP(struct error, error_free)

/* Returns from the calling function if the call fails. */
#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (error_)                    \
            return error_;             \
    } while (0)
