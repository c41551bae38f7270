#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/random.h"
#include "profile/decode.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/writer.h"
#include "promises.h"
#include "unit.h"

#define assert_ok(call) assert_string_equal(message_of(call), "")

static const char *message_of(const struct error *error)
{
    return error ? error->message : "";
}

static u8_vec contents_of(int fd)
{
    u8_vec file = {0};
    assert_true(file_read(&file, "/proc/self/fd/%d", fd));
    return file;
}

static struct bytes first_bytes(const u8_vec *file, size_t size)
{
    return (struct bytes){file->items, size};
}

static struct profile *parsed(struct bytes file)
{
    struct profile *profile = NULL;
    assert_ok(profile_parse(file, &profile));
    assert_null(broken_promise(profile));
    return profile;
}

static void assert_refused(struct bytes file, const char *words)
{
    struct profile *profile = NULL;
    AUTO(error_free) struct error *error = profile_parse(file, &profile);
    assert_non_null(strstr(message_of(error), words));
}

static bool has_note(const struct profile *profile, const char *words)
{
    vec_each (note, &profile->notes)
        if (strstr(profile_text(profile, note->text), words))
            return true;
    return false;
}

/* With `wild`, references may point anywhere. */
static void fill_row(struct profile *profile, const struct schema_table *table, size_t id, u64 *seed, bool wild)
{
    for (const struct schema_column *column = table->columns; column < table->columns + table->column_count; column++) {
        u64 value = random_next(seed);
        value >>= random_below(seed, 64);
        const struct schema_table *target = column->refers_to ? table_named(column->refers_to) : NULL;
        if (target == table && !wild)
            value = random_below(seed, id);
        else if (column->refers_to)
            value =
                random_below(seed, (target ? schema_rows(target, profile)->count : strings_count(&profile->strings)) +
                                       (wild ? 3 : 0));
        column_set(column, table_row_at(table, profile, id), value);
    }
}

static void add_random_rows(struct profile *profile, struct writer *writer, u64 *seed, size_t most, bool wild)
{
    for (u64 count = random_below(seed, most); count; count--) {
        u64 text[2] = {random_next(seed), random_next(seed)};
        strings_add_bytes(&profile->strings, text, random_below(seed, sizeof text));
    }
    registry_each (table, schema_table) {
        struct any_vec *rows = schema_rows(*table, profile);
        size_t before = rows->count;
        any_vec_resize(rows, before + random_below(seed, most), (*table)->row_size);
        for (size_t id = (*table)->kind == TABLE_REFERENCED; id < rows->count; id++) {
            if (id < before && random_below(seed, 4))
                continue;
            fill_row(profile, *table, id, seed, wild);
            writer_touch(writer, rows, (u32)id);
        }
    }
}

/* Writes three batches, and returns everything that was written, with the streamed rows put back. */
static struct profile *write_random(int fd, u64 seed, size_t most, bool wild)
{
    struct profile *profile = profile_new();
    AUTO(profile_free) struct profile *streamed = profile_new();
    AUTO(writer_free) struct writer *writer = NULL;
    assert_ok(writer_open(fd, profile, &writer));
    for (int batch = 0; batch < 3; batch++) {
        add_random_rows(profile, writer, &seed, most, wild);
        registry_each (table, schema_table) {
            const struct any_vec *rows = schema_rows(*table, profile);
            if ((*table)->kind == TABLE_STREAMED && rows->count)
                memcpy(any_vec_extend(schema_rows(*table, streamed), rows->count, (*table)->row_size), rows->items,
                       rows->count * (*table)->row_size);
        }
        assert_ok(writer_flush(writer));
        assert_int_equal(profile->samples.count, 0);
    }
    registry_each (table, schema_table) {
        if ((*table)->kind == TABLE_STREAMED) {
            vec_free(schema_rows(*table, profile));
            *schema_rows(*table, profile) = *schema_rows(*table, streamed);
            *schema_rows(*table, streamed) = (struct any_vec){0};
        }
    }
    return profile;
}

static void assert_same_rows(const struct profile *a, const struct profile *b)
{
    assert_int_equal(strings_count(&a->strings), strings_count(&b->strings));
    for (u32 id = 0; id < strings_count(&a->strings); id++)
        assert_memory_equal(profile_text(a, id), profile_text(b, id), strings_bytes(&a->strings, id).size + 1);
    registry_each (table, schema_table) {
        size_t count = schema_rows(*table, a)->count;
        assert_int_equal(count, schema_rows(*table, b)->count);
        if (count)
            assert_memory_equal(table_row_at(*table, a, 0), table_row_at(*table, b, 0), count * (*table)->row_size);
    }
}

static void every_table_comes_back_as_written(void **state UNUSED)
{
    for (u64 seed = 0; seed < 40; seed++) {
        AUTO(close) int fd = memfd_create("recording", 0);
        AUTO(profile_free) struct profile *written = write_random(fd, seed, seed ? 2 * seed : 20000, false);
        AUTO(vec_free) u8_vec file = contents_of(fd);
        AUTO(profile_free) struct profile *read = profile_new();
        struct whole_part whole;
        assert_ok(profile_decode(first_bytes(&file, file.count), 4, read, &whole));
        assert_int_equal(whole.rest, CHUNK_WHOLE);
        assert_same_rows(written, read);
    }
}

