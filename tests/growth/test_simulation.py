import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from townlab.city.grid import Grid
from townlab.growth import (
    Demand,
    GrowthSettings,
    Simulation,
    Town,
    Verdict,
    judge,
    nearby_density,
    new_room,
    spare_room,
)
from townlab.growth.settling import vision_by_group

WINDOW = np.ones((3, 3), bool)
seeds = st.integers(0, 10_000)


def town_of(homes, capacity, protected=False, utility=0.0):
    homes = np.array(homes, bool)
    layers = [np.broadcast_to(layer, homes.shape) for layer in (protected, capacity, utility)]
    return Town(
        homes, layers[0] > 0, layers[1].astype(np.int32), layers[2].astype("f4")[None], 0.02
    )


def random_town(seed):
    rng, shape = np.random.default_rng(seed), (9, 12)
    homes = rng.random(shape) < 0.15
    capacity = np.where(homes, rng.integers(0, 3, shape), rng.integers(1, 60, shape))
    capacity = (capacity * (rng.random(shape) < 0.9)).astype(np.int32)
    homes[0, 0], capacity[0, 0] = True, 1
    return Town(homes, rng.random(shape) < 0.2, capacity, rng.random((3, *shape), "f4"), 0.02)


def simulate(town, demand, preset="default", seed=0, rounds=1, **changes):
    chosen = GrowthSettings.preset(preset, rounds=rounds, **changes)
    return Simulation(town, demand, chosen, np.random.default_rng(seed))


def reachable(town):
    """The sites that building could spread to, found by another route than the model's."""
    sites = ~town.homes & ~town.protected & (town.capacity > 0)
    return sites & ndimage.binary_propagation(town.homes, WINDOW, town.homes | sites)


def test_capacity_by_hand():
    grid = Grid("EPSG:32618", 0, 0, 50, 50, (1, 8))
    people = np.array([[999, 100, 20, 0, 40, 60, 0, 80]], np.float32)
    homes = np.array([[1, 1, 1, 0, 1, 1, 1, 1]], bool)
    density = nearby_density(people, homes, ~homes, grid)
    assert density[0, 3] == (100 + 20 + 40 + 60) / 4
    assert new_room(density, 0.05)[0, 3] == 52
    assert spare_room(people, 0.05).tolist() == [[50, 5, 1, 0, 2, 3, 0, 4]]


def test_thinly_peopled_cells_keep_their_share_of_spare_room():
    assert spare_room(np.full((10, 10), 4, np.float32), 0.05).sum() == 20


def test_the_first_rule_that_fails_is_the_verdict():
    protected = np.array([True, False, False, False])
    verdicts = judge(protected, np.array([0, 0, 1, 1]), np.array([0, 0, 2, 3]) / 15)
    expected = [Verdict.PROTECTED, Verdict.NO_NEIGHBOURS, Verdict.FEW_CHOOSERS, Verdict.ACCEPTED]
    assert verdicts.tolist() == expected


def test_vision_is_spread_over_any_number_of_groups():
    visions = [vision_by_group((10, 20, 30), groups).tolist() for groups in (1, 2, 3, 5)]
    assert visions == [[20], [10, 30], [10, 20, 30], [10, 15, 20, 25, 30]]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_ten_residents_and_room_for_five(preset):
    end = simulate(town_of([[1, 0]], [[2, 3]]), Demand(people=10), preset).finish()
    assert (end.placed, end.waiting) == ((5,), (5,))


