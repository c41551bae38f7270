#include "cli/terminal.h"

#include <sys/ioctl.h>

#include "base/text.h"

enum {
    DEFAULT_WIDTH = 80,
    MAX_WIDTH = 2000
};

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool locale_is_utf8(void)
{
    const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "C";
    return strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8");
}

static u32 width_of(int fd)
{
    u64 columns = strtoul(variable("COLUMNS") ?: "0", NULL, 10);
    struct winsize size;
    if (!columns && !ioctl(fd, TIOCGWINSZ, &size))
        columns = size.ws_col ?: DEFAULT_WIDTH;
    return (u32)min_u64(columns, MAX_WIDTH);
}

bool terminal_takes_escapes(FILE *stream)
{
    return isatty(fileno(stream)) && strcmp(variable("TERM") ?: "dumb", "dumb") != 0;
}

struct style terminal_style(FILE *stream)
{
    return (struct style){
        .width = width_of(fileno(stream)),
        .colour = terminal_takes_escapes(stream) && !variable("NO_COLOR"),
        .unicode = locale_is_utf8(),
    };
}

static void print_message(enum ink ink, const char *label, const char *text)
{
    struct style style = terminal_style(stderr);
    AUTO(free) char *clean = text_clean(text);
    fflush(stdout);
    fprintf(stderr, "%s%s%s %s\n", style_ink(&style, ink), label, style_ink(&style, INK_PLAIN), clean);
}

void print_error(const struct error *error)
{
    print_message(INK_BAD, "spent:", error->message);
}

void print_warning(const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    print_message(INK_WARNING, "spent: warning:", text);
}

void print_note(const char *format, ...)
{
    AUTO(free) char *text = FORMATTED(format);
    print_message(INK_DIM, "spent:", text);
}