static void nonsense_loads_and_merges_within_the_promises(void **state UNUSED)
{
    AUTO(profile_free) struct profile *whole = profile_new();
    AUTO(merger_free) struct merger *merger = merger_new(whole);
    size_t samples = 0;
    for (u64 seed = 0; seed < 100; seed++) {
        AUTO(close) int fd = memfd_create("recording", 0);
        profile_free(write_random(fd, seed, 1 + seed / 3, true));
        AUTO(vec_free) u8_vec file = contents_of(fd);
        AUTO(profile_free) struct profile *part = parsed(first_bytes(&file, file.count));
        samples += part->samples.count;
        merger_add(merger, part);
    }
    assert_null(broken_promise(whole));
    assert_int_equal(whole->samples.count, samples);
}

/* One sample a batch, in main > work, on a thread that never ends. `ends` gets the size after each batch. */
static u8_vec small_recording(const char *work, size_t batches, size_t *ends)
{
    AUTO(close) int fd = memfd_create("recording", 0);
    AUTO(profile_free) struct profile *profile = profile_new();
    AUTO(writer_free) struct writer *writer = NULL;
    assert_ok(writer_open(fd, profile, &writer));
    u32 named = profile_bracketed_frame(profile, work);
    u32 module = profile_module(profile, (struct module){.name = profile_string(profile, "app")});
    u32 stack = profile_stack(profile, profile_stack(profile, 0, profile_frame(profile, module, 0x1a0)), named);
    vec_push(&profile->runs, {.cpus = 1});
    vec_push(&profile->processes, {.run = 1});
    vec_push(&profile->threads, {.process = 1});
    for (size_t batch = 0; batch < batches; batch++) {
        vec_push(&profile->samples, {.time = (batch + 1) * NS_PER_S, .thread = 1, .stack = stack, .periods = 1});
        profile->runs.items[1].flags = batch + 1 == batches ? RUN_FINISHED : 0;
        profile->runs.items[1].duration = batch + 1 == batches ? batches * NS_PER_S : 0;
        writer_touch(writer, &profile->runs, 1);
        assert_ok(writer_flush(writer));
        if (ends)
            ends[batch] = (size_t)lseek(fd, 0, SEEK_CUR);
    }
    return contents_of(fd);
}

static void a_cut_or_a_flipped_bit_loses_only_what_follows(void **state UNUSED)
{
    size_t ends[4];
    AUTO(vec_free) u8_vec file = small_recording("work", COUNT_OF(ends), ends);
    for (size_t at = 12, batches = 0; at < file.count; at++) {
        batches += at == ends[batches];
        AUTO(profile_free) struct profile *cut = parsed(first_bytes(&file, at));
        file.items[at] ^= 1 << at % 8;
        AUTO(profile_free) struct profile *damaged = parsed(first_bytes(&file, file.count));
        file.items[at] ^= 1 << at % 8;
        assert_int_equal(cut->samples.count, batches);
        assert_int_equal(damaged->samples.count, batches);
        assert_true(has_note(cut, "partial") && has_note(damaged, "partial"));
        if (batches)
            assert_int_equal(cut->threads.items[1].end, batches * NS_PER_S);
    }
    AUTO(profile_free) struct profile *whole = parsed(first_bytes(&file, file.count));
    assert_int_equal(whole->notes.count, 0);
}

static const char *frame_name(const struct profile *profile, u32 frame)
{
    u32 function = profile->locations.items[profile->frames.items[frame].location].function;
    return profile_text(profile, profile->functions.items[function].name);
}

static void a_name_can_be_added_afterwards(void **state UNUSED)
{
    AUTO(vec_free) u8_vec file = small_recording("work", 2, NULL);
    AUTO(profile_free) struct profile *before = parsed(first_bytes(&file, file.count));
    assert_string_equal(frame_name(before, 2), "app+0x1a0");

    AUTO(close) int fd = memfd_create("recording", 0);
    assert_true(file_write_all(fd, file.items, file.count) && file_write_all(fd, "torn", 4));
    AUTO(profile_free) struct profile *profile = NULL;
    AUTO(writer_free) struct writer *writer = NULL;
    assert_ok(writer_resume(fd, &profile, &writer));
    assert_int_equal(profile->frames.items[2].location, 0);
    u32 function = profile_function(profile, (struct function){.name = profile_string(profile, "main")});
    profile->frames.items[2].location = profile_location(profile, (struct location){.function = function});
    writer_touch(writer, &profile->frames, 2);
    assert_ok(writer_flush(writer));

    AUTO(vec_free) u8_vec longer = contents_of(fd);
    AUTO(profile_free) struct profile *after = parsed(first_bytes(&longer, longer.count));
    assert_string_equal(frame_name(after, 2), "main");
    assert_int_equal(after->samples.count, 2);
    assert_int_equal(after->notes.count, 0);
}