@given(seeds, st.integers(0, 4000), st.sampled_from(["default", "paper"]))
def test_people_capacity_and_rules_hold_after_every_pass(seed, people, preset):
    town = random_town(seed)
    run = simulate(town, Demand(people, mix=(0.5, 0.3, 0.2)), preset, seed, rounds=2, waves=4)
    while not run.done:
        run.step()
        now = run.snapshot()
        residents, new = now.residents(), now.new_residential()
        assert sum(now.placed) + sum(now.waiting) + run.newcomers.to_come.sum() == people
        assert tuple(residents.sum(axis=(1, 2))) == now.placed
        assert (residents.sum(axis=0) <= town.capacity).all()
        assert np.array_equal(new, (residents.sum(axis=0) > 0) & ~town.homes)
        assert not (new & town.protected).any()
    assert np.add(now.placed, now.waiting) == pytest.approx(
        people * np.array([0.5, 0.3, 0.2]), abs=1
    )
    built = town.homes.copy()
    for cells in now.converted:
        assert ndimage.binary_dilation(built, WINDOW).flat[cells].all()
        built.flat[cells] = True
    underlet = (5 * residents.sum(axis=0) < town.capacity) & new
    assert underlet.sum() <= (preset == "default")


@settings(max_examples=60)
@given(seeds, st.integers(1, 2500))
def test_nobody_is_unplaced_while_there_is_room(seed, people):
    town = random_town(seed)
    room = town.capacity[town.homes | reachable(town)].sum()
    end = simulate(town, Demand(people, mix=(1, 1, 1)), seed=seed).finish()
    assert sum(end.placed) == min(people, room)


@given(seeds, st.integers(0, 90))
def test_exactly_the_cells_asked_for_convert_or_all_that_can(seed, cells):
    town = random_town(seed)
    end = simulate(town, Demand(cells=cells, mix=(0.5, 0.3, 0.2)), seed=seed).finish()
    assert end.new_residential().sum() == end.new_cells == min(cells, reachable(town).sum())


def test_thin_demand_deadlocks_as_published_and_not_by_default():
    homes = np.indices((60, 60)).sum(axis=0) % 4 == 0
    town = town_of(homes, 100 * ~homes)
    paper = simulate(town, Demand(people=1000), "paper").finish()
    assert (paper.new_cells, paper.waiting, paper.passes) == (0, (1000,), 21)
    assert simulate(town, Demand(people=1000)).finish().waiting == (0,)


def test_growth_does_not_wrap_round_the_edge_of_the_map():
    town = town_of([[0, 0, 1], [0, 0, 0]], [[5, 0, 0], [5, 0, 0]])
    assert simulate(town, Demand(people=10)).finish().new_cells == 0


def test_a_snapshot_shows_choosing_and_refusal():
    town = town_of([[1, 0, 0, 0]], [[1, 4, 4, 4]], protected=[[0, 0, 0, 1]])
    run = simulate(town, Demand(people=13), "paper")
    run.step()
    first = run.snapshot()
    run.finish()
    assert first.choosers().tolist() == [[[1, 4, 4, 4]]]
    assert first.refused().tolist() == [[[0, 0, 4, 4]]]
    assert first.verdicts().tolist() == [[0, 0, Verdict.NO_NEIGHBOURS, Verdict.PROTECTED]]
    assert (first.new_cells, run.snapshot().new_cells) == (1, 2)
    with pytest.raises(ValueError, match="read-only"):
        first.choices.cell[0] = 0


def test_learning_by_hand_and_a_round_resets_the_land():
    town = town_of([[1, 0, 0, 0]], [[0, 10, 30, 10]], utility=[[0, 1, 0, 0]])
    run = simulate(town, Demand(people=5), rounds=3, waves=1, own_weight=2, learning_weight=0.5)
    run.step()
    run.step()
    second = run.snapshot()
    assert second.attraction.ravel() == pytest.approx([0, 2 * 5 / 10, 5 / 20, 0])
    assert second.utility.ravel() == pytest.approx([0, 1, 0.125, 0])
    assert second.residents().tolist() == [[[0, 5, 0, 0]]]
    assert run.finish().attraction.ravel() == pytest.approx([0, 1.8, 0.45, 0])


def test_learning_gathers_growth_into_fewer_patches():
    homes = np.indices((40, 40))[0] % 8 == 0
    town = town_of(homes, 10 * ~homes)

    def patches(weight):
        end = simulate(town, Demand(cells=100), rounds=8, learning_weight=weight).finish()
        return ndimage.label(end.new_residential(), WINDOW)[1]

    assert patches(0.5) < 0.7 * patches(0)
