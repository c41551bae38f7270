/* Imports the input as a perf.data file, through the recorder and the unwinder. */
#include <fcntl.h>

#include "formats/perf/import.h"

static void ignore_progress(void *context UNUSED, u64 samples UNUSED)
{
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    AUTO(close) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const struct record_options options = {.repeats = 1};
    AUTO(recording_free) struct recording *recording = NULL;
    if (recording_open(fd, &options, &recording))
        abort();
    error_free(
        perf_import((struct bytes){data, size}, recording, &(struct import_progress){.update = ignore_progress}));
    return 0;
}
