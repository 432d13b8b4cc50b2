"""Run a study: work out its jobs, do those that are not stored yet, and gather the result."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import townlab as tl
from townlab.city.city import City
from townlab.city.reading.text import read_text
from townlab.errors import InputError, some
from townlab.files import check_free
from townlab.moving import recover
from townlab.progress import progress_bar
from townlab.results.replacing import check_folder
from townlab.studies import designs, pools
from townlab.studies.fingerprints import code_version, fingerprint
from townlab.studies.gathering import gather, numbers
from townlab.studies.result import StudyResult
from townlab.studies.settings import Study
from townlab.studies.store import Store
from townlab.studies.worker import Job, Outcome, Worker


def run(
    city: City,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    overwrite: bool = False,
    scenarios: str | Path | Mapping[str, Any] | None = None,
    **design: Any,
) -> StudyResult:
    """Run a model many times. `design` holds the fields of `Study`.

    out        keep each run here as it finishes, reuse those already here, and save the result
    workers    local processes, one for each core unless given; 1 runs in this process
    scheduler  the address of a Dask scheduler, in place of local processes
    scenarios  a file of growth scenarios, among which the setting `scenario` chooses
    """
    began = perf_counter()
    study = Study(**design)
    cases = designs.cases(study)
    if workers is not None and workers < 1:
        raise InputError(f"workers = {workers} must be 1 or more.")
    if scenarios is not None:
        city = tl.growth.with_scenarios(city, scenarios)
    if out is not None:
        _check_out(Path(out), study, overwrite, city)
    store = Store(None if out is None else Path(out) / "runs")

    code = code_version()
    common = [study.model, fingerprint(city), code]
    jobs = {
        (number, seed): Job(
            fingerprint([common, case.settings.model_dump_json(), seed]),
            study.model,
            case.settings,
            seed,
        )
        for number, case in enumerate(cases)
        for seed in study.all_seeds
    }
    distinct = {job.key: job for job in jobs.values()}
    # No digest can cover all that a user's function depends on, so its runs are never reused.
    reusable = {key: job for key, job in distinct.items() if not job.settings.hooks}
    done = {key: Outcome(job, kept) for key, job in reusable.items() if (kept := store.get(key))}
    reused = len(done)
    if left := [job for key, job in distinct.items() if key not in done]:
        with (
            progress_bar(study.name, len(left), show=progress) as bar,
            closing(_outcomes(Worker(city, code), left, workers, scheduler)) as outcomes,
        ):
            for outcome in outcomes:
                done[outcome.job.key] = outcome
                if outcome.summary is not None:
                    store.put(outcome.job.key, outcome.summary)
                    _check_measures(study, outcome.summary)
                bar.update()
    for outcome in done.values():
        if outcome.summary is not None:
            _check_measures(study, outcome.summary)
    by_run = {run: done[job.key] for run, job in jobs.items()}
    result = gather(city, study, cases, by_run, reused, perf_counter() - began)
    if out is not None:
        result.save(out, overwrite=_may_replace(Path(out), study, overwrite))
    return result


def run_file(path: str | Path, **options: Any) -> StudyResult:
    """Run a study file. `options` are those of `run`, and win over the file's keys."""
    path = Path(path)
    try:
        keys = {"name": path.stem, **tomllib.loads(read_text(path))}
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as a study: {error}.") from None
    named, scenarios = keys.pop("city", None), keys.pop("scenarios", None)
    try:
        designs.cases(Study(**keys))
        if not isinstance(named, str):
            raise InputError('city is missing. Name a folder or a sample, as in city = "montreal".')
        if not isinstance(scenarios, str | None):
            raise InputError('scenarios must name a file, as in scenarios = "plans.toml".')
    except InputError as error:
        raise InputError(*(f"{path}: {problem}" for problem in error.problems)) from None
    keys["scenarios"] = path.parent / scenarios if scenarios else None
    beside = path.parent / named
    city = tl.load_city(beside if beside.exists() else named)
    return run(city.replace(inputs=(*city.inputs, path.resolve())), **keys | options)


def _outcomes(
    worker: Worker, jobs: list[Job], workers: int | None, scheduler: str | None
) -> pools.Outcomes:
    from loky import cpu_count

    if scheduler:
        return pools.on_dask(worker, jobs, scheduler)
    count = min(workers or cpu_count(only_physical_cores=True), len(jobs))
    if count == 1:
        return pools.in_this_process(worker, jobs)
    return pools.in_processes(worker, jobs, count)


def _check_out(out: Path, study: Study, overwrite: bool, city: City) -> None:
    """Refuse a folder before the runs, and not after them."""
    check_free(out / "runs", ())
    recover(out)
    tables = [name + ending for name in ("runs", "estimates") for ending in (".csv", ".parquet")]
    check_folder(out, tables, _may_replace(out, study, overwrite), city.inputs)


def _may_replace(out: Path, study: Study, overwrite: bool) -> bool:
    """A study refreshes its own report, since the runs behind the old one are all kept."""
    if overwrite or not (out / "summary.json").exists():
        return overwrite
    with suppress(ValueError, KeyError, TypeError):
        earlier = json.loads((out / "summary.json").read_bytes())
        if (earlier["model"], earlier["settings"]["name"]) == (StudyResult.MODEL, study.name):
            return True
    raise InputError(f"{out} holds another result. Choose another --out, or add --overwrite.")


def _check_measures(study: Study, summary: dict[str, Any]) -> None:
    """A misspelt measure shows with the first run, not after the last."""
    known = numbers(summary)
    if study.measures and not set(study.measures) & set(known):
        raise InputError(f"The runs do not measure {some(study.measures)}: only {some(known, 60)}.")
