"""The C and C++ examples compile against the built library, run on the CPU, and print what they show."""

import re
import subprocess

import pytest

from tests.cli.command import COMMAND

from .exemptions import examples
from .pages import ROOT

EXAMPLES = examples("c", "cpp")
LIBRARIES = COMMAND.parents[1] / "lib"
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)

#: What a section's fragments take as given. context.hpp and context.h have the functions.
GIVEN = {
    "README.md#tilework": "auto x = zeros({4, 8}), w = zeros({6, 8}), bias = zeros({6}),"
    "r = zeros({4, 6}), y = zeros({4, 6});",
    "c.md#options": [
        "tilework_tensor queries = ZEROS(F32, 2, 8), data = ZEROS(F32, 32, 8), words = ZEROS(U32, 1),"
        "distances = ZEROS(F32, 2, 3), indices = ZEROS(I64, 2, 3);",
        "tilework_tensor x = ZEROS(F32, 1, 2, 8, 8), w = ZEROS(F32, 4, 2, 3, 3), bias = ZEROS(F32, 4),"
        "y = ZEROS(F32, 1, 4, 4, 4);",
    ],
    "cpp.md#tensors": "const void *x_data = nullptr, *w_data = nullptr;"
    "const int m = 0, n = 0, k = 0, pitch = 8;",
    "cpp.md#conv-and-its-gradients": "auto x = zeros({1, 2, 8, 8}), w = zeros({4, 2, 3, 3}),"
    "y = zeros({1, 4, 4, 4}), dx = like(x), dw = like(w), dy = like(y);",
    "cpp.md#attention-and-its-gradients": "auto q = zeros({2, 4, 8}), k = like(q), v = like(q), o = like(q),"
    "dq = like(q), dk = like(q), dv = like(q), d_o = like(q), lse = zeros({2, 4});",
    "cpp.md#pairwise_distance-and-knn": "auto x = zeros({2, 8}), y = zeros({16, 8}), d = zeros({2, 16}),"
    "queries = x, data = y, distances = zeros({2, 3}), indices = zeros({2, 3}, tw::DType::i64),"
    "bits = zeros({2}, tw::DType::u8);",
    "cpp.md#softmax-and-the-norms": "auto x = zeros({2, 8}), y = like(x), weight = zeros({8});",
    "cpp.md#plans": "auto a = zeros({4, 8}), b = zeros({8, 6}), d = zeros({4, 6}),"
    "a2 = like(a), b2 = like(b), d2 = like(d); const tw::GemmOptions options, options2;",
    "emulator.md#the-emulator": "const auto [a, b, d] = f16_product();",
    "emulator.md#counts": "const auto [a, b, d] = f16_product();"
    'const auto plan = tw::plan_gemm(a, b, d, {.device = tw::parse_device("emu:gfx1100")});',
    "epilogues.md#epilogues": "auto a = zeros({4, 8}), b = zeros({8, 3}), bias = zeros({3}),"
    "d = zeros({4, 3}), residual = like(d);",
    "gemm.md#further-outputs": "auto dy = zeros({4, 6}), w = zeros({8, 6}), z = zeros({4, 8}),"
    "dz = like(z), dbias = zeros({8});",
    "rewriter.md#from-c": "const auto nodes = graph_of_a_product(); const tw::Stream stream = nullptr;"
    "const std::vector inputs{zeros({4, 8}), zeros({8, 6})}, outputs{zeros({4, 6})};",
}


def output_of(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, language, folder):
    path = folder / f"example.{language}"
    path.write_text(source, encoding="utf-8")
    compiler = ["cc", "-std=c99"] if language == "c" else ["c++", "-std=c++20"]
    search = [f"-I{ROOT / 'include'}", f"-I{ROOT / 'tests/docs'}", f"-L{LIBRARIES}"]
    output_of(*compiler, *search, path, "-ltilework", f"-Wl,-rpath,{LIBRARIES}", "-o", folder / "example")
    return folder / "example"


def located(block, code):
    return f'\n#line {block.line} "{block.page}"\n{code}'


def is_program(block):
    return "int main(" in block.code


def given_to(block):
    given = GIVEN.get(block.section, "")
    if isinstance(given, list):
        return given[[other for other in EXAMPLES if other.section == block.section].index(block)]
    return given


def program_of_fragments(language):
    """Its argument is the index in EXAMPLES of the fragment to run."""
    includes, cases = ['#include "context.h"' if language == "c" else '#include "context.hpp"'], []
    for index, block in enumerate(EXAMPLES):
        if block.language == language and not is_program(block):
            includes += INCLUDE.findall(block.code)
            code = located(block, INCLUDE.sub("", block.code))
            cases.append(f"case {index}: {{ {given_to(block)} {code} return status(); }}")
    main = "int main(int count, char** words) { switch (atoi(words[1])) {"
    return "\n".join([*includes, main, *cases, "} return 1; }\n"])


@pytest.fixture(scope="module")
def fragments(tmp_path_factory):
    """One program for each language, since the headers take longer to compile than all the examples."""
    return {
        language: build(program_of_fragments(language), language, tmp_path_factory.mktemp(language))
        for language in ("c", "cpp")
    }


@pytest.mark.parametrize("block", [block for block in EXAMPLES if is_program(block)], ids=str)
def test_program(block, tmp_path):
    block.check_output(output_of(build(located(block, block.code), block.language, tmp_path)))


@pytest.mark.parametrize("block", [block for block in EXAMPLES if not is_program(block)], ids=str)
def test_fragment(block, fragments):
    block.check_output(output_of(fragments[block.language], str(EXAMPLES.index(block))))


def test_what_is_given_has_a_fragment():
    assert set(GIVEN) <= {block.section for block in EXAMPLES}
