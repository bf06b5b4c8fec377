"""Wall time, set-up included, until J first reaches a target."""

import time
from contextlib import nullcontext, suppress
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sklearn_bp import BPClassifier, BPRegressor
from sklearn_bp._estimators.network import base as single
from sklearn_bp._network import fused

from . import datasets, tables
from .measure import DOCS, seconds, settle, table

ALPHA = 1.0
BRIEF = 1.0  # seconds
GIVE_UP = 1000  # iterations
CASES = [
    ("breast cancer", 25),
    ("digits", 100),
    ("letter", 100),
    ("fashion", 25),
    ("fashion", 100),
]

OURS, OURS_32 = "BPClassifier", "BPClassifier, float32"
NUMPY = "BPClassifier, numpy pass"
MLP, MLP_1, TORCH = "MLPClassifier", "MLPClassifier, one thread", "PyTorch, float32"


class Arrived(Exception):
    """Ends a contender's run."""


class Trace:
    """Each J that a contender reaches, and when."""

    def __init__(self, target):
        self.target, self.times, self.costs = target, [], []
        self.start = time.perf_counter()

    def note(self, cost):
        self.times.append(time.perf_counter() - self.start)
        self.costs.append(cost)
        if cost <= self.target:
            raise Arrived

    def time_to(self, target):
        """Return the time of arrival, or infinity."""
        pairs = zip(self.times, self.costs, strict=True)
        return next((when for when, cost in pairs if cost <= target), np.inf)


def run_ours(X, y, units, activation, seed, target):
    """Note the J of each iteration on all rows, as `verbose` would show it."""

    def progress(*_):
        return nullcontext(lambda cost, _: trace.note(cost))

    kind = BPRegressor if y.dtype.kind == "f" else BPClassifier
    model = kind(units, activation, alpha=ALPHA, tol=0, random_state=seed)
    with patch.object(single, "iteration_progress", progress), suppress(Arrived):
        trace = Trace(target)
        model.set_params(max_iter=GIVE_UP).fit(X, y)
    return trace


def run_uncompiled(*args):
    with patch.object(fused, "compiled", None):
        return run_ours(*args)


def run_mlp(X, y, units, activation, seed, target, max_iter=GIVE_UP):
    is_regression = y.dtype.kind == "f"

    class Noting(MLPRegressor if is_regression else MLPClassifier):
        def _loss_grad_lbfgs(self, *args):
            cost, gradient = super()._loss_grad_lbfgs(*args)
            trace.note(cost)
            return cost, gradient

    model = Noting(
        hidden_layer_sizes=units,
        activation=activation,
        solver="lbfgs",
        alpha=ALPHA,
        tol=0,
        random_state=seed,
    )
    Y, trace = y if is_regression else np.eye(y.max() + 1)[y], Trace(target)
    with suppress(Arrived):
        model.set_params(max_iter=max_iter).fit(X, Y)
    return trace


def run_torch(X, y, units, _activation, seed, target):
    import torch
    from torch import nn

    def closure():
        optimizer.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(net(X), Y, reduction="sum")
        penalty = net[0].weight.square().sum() + net[2].weight.square().sum()
        cost = (loss + ALPHA / 2 * penalty) / len(X)
        cost.backward()
        trace.note(cost.item())
        return cost

    torch.manual_seed(seed)
    X, Y = torch.from_numpy(X), torch.eye(y.max() + 1)[y]
    trace = Trace(target)
    net = nn.Sequential(
        nn.Linear(X.shape[1], units), nn.Sigmoid(), nn.Linear(units, Y.shape[1])
    )
    optimizer = torch.optim.LBFGS(
        net.parameters(),
        max_iter=GIVE_UP,
        history_size=10,
        line_search_fn="strong_wolfe",
        tolerance_grad=0,
        tolerance_change=0,
    )
    with suppress(Arrived):
        optimizer.step(closure)
    return trace


RUNNERS = {
    OURS: (run_ours, np.float64),
    NUMPY: (run_uncompiled, np.float64),
    MLP: (run_mlp, np.float64),
    OURS_32: (run_ours, np.float32),
    TORCH: (run_torch, np.float32),
}


