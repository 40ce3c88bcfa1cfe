#include "base/units.h"
#include "job/workload.h"

#include "check.h"

TEST(a_chosen_phase_brings_its_files_along_unmeasured)
{
    CLEANUP(workload_free) struct workload workload;
    struct error error;
    assert_int_equal(
        workload_plan(&workload, &(struct workload_options){.phases = "rand-read,stat"}, &error),
        0);
    const char *const names[] = {"create", "stat", "seq-write", "rand-read"};
    assert_int_equal(workload.phases.count, LENGTH(names));
    for (size_t i = 0; i < LENGTH(names); i++) {
        assert_string_equal(workload.phases.items[i].name, names[i]);
        assert_int_equal(workload.phases.items[i].measured, i % 2);
    }
    assert_int_equal(workload_space(&workload), 4 * KIB * 2000 + 64 * MIB);
}

TEST(every_plan_reads_only_whole_blocks_that_it_wrote)
{
    unsigned accepted = 0;
    for (uint64_t seed = 1, round = 0; round < 5000; round++) {
        struct workload_options options = {
            .name = "direct",
            .file_size = random_next(&seed) >> (34 + random_below(&seed, 30)),
            .block_size = random_below(&seed, 2) * (256 << random_below(&seed, 14)),
            .depth = random_below(&seed, 3),
        };
        CLEANUP(workload_free) struct workload workload;
        struct error error = {""};
        if (workload_plan(&workload, &options, &error) < 0) {
            assert_non_null(strchr(error.text, ';')); /* the cause, then the cure */
            continue;
        }
        accepted++;
        FOR_EACH (phase, workload.phases) {
            assert_int_equal(phase->block_size % 512, 0);
            assert_int_equal(workload.phases.items[0].block_size % phase->block_size, 0);
            assert_int_equal(phase->file_size % phase->block_size, 0);
            assert_true(phase->file_size >= MAX(options.file_size, 1));
        }
    }
    assert_in_range(accepted, 2000, 4999);
}

RUN(CASE(a_chosen_phase_brings_its_files_along_unmeasured),
    CASE(every_plan_reads_only_whole_blocks_that_it_wrote))
