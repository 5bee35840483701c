// Makes what the manual's C fragments take as given.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <tilework/tilework.h>

#define F32 ((tilework_dtype){TILEWORK_FLOAT, 32, 1})
#define I64 ((tilework_dtype){TILEWORK_INT, 64, 1})
#define U32 ((tilework_dtype){TILEWORK_UINT, 32, 1})

/// A tensor of up to 8 KiB, which lasts to the end of its scope.
#define ZEROS(dtype, ...)                                                                                    \
    {(double[1024]){0},                                                                                      \
     {TILEWORK_CPU, 0},                                                                                      \
     sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                                                     \
     dtype,                                                                                                  \
     (int64_t[]){__VA_ARGS__},                                                                               \
     NULL,                                                                                                   \
     0}

/// Fragments do not check their calls, and a success does not clear the error.
static int status(void) {
    fputs(tilework_last_error(), stderr);
    return *tilework_last_error() != '\0';
}
