// Products with a CSR matrix, whose rows pick columns of a dense table.
#pragma once

#include "product.h"

struct Sparse {
    const int *borders, *indices;
    const float *values;
    Index rows, columns;

    Sparse row_range(Index start, Index count) const {
        return {borders + start, indices, values, count, columns};
    }
};

// As in arrays.py: the features are slots·map.
struct Product {
    Sparse slots, map;
};

// Forward, column i of z is b + table·(row i of x). Backward, z is added to b and to the
// table. Units go in the widest bands that fit, from `unit` on and into the padding.
template <bool forward, int bytes, int band = 48>
LOOP void through(Sparse x, Matrix<float> table, float *b, Matrix<float> z, Index unit) {
    using P = Products<float, bytes>;
    constexpr int height = band / P::LANES;
    for (; z.rows - unit > band - 16; unit += band)
        for (Index i = 0; i < x.rows; ++i) {
            auto *bias = P::vectors(b[unit]), *column = P::vectors(z(unit, i));
            typename P::Vector held[height];
#pragma GCC unroll 12
            for (int k = 0; k < height; ++k)
                if (forward) held[k] = bias[k];
                else held[k] = column[k], bias[k] += held[k];
            for (Index e = x.borders[i], end = x.borders[i + 1]; e < end; ++e) {
                auto *line = P::vectors(table.data[x.indices[e] * table.step + unit]);
                const float value = x.values[e];
#pragma GCC unroll 12
                for (int k = 0; k < height; ++k)
                    if (forward) held[k] += line[k] * value;
                    else line[k] += held[k] * value;
            }
#pragma GCC unroll 12
            for (int k = 0; k < height * forward; ++k) column[k] = held[k];
        }
    if constexpr (band > 16) through<forward, bytes, band - 16>(x, table, b, z, unit);
}

// z = b + table·xᵀ.
inline void gather(Sparse x, Matrix<float> table, float *b, Matrix<float> z) {
    with_widest([=](auto bytes) { through<true, bytes>(x, table, b, z, 0); });
}

// table += delta·x, and b += the sum of delta's columns.
inline void scatter(Sparse x, Matrix<float> table, float *b, Matrix<float> delta) {
    with_widest([=](auto bytes) { through<false, bytes>(x, table, b, delta, 0); });
}
