// A problem of any operator as one readable line, which is its key in files and enough to rebuild it.
#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "ops/attention/problem.hpp"
#include "ops/call.hpp"
#include "ops/conv/problem.hpp"
#include "ops/rows/problem.hpp"

namespace tilework::detail {

using AnyProblem = std::variant<GemmProblem, DistanceProblem, ConvProblem, RowProblem, AttentionProblem>;

/// The inverse of `line_of`. Addresses are only offsets from 16 bytes, and numbers that no kernel depends on
/// are made up. Throws InvalidArgument or Unsupported unless the problem keeps its type's guarantees.
AnyProblem parse_problem(std::string_view line);

std::string line_of(const AnyProblem& problem);

/// The operator's name, which lasts as long as the process.
std::string_view operation_of(const AnyProblem& problem);

/// What the request's device or target has for the problem. Each makes a KernelFor its type.
std::vector<Offer> offers_of(const AnyProblem& problem, const Request& request);

class Fields;

/// Each names all that a kernel may depend on. Files hold these names, so they never change, and a new field
/// is left out where it has its usual value.
void describe_fields(Fields& fields, GemmProblem& problem);
void describe_fields(Fields& fields, DistanceProblem& problem);
void describe_fields(Fields& fields, ConvProblem& problem);
void describe_fields(Fields& fields, RowProblem& problem);
void describe_fields(Fields& fields, AttentionProblem& problem);

} // namespace tilework::detail
