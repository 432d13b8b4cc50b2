"""Results that were stored in format 1 open whole. These files must never be made again."""

import shutil
from pathlib import Path

import pytest

import townlab as tl

SAVED = Path(__file__).parents[1] / "saved"


def test_a_siting_result():
    plan = tl.siting.SitingResult.load(SAVED / "siting_result")
    assert len(plan.tables["sites"]) == 2
    assert plan.summary["covered_demand"] == pytest.approx(
        plan.tables["sites"]["people_served"].sum()
    )


def test_a_growth_result():
    growth = tl.growth.GrowthResult.load(SAVED / "growth_result")
    assert growth.summary["new_cells"] == growth.rasters["new_residential"].values.sum() == 10


def test_a_shopping_result():
    market = tl.shopping.ShoppingResult.load(SAVED / "shopping_result")
    assert market.summary["trips_per_week"] == pytest.approx(len(market.tables["trips"]) / 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "kind"), [("siting", "Siting"), ("growth", "Growth"), ("shopping", "Shopping")]
)
def test_every_figure_can_still_be_drawn_over_the_stored_result(model, kind, tmp_path):
    folder = shutil.copytree(SAVED / f"{model}_result", tmp_path / "copy")
    result = getattr(getattr(tl, model), f"{kind}Result").load(folder)
    result.save(folder, overwrite=True)
    assert len(list(folder.glob("*.png"))) == len(result.figures()) > 0
