"""The wheel, installed away from the checkout, is whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USE = """
import sys
import nbclient, nbformat, solara
import townlab as tl, townlab_widgets

for package in (tl, townlab_widgets):
    assert package.__file__.startswith(sys.argv[1]), package.__file__
city = tl.load_city("montreal")
tl.siting.run(city, method="pretrained", baselines=False).save("plan")
assert tl.growth.run(tl.load_city("toledo"), rounds=1, new_cells=20).summary["new_cells"] == 20
policy = tl.shopping.pretrained_policy()
market = tl.shopping.run(city, policy=policy, mode="offline", steps=56, baselines=False)
assert market.summary["trips_per_week"] > 1
course = tl.course.copy_course("course")
chapter = nbformat.read(next(course.glob("01_*.ipynb")), 4)
nbclient.execute(chapter, cwd=course)
_, context = solara.render(townlab_widgets.SitingApp(city), handle_error=False)
context.close()
"""


@pytest.mark.slow
def test_the_three_models_a_chapter_and_an_app_run_from_a_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "-q"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "-w", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 25_000_000
    site, empty = tmp_path / "site", tmp_path / "empty"
    subprocess.run([*pip, "install", *offline, "--target", site, wheel], check=True)
    empty.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", USE, site], cwd=empty, env=environment, check=True)
    assert (empty / "plan/report.html").exists()
