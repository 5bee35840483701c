// Running error analysis: an f64 value together with how far a right kernel may be from it.
#pragma once

namespace tilework::test {

struct Estimate {
    /// A constant or an operand, which the accumulator's type must hold exactly.
    Estimate(double exact = 0) : value(exact) {}
    Estimate(double value, double error, double epsilon) : value(value), error(error), epsilon(epsilon) {}

    double value;
    double error = 0;
    /// What each operation adds to the error, relative to its result. Exact arguments whose sum or product
    /// the type holds add nothing.
    double epsilon = 0;
};

/// An exact value, converted to the type whose `epsilon` is given.
Estimate converted(double value, double epsilon);

Estimate operator+(const Estimate& x, const Estimate& y);
Estimate operator-(const Estimate& x, const Estimate& y);
Estimate operator*(const Estimate& x, const Estimate& y);
Estimate operator/(const Estimate& x, const Estimate& y);
Estimate operator-(const Estimate& x);

Estimate min(const Estimate& x, const Estimate& y);
Estimate max(const Estimate& x, const Estimate& y);
Estimate clamp(const Estimate& x, const Estimate& low, const Estimate& high);
Estimate abs(const Estimate& x);
Estimate exp(const Estimate& x);
Estimate log(const Estimate& x);
Estimate sqrt(const Estimate& x);
Estimate rsqrt(const Estimate& x);
Estimate erf(const Estimate& x);
Estimate relu(const Estimate& x);
Estimate gelu(const Estimate& x);
Estimate gelu_tanh(const Estimate& x);
Estimate silu(const Estimate& x);
Estimate sigmoid(const Estimate& x);
Estimate tanh(const Estimate& x);

} // namespace tilework::test
