#include "base/map.h"

#include "check.h"

#define KEYS 500

TEST(a_map_agrees_with_an_array)
{
    uint32_t expected[KEYS] = {0};
    CLEANUP(map_free) struct map map = {0};
    for (uint64_t seed = 1, round = 0; round < 50000; round++) {
        uint64_t key = random_below(&seed, KEYS), other = random_below(&seed, KEYS);
        expected[key] = (uint32_t)random_below(&seed, 3);
        map_set(&map, key, expected[key]);
        assert_int_equal(map_get(&map, other), expected[other]);
    }
    size_t count = 0;
    for (size_t key = 0; key < KEYS; key++)
        count += expected[key] != 0;
    assert_int_equal(map.count, count);
}

RUN(CASE(a_map_agrees_with_an_array))
