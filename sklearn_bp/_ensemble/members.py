"""Training one member of the ensemble: one network, on one set of rows."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from .._encoder.base import Features
from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Sparse
from .._network.network import Architecture, FittedNetwork
from .._network.parameters import unroll
from .._rows.threads import borrowing_threads
from .._training.config import FitConfig
from .._training.solvers import LBFGS
from .._training.train import train
from .._training.training_set import TrainingSet
from .budget import Budget
from .features import Components, map_inputs, principal_components, shrunk_scale
from .targets import Targets

# A direction is left out if m times its variance is below this share of λ.
_TOO_FAINT = 0.5


@dataclass(frozen=True, kw_only=True)
class MemberConfig:
    """What kind of network to train, and for how long."""

    ramps: bool
    layers: tuple[int, ...]
    alpha: float
    activation: str = "relu"
    # Fits are loose: the average of rough networks is as good as that of exact ones.
    max_iter: int = 40
    tol: float = 1e-3
    n_shrinks: int = 0  # how often the features have been shrunk
    all_rows: bool = False  # of a table that is searched on a sample

    def on_all_rows(self) -> "MemberConfig":
        """Return how to go on from a sample's members, however those were stopped."""
        return replace(
            self, all_rows=True, max_iter=MemberConfig.max_iter, tol=MemberConfig.tol
        )

    def describe(self) -> str:
        """Return a few words for `cv_results_`."""
        words = ["bins" if self.ramps else "soft", self.activation]
        if self.n_shrinks:
            words.append(f"shrunk {self.n_shrinks}×")
        if self.all_rows:
            words.append("all rows")
        return ", ".join(words)


class TrainingRows(Protocol):
    """The rows that a member trains on, in memory or on a cluster."""

    @property
    def features(self) -> dict[bool, list[Features]]:
        """Those of each encoding, by whether they have ramps."""

    @property
    def targets(self) -> Targets:
        """Targets with the head and the number of outputs to train for."""

    @property
    def m(self) -> float:
        """The total sample weight."""

    def training_set(
        self, components: Components, architecture: Architecture
    ) -> TrainingSet:
        """Return the rows as the trainer takes them, with the `components` as inputs."""


@dataclass(frozen=True, kw_only=True)
class MemberJob:
    """One member that is still to be trained."""

    config: MemberConfig
    rows: TrainingRows
    seed: int
    scale: Array | None = None  # (n_features,) by which to multiply them; None is ones
    start: list[Array] | None = None  # an earlier member's `thetas`; None is afresh
    test_slots: Sparse | None = None  # (n_test_rows, n_slots), to predict afterwards


@dataclass(frozen=True, kw_only=True)
class Member:
    """A trained network, whose inputs are the features before any scaling."""

    thetas: list[Array]
    scale: Array  # (n_features,) by which they were multiplied for training
    next_scale: Array  # (n_features,) by which to multiply them to shrink them further
    test_z: Array | None  # (n_outputs, n_test_rows) z(L) of the job's `test_slots`
    seconds: float
    n_iter: int

    @property
    def seconds_per_iteration(self) -> float:
        """Set-up included."""
        return self.seconds / self.n_iter


@borrowing_threads
def train_member(job: MemberJob, seconds: float) -> Member:
    """Train the network until it stops by itself, or the `seconds` have passed."""
    budget, config = Budget.from_now(seconds), job.config
    features = job.rows.features[config.ramps]
    n_features = sum(len(f.covariance) for f in features)
    scale = np.ones(n_features) if job.scale is None else job.scale

    # The network is trained on the principal components of the scaled features.
    least_variance = min(_TOO_FAINT * config.alpha / job.rows.m, 0.01)
    components = principal_components(features, scale, least_variance)
    sizes = (len(components.variances), *config.layers, job.rows.targets.n_outputs)
    architecture = Architecture(
        sizes, ACTIVATIONS[config.activation], job.rows.targets.head
    )
    starts = None
    if job.start is not None:
        starts = [unroll(map_inputs(job.start, components.of_features / scale[:, None]))]
    rng = np.random.default_rng([job.seed, config.n_shrinks, int(config.alpha * 1e3)])
    fit_config = FitConfig(
        LBFGS(),
        alpha=config.alpha,
        seed=int(rng.integers(2**31)),
        max_iter=config.max_iter,
        tol=config.tol,
        n_iter_no_change=5,
        is_out_of_time=budget.is_spent,
    )
    result = train(job.rows.training_set(components, architecture), fit_config, starts)

    network = architecture.network(result.theta)
    thetas = map_inputs(network.thetas, components.of_features.T * scale)
    test_z = None
    if job.test_slots is not None:
        _, test_z = _on_slots(network, components).forward(job.test_slots)
    return Member(
        thetas=thetas,
        scale=scale,
        next_scale=shrunk_scale(features, thetas[0][:, 1:]),
        test_z=test_z,
        seconds=budget.elapsed,
        n_iter=len(result.costs),
    )


def _on_slots(network: FittedNetwork, components: Components) -> FittedNetwork:
    (b, W), *deeper = network.layers
    return network._replace(layers=[(b, W @ components.of_slots.T), *deeper])
