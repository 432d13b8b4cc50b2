"""`study`: many runs from one file."""

from pathlib import Path

import click

import townlab as tl
from townlab.cli.options import overwrite_option


@click.command()
@click.argument("file", metavar="FILE.toml", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--workers", type=click.IntRange(1, 1024), help="Local processes.  [default: cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the files. Runs already there are reused.  [default: results/FILE]",
)
@overwrite_option
def study(
    file: Path, workers: int | None, scheduler: str | None, out: Path | None, overwrite: bool
) -> None:
    """Run replicates, sweeps or a sensitivity analysis."""
    out = out or Path("results", file.stem)
    result = tl.studies.run_file(
        file, out=out, workers=workers, scheduler=scheduler, progress=True, overwrite=overwrite
    )
    click.echo(result)
    click.echo(f"Saved in {out}. Open {out / 'report.html'}")
    if failed := result.summary["failed"]:
        raise click.ClickException(f"{failed:,} runs failed. The same command tries those again.")


COMMANDS = (study,)
