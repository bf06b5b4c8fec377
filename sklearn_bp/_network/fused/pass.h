// backprop.py and the heads' `loss_and_delta` again, a tile of samples at a time so that
// nothing leaves the cache. As there, a matrix has one column per sample.
#pragma once

#include <cmath>
#include <vector>

#include "dispatch.h"
#include "functions.h"
#include "matrix.h"
#include "sparse.h"

// Numbered as in __init__.py.
enum Activation { LOGISTIC, TANH, RELU, IDENTITY };
enum Head { SIGMOIDS, SOFTMAX, LINEAR, POISSON, GAMMA, TWEEDIE };

constexpr Index TILE = 96; // samples

// Visit the units of each column, whole cache lines at a time. A line that holds only the
// bias's 1 is left out.
template <class T, class Step> LOOP void each_unit(Matrix<T> z, Step step) {
    constexpr Index line = 64 / sizeof(T);
    for (Index i = 0; i < z.rows; i += line)
        for (Index j = 0; j < z.columns; ++j)
#pragma GCC ivdep
#pragma GCC unroll 1
            for (Index k = 0; k < line; ++k) step(j * z.step + i + k);
}

// a = g(z), in place.
template <class T> LOOP void activate(Activation g, Matrix<T> all) {
    T *z = all.data;
    if (g == LOGISTIC) each_unit(all, [=](Index i) { z[i] = sigmoid(z[i]); });
    if (g == TANH) each_unit(all, [=](Index i) { z[i] = hyperbolic_tangent(z[i]); });
    if (g == RELU) each_unit(all, [=](Index i) { z[i] = z[i] < 0 ? 0 : z[i]; });
}

// δ ⊙= g′(z), from a = g(z).
template <class T> LOOP void apply_slope(Activation g, const T *a, Matrix<T> all) {
    T *delta = all.data;
    if (g == LOGISTIC) each_unit(all, [=](Index i) { delta[i] *= a[i] * (1 - a[i]); });
    if (g == TANH) each_unit(all, [=](Index i) { delta[i] *= 1 - a[i] * a[i]; });
    if (g == RELU) each_unit(all, [=](Index i) { delta[i] = a[i] > 0 ? delta[i] : 0; });
}

// Turn z(L) into s·δ(L), and add each sample's s·term of J to `losses`. Rows are whole
// tiles, of which only the first `n` samples are real. Only TWEEDIE has a `power`.
template <class T>
LOOP void loss_and_delta(Head head, double power, T *scores, const T *targets,
                         const double *sample_weight, Index outputs, Index n,
                         double *losses) {
    T s[TILE] = {}, terms[TILE] = {};
    std::copy_n(sample_weight, n, s);
    const auto each = [&](auto step) __attribute__((always_inline)) {
        for (Index k = 0; k < outputs; ++k)
            for (Index i = 0; i < TILE; ++i)
                step(scores[k * TILE + i], targets[k * TILE + i], i);
    };
    if (head == SIGMOIDS)
        each([&](T &z, T y, Index i) {
            const T sign = 1 - 2 * y, t = sign * z, e = exponential(-std::abs(t));
            terms[i] += (t > 0 ? t : 0) + log_one_plus(e);
            z = s[i] * sign * (t > 0 ? 1 : e) / (1 + e);
        });
    if (head == LINEAR)
        each([&](T &z, T y, Index i) {
            terms[i] += (z - y) * (z - y) / 2;
            z = s[i] * (z - y);
        });
    if (head == POISSON)
        each([&](T &z, T y, Index i) {
            const T error = any_exponential(z) - y;
            terms[i] += y * (logarithm(y) - z) + error;
            z = s[i] * error;
        });
    if (head == GAMMA)
        each([&](T &z, T y, Index i) {
            const T log_ratio = logarithm(y) - z, excess = any_exponential(log_ratio) - 1;
            terms[i] += excess - log_ratio;
            z = -s[i] * excess;
        });
    if (head == TWEEDIE) {
        const T a = 2 - power, b = power - 1, infinity = std::numeric_limits<T>::infinity();
        each([&](T &z, T y, Index i) {
            const T log_y = y > 0 ? logarithm(y) : -infinity, log_ratio = log_y - z;
            const T larger = any_exponential(a * (z > log_y ? z : log_y));
            const T first = std::copysign(
                larger * exponential_minus_one(-a * std::abs(log_ratio)), -log_ratio);
            const T second =
                any_exponential(a * log_y) * exponential_minus_one(b * log_ratio);
            terms[i] += first / a + second / b;
            z = s[i] * (first - second);
        });
    }
    if (head == SOFTMAX) {
        T top[TILE], total[TILE] = {};
        std::copy_n(scores, TILE, top);
        each([&](T &z, T, Index i) { top[i] = z > top[i] ? z : top[i]; });
        each([&](T &z, T y, Index i) {
            terms[i] += y * (top[i] - z);
            z = exponential(z - top[i]);
            total[i] += z;
        });
        each([&](T &z, T y, Index i) { z = s[i] * (z / total[i] - y); });
        for (Index i = 0; i < n; ++i) terms[i] += std::log(total[i]);
    }
    for (Index i = 0; i < n; ++i) losses[i] += sample_weight[i] * terms[i];
}

