/* cmocka, and what it needs before it. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define TEST(name) static void name(void **state)
#define RUN(...)                                                                                   \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
#define CASE(name) cmocka_unit_test(name)
