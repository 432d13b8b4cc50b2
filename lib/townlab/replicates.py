"""The loop over seeds, for a model's own comparisons. A study runs its jobs in parallel instead."""

from collections.abc import Callable, Iterable, Iterator

from townlab.errors import InputError
from townlab.progress import progress_bar
from townlab.settings import check_seed


def replicate[Case, Outcome](
    run: Callable[[Case, int], Outcome],
    cases: Iterable[Case],
    seeds: Iterable[int],
    *,
    title: str = "Runs",
    progress: bool = False,
) -> Iterator[tuple[Case, int, Outcome]]:
    """Call `run(case, seed)` for each case on the same seeds, one at a time, seed by seed."""
    cases, seeds = list(cases), list(seeds)
    if not cases or not seeds:
        raise InputError("There is nothing to run. Give at least one case to compare and one seed.")
    for seed in seeds:
        check_seed(seed)
    with progress_bar(title, len(cases) * len(seeds), show=progress) as bar:
        for seed in seeds:
            for case in cases:
                yield case, seed, run(case, seed)
                bar.update()
