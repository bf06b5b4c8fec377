"""Training one member of the ensemble: one network, in one fold."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._encoder.base import Features
from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Matrix, Product, dense
from .._network.network import Architecture, FittedNetwork
from .._network.parameters import unroll
from .._rows.base import Block, sampled
from .._rows.local import BlockRows
from .._rows.threads import borrowing_threads
from .._training.config import FitConfig
from .._training.precondition.bases import LeadingBasis
from .._training.solvers import LBFGS
from .._training.summary import Summary
from .._training.train import train
from .._training.training_set import TrainingSet
from .features import Components, principal_components
from .table import OpenFold, Table

_CONFIG = FitConfig(LBFGS(), alpha=0, n_iter_no_change=5)
# A direction is left out if m times its variance is below this share of λ.
_TOO_FAINT = 0.5
# The preconditioner decorrelates this many directions. Its short-lived factors come from
# this many rows.
_LEADING, _ROWS_FOR_FACTORS = 128, 1000
# The power of a feature's relevance to which its variance is set, and the least variance.
_SHRINK_POWER, _LEAST_VARIANCE = 0.75, 1e-3
MUTED = 1e-3  # a scale below any that shrinking gives


class Member(NamedTuple):
    """A network on the unscaled features, and what it made of its held-out rows."""

    thetas: list[Array]
    scale: Array  # by which the features were multiplied for training
    shrunk_scale: Array  # by which to multiply them next
    out_of_fold: Array  # z(L), for each item of `OpenFold.held_out`
    seconds: float
    pace: float  # those for each iteration


@dataclass(frozen=True)
class Recipe:
    """What to train, in every fold."""

    ramps: bool
    layers: tuple[int, ...]
    alpha: float
    activation: str = "relu"
    # Fits are loose: the average of rough networks is as good as that of exact ones.
    max_iter: int = 40
    tol: float = 1e-3
    shrinks: int = 0  # how often the features have been shrunk
    all_rows: bool = False  # of a table that is searched on a sample

    def on_all_rows(self) -> "Recipe":
        """Return how to go on from a sample's members, however those were stopped."""
        return replace(self, all_rows=True, max_iter=Recipe.max_iter, tol=Recipe.tol)

    @property
    def encoding(self) -> str:
        """A few words for users."""
        words = ["bins" if self.ramps else "soft", self.activation]
        words += [f"shrunk {self.shrinks}×"] * (self.shrinks > 0) + [
            "all rows"
        ] * self.all_rows
        return ", ".join(words)


@borrowing_threads
def train_member(
    table: Table,
    fold: OpenFold,
    recipe: Recipe,
    scale: Array | None,
    start: list[Array] | None,
    allowance: float,
    elsewhere: Callable[[Architecture, Matrix], Any] | None = None,
) -> Member:
    """Train afresh, or from the `start` of an earlier member, for `allowance` seconds.

    If the fold is only a sample, `elsewhere` gives all the rows, behind a map of the slots.
    """
    started = time.monotonic()
    features = table.features[recipe.ramps] + fold.features
    borders = np.cumsum([len(f.covariance) for f in features])
    scale = np.ones(borders[-1]) if scale is None else scale
    # In an early fold, a season would stand in for the trend, and then turn back.
    owners = np.repeat(range(len(features)), np.diff(borders, prepend=0))
    scale = np.where(np.isin(owners, fold.muted), MUTED, scale)
    m = float(table.targets.sample_weight[fold.rows].sum())
    least = min(_TOO_FAINT * recipe.alpha / m, 0.01)
    components = principal_components(features, np.split(scale, borders[:-1]), least)
    data = _training_set(table, fold, components, recipe)
    if elsewhere:
        data.rows = elsewhere(data.architecture, components.of_slots)

    seed = np.random.default_rng([fold.seed, recipe.shrinks, int(recipe.alpha * 1e3)])
    config = replace(
        _CONFIG,
        alpha=recipe.alpha,
        seed=int(seed.integers(2**31)),
        max_iter=recipe.max_iter,
        tol=recipe.tol,
        deadline=started + allowance,
    )
    starts = None
    if start is not None:
        starts = [unroll(map_inputs(start, components.of_features / scale[:, None]))]
    result = train(data, config, starts)
    network = data.architecture.network(result.theta)
    thetas = map_inputs(network.thetas, components.of_features.T * scale)
    shrunk = _shrink(features, np.split(thetas[0][:, 1:], borders[:-1], axis=1))
    on_slots = _on_slots(network, components)
    z = np.array([on_slots.forward(slots)[1] for slots in fold.held_out])
    seconds = time.monotonic() - started
    return Member(thetas, scale, shrunk, z, seconds, seconds / len(result.costs))