// One Θ, with the bias in its last column, and what passes through it.
template <class T> struct Layer {
    Matrix<T> Theta, Delta;
    Matrix<T> W;     // Θ without the bias, row by row
    Matrix<T> input; // [a(l); 1]
    Matrix<T> z;     // z(l+1), which below the output is the top of the next input
    Matrix<T> delta; // δ(l+1), which at the output overwrites z
};

// X is a Matrix, or a Product, which takes float32 and a hidden layer.
template <class T, class X> class Pass {
    static constexpr bool is_dense = !std::is_same_v<X, Product>;
    Scratch<T> scratch;
    std::vector<Layer<T>> layers;
    Activation g;
    Head head;
    double power;

  public:
    Pass(const T *theta, const std::vector<Index> &sizes, Activation g, Head head,
         double power)
        : g(g), head(head), power(power) {
        auto input = scratch.zeros(is_dense * sizes[0] + 1, TILE);
        for (std::size_t l = 1; l < sizes.size(); ++l) {
            const Index units = sizes[l], inputs = sizes[l - 1];
            // Vectors run along a hidden layer's units, but the outputs may be very few.
            const bool is_last = l + 1 == sizes.size();
            const auto Theta = scratch.zeros(units, inputs + 1, is_last);
            const bool is_wide = inputs > units && (is_dense || l > 1);
            const auto Delta = scratch.zeros(units, inputs + 1, is_last || is_wide);
            auto W = Theta.column_range(0, inputs);
            if (l > 1 && !is_last) W = scratch.zeros(units, inputs, true);
            for (Index i = 0; i < units; ++i) {
                Theta(i, inputs) = *theta++;
                for (Index j = 0; j < inputs; ++j) Theta(i, j) = W(i, j) = *theta++;
            }
            const auto next = scratch.zeros(units + !is_last, TILE, is_last);
            const auto delta = is_last ? next : scratch.zeros(units + 1, TILE);
            layers.push_back({Theta, Delta, W, input, next.row_range(0, units),
                              delta.row_range(0, units)});
            input = next;
        }
    }

    // Return the sum of the samples' terms of J, and write that of their gradients.
    template <class Target>
    double run(X x, Matrix<Target> y, const double *sample_weight, T *gradient) {
        const auto y_tile = scratch.zeros(y.rows, TILE, true);
        double losses[TILE] = {}, ones[TILE], total = 0;
        std::fill_n(ones, TILE, 1);
        // From a(1), or from z(2) if X is sparse, to δ(2).
        const auto take = [&](Index start, Index n) {
            const double *s = sample_weight ? sample_weight + start : ones;
            vectorised<copy_lines<Target, T>>(y.column_range(start, n), y_tile);
            forward(n);
            vectorised<loss_and_delta<T>>(head, power, layers.back().z.data, y_tile.data,
                                          s, y.rows, n, losses);
            backward(n);
        };
        const auto &first = layers[0];
        if constexpr (is_dense)
            for (Index start = 0; start < y.columns; start += TILE) {
                const Index n = std::min(TILE, y.columns - start);
                vectorised<copy_lines<std::remove_pointer_t<decltype(x.data)>, T>>(
                    x.column_range(start, n), first.input);
                take(start, n);
            }
        else {
            // The map meets the weights once, and gives those of the slots.
            const Index units = first.W.rows, bias = first.W.columns;
            const auto W = scratch.zeros(units, x.map.rows);
            const auto Delta = scratch.zeros(units, x.map.rows);
            T *no_bias = scratch.zeros(units, 1).data;
            gather(x.map, first.W, no_bias, W);
            for (Index start = 0; start < y.columns; start += TILE) {
                const Index n = std::min(TILE, y.columns - start);
                const auto tile = x.slots.row_range(start, n);
                gather(tile, W, &first.Theta(0, bias), first.z);
                take(start, n);
                scatter(tile, Delta, &first.Delta(0, bias), first.delta);
            }
            scatter(x.map, first.Delta, no_bias, Delta);
        }
        for (const auto &layer : layers)
            for (Index i = 0, inputs = layer.W.columns; i < layer.W.rows; ++i) {
                *gradient++ = layer.Delta(i, inputs);
                for (Index j = 0; j < inputs; ++j) *gradient++ = layer.Delta(i, j);
            }
        for (const double loss : losses) total += loss;
        return total;
    }

  private:
    void forward(Index n) {
        for (const auto &layer : layers) {
            const auto a = layer.input.column_range(0, n), z = layer.z.column_range(0, n);
            for (Index i = 0; i < n; ++i) a(a.rows - 1, i) = 1;
            if (&layer == &layers.back()) return dot_products(layer.Theta, a, z);
            if (is_dense || &layer != &layers[0]) product(layer.Theta, a, z, false);
            vectorised<activate<T>>(g, z);
        }
    }

    void backward(Index n) {
        for (std::size_t l = layers.size(); l--;) {
            const auto a = layers[l].input.column_range(0, n);
            const auto delta = layers[l].delta.column_range(0, n);
            if (is_dense || l) product(delta, a.transposed(), layers[l].Delta, true);
            if (l == 0) return;
            const auto below = layers[l - 1].delta.column_range(0, n);
            product(layers[l].W.transposed(), delta, below, false);
            vectorised<apply_slope<T>>(g, a.data, below);
        }
    }
};
