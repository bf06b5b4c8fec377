"""Training a round of members, in this process or in several."""

import math

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._rows.threads import borrowing_threads
from .budget import Budget
from .members import Member, MemberJob, train_member


class Workers:
    """joblib's workers, of which there may be one."""

    def __init__(self, parallel: Parallel) -> None:
        self._parallel = parallel
        self.count: int = effective_n_jobs(parallel.n_jobs)

    def train(self, jobs: list[MemberJob], budget: Budget) -> list[Member]:
        """Return a member for each job, in their order."""
        if self.count == 1 or not jobs:
            return _train_in_turn(jobs, budget.left)
        # One call for each worker, so that the table is sent to it once.
        count, seconds = min(self.count, len(jobs)), budget.left
        calls = (delayed(_train_in_turn)(jobs[i::count], seconds) for i in range(count))
        shares = self._parallel(calls)
        return [shares[i % count][i // count] for i in range(len(jobs))]


@borrowing_threads
def _train_in_turn(jobs: list[MemberJob], seconds: float) -> list[Member]:
    """Give each job its share of the time that is left, so that overruns do not add up."""
    budget, share, members = Budget.from_now(seconds), math.inf, []
    for index, job in enumerate(jobs):
        # No later job gets more than an earlier one, so that candidates compare fairly.
        share = min(share, budget.left / (len(jobs) - index))
        members.append(train_member(job, share))
    return members
