"""The commands that start a server, and the one that prepares the apps to run offline."""

import os
import shlex
import sysconfig
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import click

import townlab as tl
from townlab.errors import InputError

FIRST_CHAPTER = "00_tour.ipynb"
COURSE_COPY = Path("townlab-course")

browser_option = click.option("--no-browser", is_flag=True, help="Do not open a browser.")
PORTS = click.IntRange(0, 65535)


def need(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise InputError(f'This needs {package}. In the townlab folder: pip install ".[{extra}]"')


@click.command()
@click.argument("cities", metavar="[CITY]...", nargs=-1)
@click.option("--port", type=PORTS, default=8765, show_default=True, help="0 takes any free port.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Others can reach any but a loopback one, with no password.",
)
@click.option(
    "--base-url",
    metavar="URL",
    default="/",
    help="Behind a proxy, the address that browsers use, such as https://example.org/townlab/. "
    "Its path alone will do with --socket, or where the host's name stays the same.",
)
@click.option(
    "--socket",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Listen on this Unix socket, which other users cannot open, and on no port.",
)
@click.option(
    "--scenarios",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A TOML file of growth scenarios for the first city, to show side by side.",
)
@browser_option
def app(
    cities: tuple[str, ...],
    port: int,
    host: str,
    base_url: str,
    socket: Path | None,
    scenarios: Path | None,
    no_browser: bool,
) -> None:
    """Serve the live apps. The home page offers these cities and the samples.

    It opens on the first, which by default is montreal.
    """
    need("solara", "apps")
    from townlab_widgets.web.server import serve

    cities = cities or ("montreal",)
    serve(
        cities,
        host,
        port,
        base_url=base_url,
        socket_file=socket,
        scenarios=scenarios,
        open_browser=not no_browser,
    )
    # Nothing is left to write. A usual exit would abort if a worker were still inside torch.
    os._exit(0)


@click.command()
def offline() -> None:
    """Fetch the few files that the apps would otherwise take from the network."""
    need("solara", "apps")
    from townlab_widgets.offline import fetch

    fetched = fetch()
    click.echo(f"Fetched {len(fetched)} files. " * bool(fetched) + "The apps need no network.")


@click.command()
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path)
)
@click.option("--port", type=PORTS, help="By default, the first free one from 8888.")
@browser_option
def lab(folder: Path | None, port: int | None, no_browser: bool) -> None:
    """Open the course in JupyterLab.

    It is first copied to DIR, by default townlab-course. No file that is there is replaced.
    """
    need("jupyterlab", "course")
    folder = tl.course.copy_course(folder or COURSE_COPY)
    os.environ["SOLARA_TELEMETRY_MIXPANEL_ENABLE"] = "false"
    # Without this, JupyterLab would still ask every student whether they want its news.
    _put_first("JUPYTER_CONFIG_PATH", str(files("townlab_widgets") / "jupyter"))
    _put_first("PATH", sysconfig.get_path("scripts"))  # so that its terminals find `townlab`
    from jupyterlab import labapp

    options = lab_options(folder, port, open_browser=not no_browser)
    labapp.main(options)  # type: ignore[no-untyped-call]


def _put_first(variable: str, folder: str) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [folder, os.environ.get(variable)]))


def lab_options(folder: Path, port: int | None, *, open_browser: bool) -> list[str]:
    """JupyterLab on loopback, with its token, and with every request to the internet turned off."""
    # JupyterLab may otherwise start a login shell, which sets PATH anew.
    shell = shlex.quote(os.environ.get("SHELL") or "sh")
    return [
        *("--allow-root", "--ip=127.0.0.1"),
        *([] if os.name == "nt" else [f"--ServerApp.terminado_settings=shell_command={shell}"]),
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.default_url=/lab/tree/{FIRST_CHAPTER}",
        "--ServerApp.answer_yes=True",  # one Ctrl+C stops it, as it does `townlab app`
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *([] if port is None else [f"--port={port}", "--ServerApp.port_retries=0"]),
        *([] if open_browser else ["--no-browser"]),
    ]


COMMANDS = (lab, app, offline)
