#include "record/jit_runtime.h"

#include <fnmatch.h>
#include <string.h>

/* The first match counts. */
static const struct jit_runtime runtimes[] = {
    {"@(node|nodejs|libnode.so*)",
     "To see JavaScript functions, run node with --perf-basic-prof --interpreted-frames-native-stack.", false},
    {"libjvm.so",
     "To see Java methods, run java 17 or later with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
     "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` before the recording ends.",
     false},
    {"libcoreclr.so", "To see .NET methods, set DOTNET_PerfMapEnabled=1.", false},
    {"beam.smp", "To see Erlang functions, run erl with +JPperf true.", false},
    {"?(lib)python@(2.[0-9]|3.[0-9]|3.1[01])?([a-z.]*)",
     "This Python is too old to show its own functions, so these are the interpreter's. Use 3.12 or later, with -X "
     "perf.",
     true},
    {"?(lib)python3.[1-9][0-9]?([a-z.]*)",
     "To see Python functions, run python with -X perf, or set PYTHONPERFSUPPORT=1.", true},
};

const struct jit_runtime *jit_runtime_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (fnmatch(runtimes[i].pattern, basename(path), FNM_EXTMATCH) == 0)
            return &runtimes[i];
    return NULL;
}
