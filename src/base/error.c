#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

static struct error *error_from(char *message, int code, bool usage)
{
    struct error *error = NEW(struct error);
    *error = (struct error){message, code, usage};
    return error;
}

static struct error *reworded(struct error *error, char *message)
{
    free(error->message);
    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    return error_from(FORMATTED(format), 0, false);
}

struct error *error_usage(const char *format, ...)
{
    return error_from(FORMATTED(format), 0, true);
}

struct error *error_errno(const char *format, ...)
{
    int code = errno;
    AUTO(free) char *text = FORMATTED(format);
    return error_from(text_format("%s: %s", text, strerror(code)), code, false);
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO(free) char *text = FORMATTED(format);
    return reworded(error, text_format("%s: %s", text, error->message));
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO(free) char *text = FORMATTED(format);
    return reworded(error, text_format("%s; %s", error->message, text));
}

void error_free(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}
