"""Free text: ridge regression on the tf-idf of hashed words and parts of words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from .._network.arrays import Array, Sparse
from .._table.column import Column, Factor
from .base import Basis, Supervised

_HASHED = {"n_features": 2**22, "alternate_sign": False, "norm": None, "dtype": np.float32}
_PARTS = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), **_HASHED)
_MAX_TERMS = 300_000
_ALPHA, _TOLERANCE, _MAX_ITER = 3.0, 0.01, 30
_ROWS_PER_BLOCK = 10_000


@dataclass(frozen=True)
class Terms:
    """A row per text and a column per term, kept as the product `counts` · `contents`.

    A text has ten times as many parts of words as words, so they are not written out.
    """

    counts: Sparse  # of each text's pieces: hashed words, and whatever lies between spaces
    contents: Sparse  # of each piece's terms

    def __getitem__(self, rows: Array) -> "Terms":
        return Terms(self.counts[rows], self.contents)


@dataclass(frozen=True, eq=False)
class Words(Supervised):
    """Scores a text by linear models, one for each output."""

    name = "words"
    terms: Array  # (n_terms,) hashes: even for words and pairs of words, odd for parts
    idf: Array  # (n_terms,)
    weights: Array  # (n_terms, n_scores)

    @classmethod
    def learn(
        cls, column: int, aspect: str, values: tuple[Terms, Array], basis: Basis
    ) -> Self | None:
        (found, hashes), counted = values, basis.counted
        n_texts = np.zeros(len(hashes))
        for block in _blocks(found[counted]):
            n_texts += np.bincount(block.indices, minlength=len(hashes))
        n_shared = np.count_nonzero(n_texts >= basis.least_rows)
        kept = np.argsort(-n_texts, kind="stable")[: min(n_shared, _MAX_TERMS)]
        kept = kept[np.argsort(hashes[kept])]
        idf = (1 + np.log(counted.sum() / n_texts[kept])).astype(np.float32)
        unfitted = cls(column, aspect, hashes[kept], idf, np.empty((len(kept), 0)))
        return unfitted if len(kept) else None

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    def locate(self, values: tuple[Terms, Array]) -> Terms:
        """Return the tf-idf of the known terms. Words and parts each have length 1."""
        found, hashes = values
        at = np.searchsorted(self.terms, hashes).clip(max=len(self.terms) - 1)
        idf = self.idf[at] * (self.terms[at] == hashes)
        shape = len(hashes), len(self.terms)
        known = sparse.csr_array((idf, at, np.arange(len(at) + 1)), shape)
        found = Terms(found.counts.copy(), found.contents @ known)
        sides = np.eye(2, dtype=np.float32)[self.terms % 2]
        squares = np.vstack([block.power(2) @ sides for block in _blocks(found)])
        counts, side = found.counts, (found.contents @ sides[:, 1] > 0).astype(np.int8)
        rows = np.arange(len(squares), dtype=np.int32).repeat(np.diff(counts.indptr))
        counts.data /= np.sqrt(squares).clip(min=1)[rows, side[counts.indices]]
        return found

    def fit(
        self, located: Terms, y: Array, sample_weight: Array, parts: Array
    ) -> tuple[Self, Array]:
        """Solve for all the parts and outputs at once, and average the parts' models."""
        counts, contents = located.counts, located.contents
        parts = np.unique(parts, return_inverse=True)[1]
        shape = len(parts), parts.max() + 1, len(y)
        others = parts[:, np.newaxis] != np.arange(shape[1])
        root = np.sqrt(others * sample_weight[:, np.newaxis], dtype=np.float32)
        root = root.repeat(len(y), axis=1)

        def weights_of(dual: Array) -> Array:
            return np.asarray(contents.T @ (counts.T @ (root * dual.reshape(root.shape))))

        def times(dual: Array) -> Array:
            fitted: Array = root * (counts @ (contents @ weights_of(dual)))
            return np.asarray(fitted.ravel() + _ALPHA * dual)

        centred = y.T - np.average(y, axis=1, weights=sample_weight)
        right = (root * np.tile(centred, shape[1])).astype(np.float32).ravel()
        system = LinearOperator((root.size, root.size), times, dtype=np.float32)
        weights = weights_of(cg(system, right, rtol=_TOLERANCE, maxiter=_MAX_ITER)[0])
        cross_fitted = (counts @ (contents @ weights)).reshape(shape)[
            range(len(parts)), parts
        ]
        spread = np.sqrt(np.square(cross_fitted).mean(axis=0).sum()) or np.float32(np.inf)
        mean = weights.reshape(-1, *shape[1:]).mean(axis=1)
        return replace(self, weights=mean / spread), cross_fitted / spread

    def scores(self, located: Terms) -> Array:
        return np.asarray(located.counts @ (located.contents @ self.weights.astype(float)))

    def is_valid(self) -> bool:
        return len(self.terms) > 0 and bool((np.diff(self.terms) > 0).all())


def count_words(column: Column, pattern: str) -> tuple[Terms, Array]:
    """Return the texts' terms, with repeats damped by a logarithm, and their hashes."""
    levels, codes, _ = column.levels()
    texts = ["" if v is None else _to_bytes(v).decode() for v in levels]
    hasher = HashingVectorizer(token_pattern=pattern, ngram_range=(1, 2), **_HASHED)
    splitter = CountVectorizer(token_pattern=r"\S+", dtype=np.float32)
    pieces = splitter.fit_transform([*texts, "."])  # "." avoids an empty vocabulary
    (words, of_words), (parts, of_parts) = (
        _without_empty_columns(hasher.transform([*texts, ""])),
        _without_empty_columns(_PARTS.transform(sorted(splitter.vocabulary_))),
    )
    counts = sparse.csr_array(sparse.hstack([words, pieces], format="csr"))[codes]
    counts.data = 1 + np.log(counts.data)
    same = sparse.identity(len(of_words), np.float32)
    contents = sparse.csr_array(sparse.block_diag([same, parts]))
    return Terms(counts, contents), np.r_[2 * of_words, 2 * of_parts + 1]


def digests(column: Column) -> Column:
    """Return a hash of each whole text, to serve as its level without being stored."""
    levels, codes, _ = column.levels()
    keys = map(column.key, levels) if column.key else levels
    hashes = [
        None if v is None else int.from_bytes(blake2b(_to_bytes(v), digest_size=6).digest())
        for v in keys
    ]
    return Column("numbers", Factor(hashes, codes))


def _to_bytes(level: str | float) -> bytes:
    is_whole = not isinstance(level, str) and level % 1 == 0  # 1, 1.0 and True are one
    text = str(int(level) if is_whole else level)
    return text.encode(errors="replace")  # text may end in half an emoji


def _without_empty_columns(matrix: Sparse) -> tuple[Sparse, Array]:
    used = np.unique(matrix.indices)
    indices = np.searchsorted(used, matrix.indices).astype(np.int32)
    shape = matrix.shape[0], len(used)
    return sparse.csr_matrix((matrix.data, indices, matrix.indptr), shape), used


def _blocks(found: Terms) -> Iterator[Sparse]:
    """Yield the product, a few rows at a time."""
    for start in range(0, found.counts.shape[0], _ROWS_PER_BLOCK):
        yield found.counts[start : start + _ROWS_PER_BLOCK] @ found.contents
