// stack.py again. Every sample takes the same steps, so its place changes no bit.
#pragma once

#include "pass.h"

// Networks of one shape. Layer l has biases[l] and, after the first, deeper[l − 1].
struct Networks {
    Activation g;
    Head head;
    std::vector<Index> sizes;
    std::vector<const float *> biases, deeper;

    bool is_lone() const { return head == SIGMOIDS; } // one output for two classes
    Index predictions() const { return sizes.back() + is_lone(); }
};

// Copy `column` into each of those of `to`, a cache line at a time.
LOOP void repeat(const float *column, Matrix<float> to) {
    for (Index i = 0; i < to.rows; i += 16)
        for (Index j = 0; j < to.columns; ++j) std::memcpy(&to(i, j), column + i, 64);
}

// Takes tiles of samples from z(2) to the predictions, through one network at a time.
class Predictor {
    const Networks &networks;
    Scratch<float> scratch;
    std::vector<Matrix<float>> W, b, z;
    Matrix<float> scores;

  public:
    explicit Predictor(const Networks &networks) : networks(networks) {
        const auto &sizes = networks.sizes;
        for (std::size_t l = 0; l < sizes.size(); ++l) {
            if (l)
                W.push_back(scratch.zeros(sizes[l], sizes[l - 1], l + 1 == sizes.size()));
            b.push_back(scratch.zeros(sizes[l], 1));
            if (l + 1 < sizes.size()) z.push_back(scratch.zeros(sizes[l], TILE));
        }
        scores = scratch.zeros(networks.predictions(), TILE, true);
    }

    void load(Index network) {
        for (std::size_t l = 0; l < b.size(); ++l)
            std::copy_n(networks.biases[l] + network * b[l].rows, b[l].rows, b[l].data);
        for (std::size_t l = 0; l < W.size(); ++l) {
            const float *from = networks.deeper[l] + network * W[l].rows * W[l].columns;
            for (Index i = 0; i < W[l].rows; ++i)
                for (Index j = 0; j < W[l].columns; ++j) W[l](i, j) = *from++;
        }
    }

    // Add `weight` times each sample's predictions to its row of `out`. `fill` is given
    // a tile's first sample and the first biases, and writes the tile's z(2).
    template <class Fill, class Out>
    void add(Index count, Fill fill, double weight, Out *out) {
        for (Index start = 0; start < count; start += TILE) {
            const Index n = std::min(TILE, count - start);
            fill(start, b[0].data, z[0].column_range(0, n));
            forward(n);
            with_widest([&](auto) { expect(n, weight, out + start * scores.rows); });
        }
    }

  private:
    void forward(Index n) {
        for (std::size_t l = 0;; ++l) {
            const auto a = z[l].column_range(0, n);
            vectorised<activate<float>>(networks.g, a);
            if (l + 1 == z.size()) {
                const auto outputs = scores.row_range(networks.is_lone(), W[l].rows);
                return dot_products(W[l], a, outputs.column_range(0, n));
            }
            const auto next = z[l + 1].column_range(0, n);
            vectorised<repeat>(b[l + 1].data, next);
            product(W[l], a, next, true);
        }
    }

    // The heads' `expected`. A lone output is a softmax over 0 and itself.
    template <class Out> LOOP void expect(Index n, double weight, Out *out) {
        const Index k = scores.rows, lone = networks.is_lone(), padded = (n + 15) & ~15;
        const auto each = [&](auto step) __attribute__((always_inline)) {
            for (Index c = 0; c < k; ++c)
                for (Index i = 0; i < padded; ++i) step(scores.data[c * TILE + i], c, i);
        };
        float top[TILE] = {};
        double total[TILE] = {}, share[TILE];
        const float *bias = b.back().data;
        const bool classes = lone || networks.head == SOFTMAX;
        each([&](float &z, Index c, Index) {
            z = c < lone ? 0 : z + bias[std::max(c, lone) - lone];
        });
        if (classes)
            each(
                [&](float &z, Index c, Index i) { top[i] = c && top[i] > z ? top[i] : z; });
        if (networks.head != LINEAR)
            each([&](float &z, Index, Index i) {
                // As MAX_EXPONENT in heads/quantities.py.
                total[i] += z = any_exponential(std::clamp(z - top[i], -60.f, 60.f));
            });
        for (Index i = 0; i < padded; ++i) share[i] = classes ? weight / total[i] : weight;
        for (Index c = 0; c < k; ++c)
            for (Index i = 0; i < n; ++i)
                out[i * k + c] += share[i] * scores.data[c * TILE + i];
    }
};

// Add up the weighted predictions for the rows of x.
inline void predict_slots(const Networks &networks, const double *weights,
                          Matrix<const float> first, Sparse x, double *out) {
    // A network's weights for the slots in use are copied side by side, to stay in cache.
    const Index units = networks.sizes[0];
    std::vector<int> used, place(first.rows, -1), lines(x.borders[x.rows]);
    for (std::size_t e = 0; e < lines.size(); ++e) {
        int &line = place[x.indices[e]];
        if (line < 0) line = used.size(), used.push_back(x.indices[e]);
        lines[e] = line;
    }
    x.indices = lines.data();
    Scratch<float> scratch;
    const auto table = scratch.zeros(units, used.size());
    Predictor predictor(networks);
    for (Index network = 0; network < first.columns / units; ++network) {
        for (Index line = 0; line < table.columns; ++line)
            std::copy_n(&first(used[line], network * units), units, &table(0, line));
        predictor.load(network);
        const auto fill = [&](Index start, float *b, Matrix<float> z) {
            gather(x.row_range(start, z.columns), table, b, z);
        };
        predictor.add(x.rows, fill, weights[network], out);
    }
}

// Add one network's predictions for each step's sums of a row of `left` and one of `right`.
inline void predict_pairs(const Networks &networks, const float *left, const float *right,
                          Index steps, Index n_left, Index n_right, float *out) {
    const Index units = networks.sizes[0];
    Predictor predictor(networks);
    predictor.load(0);
    Index i = 0, j = 0; // counted as the samples come, which is in order
    const auto add = [&](const float *b, float *__restrict z) {
        for (Index u = 0; u < units; ++u) z[u] = left[u] + right[j * units + u] + b[u];
        if (++j < n_right) return;
        j = 0, left += units;
        if (++i == n_left) i = 0, right += n_right * units;
    };
    const auto fill = [&](Index, float *b, Matrix<float> z) {
        with_widest([&](auto) {
            for (Index k = 0; k < z.columns; ++k) add(b, &z(0, k));
        });
    };
    predictor.add(steps * n_left * n_right, fill, 1, out);
}
