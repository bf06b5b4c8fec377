"""A candidate for the average: one config, with a member for each fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array
from .members import Member, MemberConfig


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """A config that was tried."""

    config: MemberConfig
    members: list[Member]  # none, if it was dropped after some of the folds
    loss: float  # out of fold, in the networks' units; an estimate if it was dropped
    gain: float = 0  # the share by which it lowered the loss of the candidates' blend


class Trial(NamedTuple):
    """A config passes on some of the folds, and goes on, if it meets either limit."""

    share_of_folds: float
    least_gain: float  # as in `Candidate`
    most_loss: float  # its own, as a share of its rival's


class Request(NamedTuple):
    """A config that is to be tried."""

    config: MemberConfig
    parent: Candidate | None = None  # whose members it builds on
    trial: Trial | None = None  # None trains it on all the folds
    rival: Candidate | None = None  # in that trial


def best_of(candidates: list[Candidate]) -> Candidate:
    """Return the one of lowest loss, among those that were not dropped."""
    return min((c for c in candidates if c.members), key=lambda candidate: candidate.loss)


def predict_held_out(members: list[Member]) -> Array:
    """Return what one member per fold predicts: (n_values, n_held_out), fold after fold."""
    parts = [member.held_out for member in members if member.held_out is not None]
    return np.concatenate(parts, axis=1, dtype=float)
