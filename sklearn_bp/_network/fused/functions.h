// Elementwise functions as plain arithmetic, which a compiler can vectorise, unlike libm's.
// They are good to a few units in the last place, and pass NaN on.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#error "The compiled pass needs exact arithmetic. Build it without -ffast-math or -Ofast."
#endif

template <class T> constexpr bool is_double = std::is_same_v<T, double>;
template <class T>
using Bits = std::conditional_t<is_double<T>, std::uint64_t, std::uint32_t>;

constexpr double inverse_factorial(int k) { return k ? inverse_factorial(k - 1) / k : 1; }

template <int K, int Last, class T> inline T exp_series(T r) {
    constexpr T term = T(inverse_factorial(K));
    if constexpr (K == Last) return term;
    else return term + r * exp_series<K + 1, Last>(r);
}

template <int K, int Last, class T> inline T atanh_series(T square) {
    constexpr T term = T(1) / (2 * K + 1);
    if constexpr (K == Last) return term;
    else return term + square * atanh_series<K + 1, Last>(square);
}

// eˣ as power·(1 + excess), where the power is 2 to the integer nearest x / ln 2.
template <class T> struct Split {
    // e^−limit is far below any rounding error of 1, yet its products are no slow
    // subnormals.
    static constexpr T limit = is_double<T> ? 300 : 36;
    T power, excess;

    explicit Split(T x) {
        constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
        // Adding this rounds to an integer, and leaves the power's exponent in the low
        // bits.
        constexpr T shift =
            T(Bits<T>(3) << (fraction_bits - 1)) + (is_double<T> ? 1023 : 127);
        constexpr T ln2_high = T(0.693359375), ln2_low = T(-2.1219444005469058277e-4);
        power = x * T(1.4426950408889634074) + shift;
        const T n = power - shift, r = x - n * ln2_high - n * ln2_low;
        excess = r * exp_series<1, is_double<T> ? 12 : 6>(r);
        Bits<T> bits;
        std::memcpy(&bits, &power, sizeof bits);
        bits <<= fraction_bits;
        std::memcpy(&power, &bits, sizeof bits);
    }
};

// eˣ, for x ≤ 0.
template <class T> inline T exponential(T x) {
    const Split<T> e(x);
    return x < -e.limit ? 0 : e.power + e.power * e.excess;
}

// eˣ, for any x. It overflows to infinity.
template <class T> inline T any_exponential(T x) {
    constexpr T limit = is_double<T> ? 708 : 87,
                infinity = std::numeric_limits<T>::infinity();
    const Split<T> e(x);
    return x < -limit ? 0 : x > limit ? infinity : e.power + e.power * e.excess;
}

// eˣ − 1, for any x, in which nothing cancels near 0.
template <class T> inline T exponential_minus_one(T x) {
    constexpr T limit = is_double<T> ? 708 : 87,
                infinity = std::numeric_limits<T>::infinity();
    const Split<T> e(x);
    return x < -e.limit ? -1 : x > limit ? infinity : e.power - 1 + e.power * e.excess;
}

template <class T> inline T sigmoid(T z) {
    const T e = exponential(-std::abs(z));
    return (z > 0 ? 1 : e) / (1 + e);
}

// tanh |z| = −d / (2 + d), for d = e^(−2|z|) − 1, in which nothing cancels near 0.
template <class T> inline T hyperbolic_tangent(T z) {
    const T x = -2 * std::abs(z);
    const Split<T> e(x);
    const T d = x < -e.limit ? -1 : e.power - 1 + e.power * e.excess;
    return std::copysign(d / (2 + d), z);
}

// ln(1 + x) = 2·atanh(x / (2 + x)), for x from 0 to 1.
template <class T> inline T log_one_plus(T x) {
    const T s = x / (2 + x);
    return 2 * s * atanh_series<0, is_double<T> ? 15 : 6>(s * s);
}

// ln x, from its exponent and its fraction, for x ≥ 0. It is finite at 0.
template <class T> inline T logarithm(T x) {
    constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
    Bits<T> bits;
    std::memcpy(&bits, &x, sizeof bits);
    const int exponent = int(bits >> fraction_bits) - (is_double<T> ? 1023 : 127);
    bits -= Bits<T>(exponent) << fraction_bits;
    std::memcpy(&x, &bits, sizeof bits);
    return exponent * T(0.69314718055994530942) + log_one_plus(x - 1);
}
