#include "record/state.h"

DECLARE_REGISTRY(instrument);

static char **find_variable(const environment *variables, const char *name)
{
    size_t length = strlen(name);
    vec_each (variable, variables)
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            return variable;
    return NULL;
}

const char *environment_get(const environment *variables, const char *name)
{
    char **variable = find_variable(variables, name);
    return variable ? *variable + strlen(name) + 1 : NULL;
}

void environment_set(environment *variables, const char *name, const char *value)
{
    char *text = text_format("%s=%s", name, value), **variable = find_variable(variables, name);
    if (variable) {
        free(*variable);
        *variable = text;
    } else {
        vec_push(variables, text);
    }
}

struct error *recorder_open_instruments(struct recorder *recorder, environment *variables)
{
    registry_each (kind, instrument) {
        void *self = NULL;
        TRY((*kind)->open(recorder, variables, &self));
        if (self)
            vec_push(&recorder->instruments, {*kind, self});
    }
    return NULL;
}
