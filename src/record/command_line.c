#include "record/command_line.h"

#include <ctype.h>

#include "base/vec.h"

static void append_word(u8_vec *line, const char *word, size_t size)
{
    bool plain = size;
    for (size_t i = 0; i < size; i++)
        plain &= isalnum((u8)word[i]) || (u8)word[i] >= 0x80 || strchr("%+,-./:=@_", word[i]);
    if (line->count)
        vec_push(line, ' ');
    if (!plain)
        vec_push(line, '\'');
    for (size_t i = 0; i < size; i++) {
        if (word[i] == '\'')
            vec_append(line, "'\\'", 3);
        vec_push(line, (u8)word[i]);
    }
    if (!plain)
        vec_push(line, '\'');
}

char *command_line_from_bytes(struct bytes words)
{
    u8_vec line = {0};
    for (size_t at = 0; at < words.size;) {
        size_t size = strnlen((const char *)words.data + at, words.size - at);
        append_word(&line, (const char *)words.data + at, size);
        at += size + 1;
    }
    vec_push(&line, '\0');
    return (char *)line.items;
}

char *command_line_from_words(char *const *words)
{
    u8_vec line = {0};
    for (; *words; words++)
        append_word(&line, *words, strlen(*words));
    vec_push(&line, '\0');
    return (char *)line.items;
}
