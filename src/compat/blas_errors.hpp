// Reports a wrong argument to the process's BLAS error handler. A handler may exit, throw or jump away.
#pragma once

#include <cstdint>

namespace tilework::blas {

/// Positions in the Fortran routine's list of arguments. CBLAS has the layout in front of them.
enum class Argument : std::uint8_t {
    layout = 0,
    transpose_a = 1,
    transpose_b = 2,
    m = 3,
    n = 4,
    k = 5,
    a = 7,
    lda = 8,
    b = 9,
    ldb = 10,
    c = 12,
    ldc = 13,
};

struct Routine {
    /// Padded with blanks to six characters.
    const char* fortran_name;
    const char* cblas_name;
};

void report_fortran(const Routine& routine, Argument wrong);

/// For the layout and the transpositions, which CBLAS checks itself.
void report_cblas_setting(const Routine& routine, Argument wrong);

/// `wrong` is an argument of the column-major call that the CBLAS call stands for.
void report_cblas(const Routine& routine, Argument wrong, bool row_major);

} // namespace tilework::blas
