// Views of matrices, and their product by scipy's BLAS.
#pragma once

#include <algorithm>
#include <cstdint>

// scipy's BLAS takes pointers to integers of 32 or of 64 bits, by its build. On a
// little-endian machine, the wider serve both.
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The fused pass needs a little-endian machine."
#endif
using Index = std::int64_t;

template <class T>
inline void (*gemm)(const char *, const char *, Index *, Index *, Index *, T *, T *,
                    Index *, T *, Index *, T *, T *, Index *);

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

// Up to this many multiply-adds, OpenBLAS multiplies without first repacking the factors.
constexpr Index SMALL_PRODUCT = 1000000, SHORTEST_PIECE = 24;

// out = kept·out + left·right, in pieces along the longest side.
template <class T> void product(Matrix<T> left, Matrix<T> right, Matrix<T> out, T kept) {
    if (out.by_rows)
        return product(right.transposed(), left.transposed(), out.transposed(), kept);
    const bool cut_inner = left.columns > out.columns;
    const Index side = std::max(left.columns, out.columns);
    Index most = SMALL_PRODUCT / (out.rows * std::min(left.columns, out.columns));
    most = most < SHORTEST_PIECE ? side : most;
    const Index pieces = (side + most - 1) / most;
    for (Index piece = 0; piece < pieces; ++piece) {
        const Index start = side * piece / pieces,
                    count = side * (piece + 1) / pieces - start;
        auto a = cut_inner ? left.column_range(start, count) : left;
        auto b =
            cut_inner ? right.row_range(start, count) : right.column_range(start, count);
        auto c = cut_inner ? out : out.column_range(start, count);
        T one = 1, beta = cut_inner && piece ? 1 : kept;
        gemm<T>(a.by_rows ? "T" : "N", b.by_rows ? "T" : "N", &c.rows, &c.columns,
                &a.columns, &one, a.data, &a.step, b.data, &b.step, &beta, c.data, &c.step);
    }
}