static void merging_shares_what_is_the_same(void **state UNUSED)
{
    AUTO(profile_free) struct profile *whole = profile_new();
    AUTO(merger_free) struct merger *merger = merger_new(whole);
    const char *const leaves[] = {"solve", "wait", "solve"};
    for (size_t i = 0; i < COUNT_OF(leaves); i++) {
        AUTO(vec_free) u8_vec file = small_recording(leaves[i], 1, NULL);
        AUTO(profile_free) struct profile *part = parsed(first_bytes(&file, file.count));
        merger_add(merger, part);
    }
    assert_int_equal(whole->stacks.count, 1 + 3);
    for (u32 i = 0; i < COUNT_OF(leaves); i++) {
        const struct sample *sample = &whole->samples.items[i];
        assert_string_equal(frame_name(whole, whole->stacks.items[sample->stack].frame), leaves[i]);
        assert_int_equal(whole->processes.items[whole->threads.items[sample->thread].process].run, i + 1);
    }
}

#define BYTES(literal) ((struct bytes){(const u8 *)(literal), sizeof(literal) - 1})

static void unknown_tables_and_columns_are_skipped(void **state UNUSED)
{
    AUTO(vec_free) u8_vec file = {0};
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    chunk_put_file_header(&file);
    chunk_put(&file, compressor, "moods", 1, 0, BYTES("anything"));
    chunk_put(&file, compressor, "runs", 1, CHUNK_COMMITS, BYTES("colour\0\0\2\7\7cpus\0\0\1\5flags\0\0\1\1"));
    ZSTD_freeCCtx(compressor);
    AUTO(profile_free) struct profile *profile = parsed(first_bytes(&file, file.count));
    assert_memory_equal(&profile->runs.items[1], (&(const struct run){.cpus = 5, .flags = RUN_FINISHED}),
                        offsetof(struct run, flags) + sizeof(u32));
}

static void other_files_and_bombs_are_refused(void **state UNUSED)
{
    assert_refused(BYTES(""), "empty");
    assert_refused(BYTES("\177ELF and so on and on"), "not a recording");
    assert_refused(BYTES("PERFILE2h\0\0\0\0\0\0\0"), "spent import");
    assert_refused(BYTES("\x89SPENT\r\n\2\0\0\0"), "newer spent");

    AUTO(vec_free) u8_vec file = {0};
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    chunk_put_file_header(&file);
    for (int i = 0; i < 2000; i++)
        chunk_put(&file, compressor, "samples", CHUNK_MAX_ROWS, CHUNK_COMMITS, BYTES(""));
    ZSTD_freeCCtx(compressor);
    assert_refused(first_bytes(&file, file.count), "limit");
}

static void a_full_disk_is_an_error(void **state UNUSED)
{
    AUTO(close) int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    AUTO(profile_free) struct profile *profile = profile_new();
    struct writer *writer = NULL;
    AUTO(error_free) struct error *error = writer_open(fd, profile, &writer);
    assert_string_equal(message_of(error), "cannot write the recording: No space left on device");
}

static u8_vec file_of_events_and_threads(u32 events, u32 threads)
{
    AUTO(profile_free) struct profile *profile = profile_new();
    vec_push(&profile->runs, {.flags = RUN_FINISHED});
    vec_push(&profile->processes, {.run = 1});
    while (events--)
        vec_push(&profile->events, {.period = events});
    while (threads--)
        vec_push(&profile->threads, {.process = 1, .tid = threads});
    AUTO(close) int fd = memfd_create("recording", MFD_CLOEXEC);
    AUTO(writer_free) struct writer *writer = NULL;
    assert_ok(writer_open(fd, profile, &writer));
    assert_ok(writer_flush(writer));
    return contents_of(fd);
}

static void many_events_in_many_threads_are_refused(UNUSED void **state)
{
    AUTO(vec_free) u8_vec large = file_of_events_and_threads(64, 100000);
    profile_free(parsed(first_bytes(&large, large.count)));
    AUTO(vec_free) u8_vec product = file_of_events_and_threads(4000, 100000);
    assert_refused(first_bytes(&product, product.count), "4000 events and 100000 threads");
    AUTO(vec_free) u8_vec events = file_of_events_and_threads(5000, 1);
    assert_refused(first_bytes(&events, events.count), "limit of 4096");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_events_in_many_threads_are_refused),
        cmocka_unit_test(every_table_comes_back_as_written),
        cmocka_unit_test(nonsense_loads_and_merges_within_the_promises),
        cmocka_unit_test(a_cut_or_a_flipped_bit_loses_only_what_follows),
        cmocka_unit_test(a_name_can_be_added_afterwards),
        cmocka_unit_test(merging_shares_what_is_the_same),
        cmocka_unit_test(unknown_tables_and_columns_are_skipped),
        cmocka_unit_test(other_files_and_bombs_are_refused),
        cmocka_unit_test(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