def _training_set(
    table: Table, fold: OpenFold, components: Components, recipe: Recipe
) -> TrainingSet:
    """Put the fold's slots behind the map to `components`, whose moments are known."""
    (of_slots, _, variances), blocks = components, table.blocks(fold)
    n_features, first = len(variances), of_slots[:, :_LEADING]
    # The map of a wide table is nearly all zeros.
    leading = dense(blocks[0].X @ (first if first.shape[0] > 1500 else first.toarray()))
    basis = LeadingBasis(variances, leading.T @ leading / len(leading))
    sizes = (n_features, *recipe.layers, table.targets.n_outputs)
    architecture = Architecture(sizes, ACTIVATIONS[recipe.activation], table.targets.head)
    m = sum(block.m for block in blocks)
    # One spread for all, so that faint directions start with no larger weights.
    spread = np.full(n_features, np.sqrt(variances.sum() / max(n_features, 1)))
    target_mean = np.sum([block.total(block.y) for block in blocks], axis=0) / m

    def mapped(blocks: list[Block], m: float) -> TrainingSet:
        blocks = [block._replace(X=Product(block.X, of_slots)) for block in blocks]
        summary = Summary(m, np.zeros(n_features), spread, target_mean)
        rows = BlockRows(blocks, architecture)
        return TrainingSet.known(rows, summary=summary, basis=basis)

    data, share = mapped(blocks, m), _ROWS_FOR_FACTORS / len(fold.rows)
    if share < 2 / 3:
        few = sampled(0, len(fold.rows), share)
        (part,) = table.blocks(fold.take(few))
        if part.m > share * m / 2:  # or it missed the rows of most weight
            data.samples = [mapped([part], part.m)]
    return data


def map_inputs(thetas: list[Array], matrix: Matrix) -> list[Array]:
    """Return the network whose first W is multiplied by `matrix`."""
    first = np.column_stack([thetas[0][:, 0], thetas[0][:, 1:] @ matrix])
    return [first.astype(np.float32), *thetas[1:]]


def _on_slots(network: FittedNetwork, components: Components) -> FittedNetwork:
    (b, W), *deeper = network.layers
    return network._replace(layers=[(b, W @ components.of_slots.T), *deeper])


def _shrink(features: list[Features], weights: list[Array]) -> Array:
    """Return scales that follow each feature's relevance, and keep the total variance.

    A small scale is a strong penalty. So refitting the same J with these scales acts as a
    group lasso, and lets the network ignore what trees would ignore.
    """
    relevance = []
    for (_, covariance), W in zip(features, weights, strict=True):
        # That of the encoding is the variance that it adds to z; the weights share it out.
        whole = np.sum(W * (W @ covariance)) / (covariance.trace() + 1e-9)
        squares = np.square(W, dtype=float).sum(axis=0)
        relevance.append(whole * (squares * len(squares) / (squares.sum() + 1e-30) + 1e-3))
    variances = np.concatenate([f.covariance.diagonal() for f in features])
    squares = (np.concatenate(relevance) + 1e-30) ** _SHRINK_POWER
    squares *= variances.sum() / (squares @ variances or 1)
    return np.asarray(np.sqrt(np.maximum(squares, _LEAST_VARIANCE)))
