// Views of matrices, and the memory behind them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "dispatch.h"

using Index = std::int64_t;

// Either the rows or the columns are contiguous, and lie `step` apart.
template <class T> struct Matrix {
    T *data;
    Index rows, columns, step;
    bool by_rows;

    T &operator()(Index i, Index j) const {
        return data[by_rows ? i * step + j : j * step + i];
    }
    Matrix transposed() const { return {data, columns, rows, step, !by_rows}; }
    Matrix row_range(Index start, Index count) const {
        return {&(*this)(start, 0), count, columns, step, by_rows};
    }
    Matrix column_range(Index start, Index count) const {
        return {&(*this)(0, start), rows, count, step, by_rows};
    }
    // The number of entries from the first to the last, padding included.
    Index extent() const { return step * (by_rows ? rows : columns); }
};

template <class T> Matrix(T *, Index, Index, Index, bool) -> Matrix<T>;

// Copy `from`, whose lines run the same way, into the corner of `to`.
template <class From, class T> LOOP void copy_lines(Matrix<From> from, Matrix<T> to) {
    if (!from.by_rows) from = from.transposed(), to = to.transposed();
    for (Index i = 0; i < from.rows; ++i)
        for (Index j = 0; j < from.columns; ++j)
            to.data[i * to.step + j] = T(from.data[i * from.step + j]);
}

// Hands out zeroed matrices whose lines begin on cache lines.
template <class T> class Scratch {
    std::vector<std::vector<T>> buffers;

  public:
    Matrix<T> zeros(Index rows, Index columns, bool by_rows = false) {
        constexpr Index line = 64 / sizeof(T);
        Index lines = ((by_rows ? columns : rows) + line - 1) / line;
        lines += lines % 8 == 0; // or they would all compete for a few sets of the cache
        Matrix<T> matrix{nullptr, rows, columns, lines * line, by_rows};
        T *data = buffers.emplace_back(matrix.extent() + line).data();
        matrix.data =
            data + (line - reinterpret_cast<std::uintptr_t>(data) / sizeof(T) % line);
        return matrix;
    }
};
