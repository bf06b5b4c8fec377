// The product of two matrices that are in cache. BLAS would first repack both, which for
// a tile of samples takes about as long as the arithmetic.
#pragma once

#include <utility>

#include "dispatch.h"
#include "matrix.h"

template <class T, int bytes> struct Products {
    using Vector [[gnu::vector_size(bytes), gnu::may_alias]] = T;
    static constexpr int LANES = bytes / sizeof(T);
    // A block of sums stays in registers, of which AVX-512 has 32 and the others 16.
    static constexpr int SUMS = bytes == 64 ? 24 : 12, TALLEST = bytes == 64 ? 4 : 3;

    static Vector *vectors(T &first) { return reinterpret_cast<Vector *>(&first); }

    // `height` vectors by `width` columns of out: sums of left's columns, scaled by right.
    template <int height, int width>
    LOOP static void block(Matrix<T> left, Matrix<T> right, Matrix<T> out, bool add) {
        const Index down = right.by_rows ? right.step : 1,
                    across = right.by_rows ? 1 : right.step;
        Vector sums[width][height] = {};
        for (Index k = 0; k < left.columns; ++k) {
            const Vector *column = vectors(left.data[k * left.step]);
            for (int j = 0; j < width; ++j)
                for (int i = 0; i < height; ++i)
                    sums[j][i] += column[i] * right.data[k * down + j * across];
        }
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j) {
            Vector *column = vectors(out.data[j * out.step]);
#pragma GCC unroll 4
            for (int i = 0; i < height; ++i)
                column[i] = add ? column[i] + sums[j][i] : sums[j][i];
        }
    }

    // `height` vectors of every column of out, in the widest blocks that fit.
    template <int height, int width = std::min(SUMS / height, 8)>
    LOOP static void band(Matrix<T> left, Matrix<T> right, Matrix<T> out, bool add,
                          Index j = 0) {
        for (; j + width <= out.columns; j += width)
            block<height, width>(left, right.column_range(j, width),
                                 out.column_range(j, width), add);
        if constexpr (width > 1) band<height, width / 2>(left, right, out, add, j);
    }

    // For left and out that both lie by columns.
    template <int height = TALLEST>
    LOOP static void by_columns(Matrix<T> left, Matrix<T> right, Matrix<T> out, bool add,
                                Index i = 0) {
        const auto remaining = [&] { return (out.rows - i + LANES - 1) / LANES; };
        // A last band of one vector would be slow, so lower bands share it out.
        for (; remaining() >= height && (height < 3 || remaining() != height + 1);
             i += height * LANES)
            band<height>(left.row_range(i, height * LANES), right,
                         out.row_range(i, height * LANES), add);
        if constexpr (height > 1) by_columns<height - 1>(left, right, out, add, i);
    }

    // Add neighbouring lanes until lane j of sums[0] is the total of what was sums[j].
    template <int count, int... lane>
    LOOP static void fold(Vector *sums, std::integer_sequence<int, lane...> lanes) {
        for (int j = 0; j < count / 2; ++j) {
            const Vector a = sums[2 * j], b = sums[2 * j + 1];
            sums[j] = __builtin_shufflevector(a, b, 2 * lane...) +
                      __builtin_shufflevector(a, b, (2 * lane + 1)...);
        }
        if constexpr (count > 2) fold<count / 2>(sums, lanes);
    }

    // For left and out by rows, and right by columns.
    LOOP static void by_dots(Matrix<T> left, Matrix<T> right, Matrix<T> out) {
        for (Index start = 0; start < out.columns; start += LANES)
            for (Index i = 0; i < out.rows; ++i) {
                Vector sums[LANES] = {};
                for (Index k = 0; k < left.columns; k += LANES)
                    for (int j = 0; j < LANES; ++j)
                        sums[j] += *vectors(left.data[i * left.step + k]) *
                                   *vectors(right.data[(start + j) * right.step + k]);
                fold<LANES>(sums, std::make_integer_sequence<int, LANES>());
                *vectors(out.data[i * out.step + start]) = sums[0];
            }
    }
};

// out = left·right, or += with `add`. Vectors run along the lines of out and of the factor
// that lies as it does, into their padding.
template <class T> void product(Matrix<T> left, Matrix<T> right, Matrix<T> out, bool add) {
    if (out.by_rows)
        return product(right.transposed(), left.transposed(), out.transposed(), add);
    with_widest([=](auto bytes) { Products<T, bytes>::by_columns(left, right, out, add); });
}

// out = left·right where neither factor lies as that needs. Left's padding must be zeros,
// and right must have room for a whole vector's count of columns.
template <class T> void dot_products(Matrix<T> left, Matrix<T> right, Matrix<T> out) {
    with_widest([=](auto bytes) { Products<T, bytes>::by_dots(left, right, out); });
}
