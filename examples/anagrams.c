/*
 * Finds the largest family of anagrams among some made-up words. It sorts a great deal, so sorting looks like the thing
 * to speed up. Profile it first.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 250000,
    LONGEST = 9,
    BUCKETS = 65536
};

struct family {
    char letters[LONGEST + 1];
    int members;
    struct family *next;
};

static struct family families[WORDS], *buckets[BUCKETS];
static size_t family_count;

static void invent_word(char *word)
{
    static const char letters[] = "eeeetttaaaooiinnsshhrrdlcumwfgypbvk";
    int length = 4 + rand() % (LONGEST - 3);
    for (int i = 0; i < length; i++)
        word[i] = letters[rand() % (sizeof letters - 1)];
    word[length] = 0;
}

static int compare_letters(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

static int compare_families(const void *a, const void *b)
{
    return ((const struct family *)b)->members - ((const struct family *)a)->members;
}

/* Sums fall in a narrow range, so most buckets stay empty. `hash * 31 + *letters` is the cure. */
static unsigned hash_letters(const char *letters)
{
    unsigned hash = 0;
    for (; *letters; letters++)
        hash = hash + *letters;
    return hash % BUCKETS;
}

static int same_letters(const char *a, const char *b)
{
    for (; *a == *b; a++, b++)
        if (!*a)
            return 1;
    return 0;
}

static struct family *find_family(const char *letters)
{
    struct family **bucket = &buckets[hash_letters(letters)];
    for (struct family *family = *bucket; family; family = family->next)
        if (same_letters(family->letters, letters))
            return family;

    struct family *family = &families[family_count++];
    strcpy(family->letters, letters);
    family->next = *bucket;
    return *bucket = family;
}

static void add_word(char *word)
{
    qsort(word, strlen(word), 1, compare_letters);
    find_family(word)->members++;
}

int main(void)
{
    for (int i = 0; i < WORDS; i++) {
        char word[LONGEST + 1];
        invent_word(word);
        add_word(word);
    }
    qsort(families, family_count, sizeof *families, compare_families);
    printf("%d of %d words are anagrams of \"%s\"\n", families[0].members, WORDS, families[0].letters);
}
