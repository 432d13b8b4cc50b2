import numpy as np
import pytest

from townlab.rl.replay import ReplayBuffer, linear_decay


def test_decay_stops_at_its_floor():
    assert [linear_decay(1, 0.2, step, 10) for step in (0, 5, 10, 99)] == pytest.approx(
        [1, 0.6, 0.2, 0.2]
    )


@pytest.mark.parametrize("pieces", [1, 2, 7])
def test_keeps_the_latest_rows_with_their_columns_together(pieces):
    buffer = ReplayBuffer(4)
    for rows in np.array_split(np.arange(7), pieces):
        buffer.add(number=rows, pair=np.column_stack([rows, -rows]))
    drawn = buffer.sample(100, np.random.default_rng(0))
    assert len(buffer) == 4
    assert set(drawn["number"]) == {3, 4, 5, 6}
    assert (drawn["pair"][:, 1] == -drawn["number"]).all()


def test_65_samples_fill_every_batch_of_64():
    buffer, rng = ReplayBuffer(1000), np.random.default_rng(0)
    buffer.add(number=np.arange(1, 66))
    batches = np.array([buffer.sample(64, rng)["number"] for _ in range(20)])
    assert set(batches.ravel()) == set(range(1, 66))


@pytest.mark.parametrize("added", [0, 3, 9])
def test_a_restored_buffer_overwrites_in_the_same_order(added):
    first, second = ReplayBuffer(4), ReplayBuffer(4)
    for number in range(added):
        first.add(number=np.array([number]))
    second.restore(first.state())
    for buffer in (first, second):
        buffer.add(number=np.array([50, 51]))
    assert first.state()["number"].tolist() == second.state()["number"].tolist()
