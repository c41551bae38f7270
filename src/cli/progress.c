#include "cli/progress.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/terminal.h"

#define QUIET_NS (400 * NS_PER_MS)
#define FRAME_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

struct progress {
    pthread_t thread;
    pthread_mutex_t lock; /* Guards `text` and `finished`. */
    pthread_cond_t wake;
    char *text;
    bool finished;
    struct style style;
    u64 start;
};

static bool in_foreground(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw(const struct progress *progress, u64 frame)
{
    static const char *const dots[] = {"⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"}, *const strokes[] = {"|", "/", "-",
                                                                                                    "\\"};
    const struct style *style = &progress->style;
    AUTO(free) char *line = text_format("%s (%.0f s)", progress->text, seconds_of(clock_now() - progress->start));
    AUTO(free) char *shown = text_shorten(line, excess(style->width, 3));
    fprintf(stderr, ERASE_LINE "%s%s%s %s", style_ink(style, INK_BAR),
            style->unicode ? dots[frame % COUNT_OF(dots)] : strokes[frame % COUNT_OF(strokes)],
            style_ink(style, INK_PLAIN), shown);
}

/* False if the step finished first. */
static bool sleep_for(struct progress *progress, u64 ns)
{
    u64 end = clock_now() + ns;
    struct timespec deadline = {(time_t)(end / NS_PER_S), (long)(end % NS_PER_S)};
    while (!progress->finished)
        if (pthread_cond_clockwait(&progress->wake, &progress->lock, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT)
            break;
    return !progress->finished;
}

static void *animate(void *argument)
{
    struct progress *progress = argument;
    u64 frames = 0;
    pthread_mutex_lock(&progress->lock);
    for (u64 pause = QUIET_NS; sleep_for(progress, pause); pause = FRAME_NS)
        if (in_foreground())
            draw(progress, frames++);
    pthread_mutex_unlock(&progress->lock);
    if (frames)
        fputs(ERASE_LINE, stderr);
    return NULL;
}

/* The thread takes no signals, which the recorder reads from a descriptor. */
static bool start_thread(struct progress *progress)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failed = pthread_create(&progress->thread, NULL, animate, progress);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failed;
}

struct progress *progress_start(const char *format, ...)
{
    if (!terminal_takes_escapes(stderr))
        return NULL;
    struct progress *progress = NEW(struct progress);
    *progress = (struct progress){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .text = FORMATTED(format),
        .style = terminal_style(stderr),
        .start = clock_now(),
    };
    if (start_thread(progress))
        return progress;
    free(progress->text);
    free(progress);
    return NULL;
}

void progress_update(struct progress *progress, const char *format, ...)
{
    if (!progress)
        return;
    pthread_mutex_lock(&progress->lock);
    free(progress->text);
    progress->text = FORMATTED(format);
    pthread_mutex_unlock(&progress->lock);
}

void progress_finish(struct progress *progress)
{
    if (!progress)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->finished = true;
    pthread_cond_signal(&progress->wake);
    pthread_mutex_unlock(&progress->lock);
    pthread_join(progress->thread, NULL);
    free(progress->text);
    free(progress);
}