def typical(run):
    """Repeat a brief run, and return the trace of median length."""
    settle()
    traces = [run()]
    while sum(trace.times[-1] for trace in traces) < BRIEF:
        traces.append(run())
    return sorted(traces, key=lambda trace: trace.times[-1])[len(traces) // 2]


def set_target(X, y, units, activation, seed):
    """Return MLPClassifier's trace over 200 iterations, and the J to reach."""
    trace = run_mlp(X, y, units, activation, seed, -np.inf, max_iter=200)
    return trace, 1.01 * min(trace.costs)


def race(X, y, units, names, activation="logistic", n_seeds=1):
    """Return the median times over the seeds, and the first seed's traces."""
    times, traces = [], []
    for seed in range(n_seeds):
        with threadpool_limits(1, "blas"):
            settle()
            theirs, target = set_target(X, y, units, activation, seed)
            if theirs.time_to(target) < BRIEF:
                theirs = typical(partial(run_mlp, X, y, units, activation, seed, target))
        heat = {MLP_1: theirs}
        for name in names:
            runner, dtype = RUNNERS[name]
            heat[name] = typical(
                partial(runner, X.astype(dtype), y, units, activation, seed, target)
            )
        times.append({name: trace.time_to(target) for name, trace in heat.items()})
        traces.append(heat)
    return {name: np.median([t[name] for t in times]) for name in times[0]}, traces[0]


def warm_up(names):
    """Keep imports and first-call costs off the clock, for all alike."""
    X, y = datasets.standardised("iris")
    for name in names:
        runner, dtype = RUNNERS[name]
        runner(X.astype(dtype), y, 5, "logistic", 0, 1.0)


def report(results, pairs):
    """Tabulate the times, and each peer's as a multiple of ours."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    ours_of = {peer: ours for ours, peer in pairs}

    def ratio(times, name):
        return times[name] / times[ours_of[name]]

    def cell(times, name):
        if np.isinf(times[name]):
            return "not reached"
        return seconds(times[name]) + (
            f" ({ratio(times, name):.1f}×)"
            if name in ours_of and ratio(times, name)
            else ""
        )

    def mean(name):
        # A peer that never arrived is left out, which can only count against us.
        ratios = [ratio(t, name) for t in results.values() if np.isfinite(t[name])]
        return f"**{gmean(ratios):.1f}×**" if ratios and all(ratios) else ""

    rows = [[case, *map(partial(cell, times), names)] for case, times in results.items()]
    if len(rows) > 1:
        rows.append(["geometric mean", *(mean(n) if n in ours_of else "" for n in names)])
    return table(["data (hidden units)", *names], rows)


def run_cases(cases, names, activation="logistic", n_seeds=1):
    warm_up(names)
    results, traces = {}, {}
    for name, units in cases:
        case = f"{name} ({units})"
        X, y = datasets.standardised(name)
        results[case], traces[case] = race(X, y, units, names, activation, n_seeds)
    return results, traces


def plot(traces):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    *axes, key = figure.subplots(2, 3).ravel()
    for ax, (case, heat) in zip(axes, traces.items(), strict=True):
        target = heat[OURS].target
        for name in (OURS, OURS_32, MLP, MLP_1, TORCH):
            best = np.minimum.accumulate(heat[name].costs)
            ax.loglog(heat[name].times, best, label=name)
        ax.axhline(target, color="black", linestyle=":", label="target")
        ax.set(title=case, xlabel="seconds", ylabel="J")
        ax.tick_params("x", which="minor", labelbottom=False)
    key.legend(*axes[0].get_legend_handles_labels(), loc="center", frameon=False)
    key.set_axis_off()
    figure.savefig(DOCS / "images" / "cost_against_time.png", dpi=90)


def speed():
    results, traces = run_cases(CASES, list(RUNNERS), n_seeds=3)
    plot(traces)
    slower = [times[NUMPY] / times[OURS] for times in results.values()]
    bare, bare_1 = (
        gmean([t[n] / t[NUMPY] for t in results.values()]) for n in (MLP, MLP_1)
    )
    return report(results, [(OURS, MLP), (OURS, MLP_1), (OURS_32, TORCH)]) + (
        f"\n\nWithout the compiled pass, BPClassifier takes {gmean(slower):.2f} times as "
        f"long ({min(slower):.1f} to {max(slower):.1f} by case), and the first two means "
        f"are {bare:.1f}× and {bare_1:.1f}×."
    )


def fresh():
    warm_up([OURS])
    results = {}
    for name in tables.FRESH:
        X, y, *_ = next(tables.splits_as_numbers(name))
        y = scale(y) if name in tables.QUANTITIES else y
        results[f"{name} (100)"] = race(X, y, 100, [OURS], n_seeds=3)[0]
    gains = np.array([times[MLP_1] / times[OURS] for times in results.values()])
    text = report(results, [(OURS, MLP_1)])
    return (
        f"{text.replace(OURS, 'our network').replace(MLP, 'MLP')}\n\n"
        f"The median is {np.median(gains):.1f}×, and we arrive first on "
        f"{np.sum(gains > 1)} of {len(gains)}."
    )


def relu():
    return report(run_cases(CASES, [OURS], "relu")[0], [(OURS, MLP_1)])


def tall():
    warm_up([OURS])
    times, traces = race(*datasets.tall(1_000_000), 25, [OURS])
    ours, theirs = (
        np.searchsorted(traces[name].times, times[name]) + 1 for name in (OURS, MLP_1)
    )
    return report({"1,000,000 × 50 (25)": times}, [(OURS, MLP_1)]) + (
        f"\n\nIterations on all the rows: {ours}. MLPClassifier takes {theirs} passes."
    )


def wide():
    warm_up([OURS])
    data = {
        "5,000 × 50,000 sparse (25)": datasets.text_like(),
        "200 × 10,000 dense (25)": datasets.wide_dense(),
    }
    results = {case: race(X, y, 25, [OURS])[0] for case, (X, y) in data.items()}
    return report(results, [(OURS, MLP_1)])
