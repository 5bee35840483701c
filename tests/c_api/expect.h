// The checks of a test in C. Each program has one source, which returns `failures > 0`.
#ifndef TILEWORK_TESTS_EXPECT_H
#define TILEWORK_TESTS_EXPECT_H

#include <stdio.h>
#include <string.h>

#include "tilework/tilework.h"

static int failures = 0;

static void expect(int holds, const char* claim, int line) {
    if (!holds) {
        ++failures;
        printf("line %d: not true: %s\n  the last error is: %s\n", line, claim, tilework_last_error());
    }
}

#define EXPECT(claim) expect(claim, #claim, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == TILEWORK_OK)
#define EXPECT_REFUSED(call, status, words)                                                                  \
    EXPECT((call) == (status) && strstr(tilework_last_error(), words) != NULL)
#define EXPECT_INVALID(call, words) EXPECT_REFUSED(call, TILEWORK_INVALID_ARGUMENT, words)
#define EXPECT_FLOATS(values, ...)                                                                           \
    EXPECT(memcmp(values, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__})) == 0)

#endif
