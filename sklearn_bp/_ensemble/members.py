"""Training one member of the ensemble: one network, on one set of rows."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Sparse
from .._network.heads import Poisson
from .._network.network import Architecture
from .._network.parameters import roll, unroll
from .._network.stack import Stack
from .._rows.threads import borrowing_threads
from .._training.config import FitConfig
from .._training.solvers import LBFGS
from .._training.train import fresh_starts, train
from .._training.training_set import TrainingSet
from .budget import Budget
from .features import Components, FeatureSet, through
from .monotonic import Constraints, Violations, with_positive_weights
from .targets import Targets

# A direction is left out if m times its variance is below this share of λ.
_TOO_FAINT = 0.5
# The penalty on violating a monotonic constraint, as a multiple of λ.
_STIFFNESS = 100


@dataclass(frozen=True, kw_only=True)
class MemberConfig:
    """What kind of network to train, and for how long."""

    ramps: bool
    layers: tuple[int, ...]
    alpha: float
    activation: str = "relu"
    log_link: bool = False  # under squared error: predict y ÷ its mean by the Poisson loss
    # Fits are loose: the average of rough networks is as good as that of exact ones.
    max_iter: int = 40
    tol: float = 1e-3
    n_shrinks: int = 0  # how often the features have been shrunk
    # The configs of the earlier runs, each of which went on from the weights of the last.
    earlier: tuple["MemberConfig", ...] = ()
    all_rows: bool = False  # of a table that is searched on a sample

    @property
    def n_runs(self) -> int:
        """How often it has been trained further from its weights."""
        return len(self.earlier)

    @property
    def family(self) -> "MemberConfig":
        """What is the same in all the members that can share a stack."""
        return MemberConfig(
            ramps=self.ramps,
            layers=self.layers,
            alpha=0,
            activation=self.activation,
            log_link=self.log_link,
        )

    def on_all_rows(self) -> "MemberConfig":
        """Return the config for continuing on whole folds, with default stopping."""
        return replace(
            self, all_rows=True, max_iter=MemberConfig.max_iter, tol=MemberConfig.tol
        )

    def describe(self) -> str:
        """Return a few words for `cv_results_`."""
        if self.alpha == math.inf:
            return "constant"
        words = ["bins" if self.ramps else "soft", self.activation]
        if self.log_link:
            words.append("log link")
        if self.n_shrinks:
            words.append(f"shrunk {self.n_shrinks}×")
        if self.n_runs:
            words.append(f"further {self.n_runs}×")
        if self.all_rows:
            words.append("all rows")
        return ", ".join(words)


# An infinite penalty leaves only the biases, which predict the best constant.
CONSTANT = MemberConfig(ramps=False, layers=(1,), alpha=math.inf)


class TrainingRows(Protocol):
    """The rows that a member trains on, in memory or on a cluster."""

    @property
    def features(self) -> dict[bool, FeatureSet]:
        """By whether they have ramps."""

    @property
    def targets(self) -> Targets:
        """Targets with the head and the number of outputs to train for."""

    @property
    def constraints(self) -> Constraints | None:
        """The monotonic ones, if there are any."""

    @property
    def m(self) -> float:
        """The total sample weight."""

    def best_constant(self) -> Array:
        """Return the (n_outputs,) z(L) that predicts the mean of y."""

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

    def shrunk_by(self, member: "Member", *, keeps_weights: bool) -> "MemberJob":
        """Shrink the features that the member hardly used. Start afresh, or from it."""
        features = self.rows.features[self.config.ramps]
        scale = features.shrunk_scale(member.thetas[0][:, 1:])
        return replace(self, scale=scale, start=member.thetas if keeps_weights else None)


@dataclass(frozen=True, kw_only=True)
class Member:
    """A trained network, whose inputs are the features before any scaling."""

    thetas: list[Array]
    scale: Array | None  # as in its job
    held_out: Array | None  # (n_values, n_test_rows) predictions for its job's `test_slots`
    seconds: float
    n_iter: int

    @property
    def seconds_per_iteration(self) -> float:
        """Set-up included."""
        return self.seconds / self.n_iter


@borrowing_threads
def train_member(job: MemberJob, seconds: float) -> Member:
    """Train the network until it stops by itself, or the `seconds` have passed."""
    budget, config, targets = Budget.from_now(seconds), job.config, job.rows.targets
    if config.alpha == math.inf:
        return _constant(job)
    features = job.rows.features[config.ramps]

    # The network is trained on the principal components of the scaled features.
    least_variance = min(_TOO_FAINT * config.alpha / job.rows.m, 0.01)
    components = features.components(job.scale, least_variance)
    sizes = (len(components.variances), *config.layers, targets.n_outputs)
    head = Poisson() if config.log_link else targets.head
    architecture = Architecture(sizes, ACTIVATIONS[config.activation], head)
    starts = None
    if job.start is not None:
        starts = [unroll(_on_components(job.start, components, job.scale))]
    rng = np.random.default_rng([job.seed, config.n_shrinks, int(config.alpha * 1e3)])
    fit_config = FitConfig(
        LBFGS(brief=config.tol > MemberConfig.tol),
        alpha=config.alpha,
        seed=int(rng.integers(2**31)),
        max_iter=config.max_iter,
        tol=config.tol,
        n_iter_no_change=5,
        is_out_of_time=budget.is_spent,
    )
    data = job.rows.training_set(components, architecture)
    if constraints := job.rows.constraints:
        curvature = _STIFFNESS * config.alpha / job.rows.m
        violations = Violations(constraints.steps(components.of_slots), sizes, curvature)
        fit_config = replace(fit_config, extra=violations)
        if starts is None:
            (fresh,) = fresh_starts(data, fit_config, 1)
            starts = [with_positive_weights(fresh, architecture)]
    result = train(data, fit_config, starts)

    thetas = roll(result.theta, sizes)
    held_out = None
    if job.test_slots is not None:
        stack = stack_of(
            config,
            targets,
            job.rows.constraints,
            [1],
            [through(components.of_slots, thetas)],
        )
        held_out = stack.predict(job.test_slots, targets.head).T.astype(np.float32)
    return Member(
        thetas=through(components.of_features, thetas),
        scale=job.scale,
        held_out=held_out,
        seconds=budget.elapsed,
        n_iter=len(result.costs),
    )


def stack_of(
    config: MemberConfig,
    targets: Targets,
    constraints: Constraints | None,
    weights: list[float],
    networks: list[list[Array]],
) -> Stack:
    """Stack networks of one family, which are given on the slots.

    Every prediction comes from such a stack, so the constraints hold however a fit ended.
    """
    if constraints:
        networks = list(map(constraints.enforced, networks))
    log_unit = targets.mean_in_units if config.log_link else None
    return Stack.of(config.activation, weights, networks, log_unit)


def _on_components(
    thetas: list[Array], components: Components, scale: Array | None
) -> list[Array]:
    """Undo `through`. The rotation is orthogonal, so its transpose is its inverse."""
    if scale is not None:
        thetas = [thetas[0] / np.append(1, scale**2), *thetas[1:]]
    return through(components.of_features.T, thetas)


def _constant(job: MemberJob) -> Member:
    z = job.rows.best_constant()
    n_features = job.rows.features[job.config.ramps].of_slots.shape[1]
    held_out = None
    if job.test_slots is not None:
        prediction = job.rows.targets.head.expected(z[:, np.newaxis])
        held_out = prediction.repeat(job.test_slots.shape[0], axis=1)
    return Member(
        thetas=[np.zeros((1, 1 + n_features)), np.column_stack([z, np.zeros_like(z)])],
        scale=None,
        held_out=held_out,
        seconds=0,
        n_iter=1,
    )
