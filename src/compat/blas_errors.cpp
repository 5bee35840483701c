// Finds the handler that the reference BLAS would call, and prints a line if the process has none.
#include "compat/blas_errors.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <tuple>

// Weak references, not definitions: a definition in a preloaded library would take the place of another
// BLAS's handler for all of that library's routines. A reference also makes the linker export a program's
// own. NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void xerbla_(const char* name, const int* position,
                                                       std::size_t name_length);
[[gnu::weak, gnu::visibility("default")]] void cblas_xerbla(int position, const char* name,
                                                            const char* format, ...);
/// While this is set, the reference's handlers undo the exchange of A and B in the sizes' positions.
[[gnu::weak, gnu::visibility("default")]] extern int RowMajorStrg;
}
// NOLINTEND(readability-identifier-naming)

namespace tilework::blas {
namespace {

void print(const char* name, int position) {
    std::ignore =
        std::fprintf(stderr, "tilework: argument %d of %.*s has an illegal value, so C was not computed\n",
                     position, static_cast<int>(std::strcspn(name, " ")), name);
}

void call_cblas_handler(const Routine& routine, Argument wrong) {
    const int position = static_cast<int>(wrong) + 1;
    if (cblas_xerbla != nullptr) {
        cblas_xerbla(position, routine.cblas_name, "");
    } else {
        print(routine.cblas_name, position);
    }
}

Argument exchanged(Argument argument) {
    using enum Argument;
    for (const auto& [x, y] : {std::tuple(m, n), std::tuple(a, b), std::tuple(lda, ldb)}) {
        if (argument == x || argument == y) {
            return argument == x ? y : x;
        }
    }
    return argument;
}

/// How many objects were loaded before the one that defines `function`: 0 for the program.
template <class Function>
int load_order(Function* function) {
    Dl_info symbol;
    void* object = nullptr;
    int order = 0;
    if (dladdr1(reinterpret_cast<void*>(function), &symbol, &object, RTLD_DL_LINKMAP) != 0) {
        for (const auto* link = static_cast<link_map*>(object)->l_prev; link != nullptr;
             link = link->l_prev) {
            ++order;
        }
    }
    return order;
}

/// A program that defines only xerbla_ gets CBLAS's errors there, as it does from the reference.
bool prefers_fortran_handler() {
    return xerbla_ != nullptr && (cblas_xerbla == nullptr || load_order(xerbla_) < load_order(cblas_xerbla));
}

} // namespace

void report_fortran(const Routine& routine, Argument wrong) {
    const int position = static_cast<int>(wrong);
    if (xerbla_ != nullptr) {
        xerbla_(routine.fortran_name, &position, std::strlen(routine.fortran_name));
    } else {
        print(routine.fortran_name, position);
    }
}

void report_cblas_setting(const Routine& routine, Argument wrong) {
    call_cblas_handler(routine, wrong);
}

void report_cblas(const Routine& routine, Argument wrong, bool row_major) {
    if (prefers_fortran_handler()) {
        report_fortran(routine, wrong);
    } else if (&RowMajorStrg != nullptr && wrong != Argument::a && wrong != Argument::b) {
        RowMajorStrg = row_major ? 1 : 0;
        call_cblas_handler(routine, wrong);
        RowMajorStrg = 0;
    } else {
        call_cblas_handler(routine, row_major ? exchanged(wrong) : wrong);
    }
}

} // namespace tilework::blas
