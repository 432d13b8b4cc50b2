"""The worker, with a scene that only counts."""

import errno
import queue
import threading
import weakref

import pytest

from townlab.errors import InputError
from townlab.settings import Settings, setting
from townlab_widgets import player as players
from townlab_widgets.picture import Picture
from townlab_widgets.player import Player
from townlab_widgets.scenes.scene import Scene


class CountSettings(Settings):
    by: int = setting(1, "", live=True)
    PAPER = {"by": 5}  # noqa: RUF012
    steps: int = setting(10**9, "")


class Counting(Scene):
    MODEL = NAME = WAIT = "count"
    SETTINGS, NEEDS, PACE, LIMITS = CountSettings, (), 1000, {"by": (-5, 5)}
    length = property(lambda self: self.settings.steps)
    tables = code = None

    def start(self):
        self.total = self.seed
        if self.seed == 13:
            raise InputError("Unlucky.")

    def advance(self):
        self.total += 10 // self.settings.by

    def change(self, **settings):
        pass

    def moment(self):
        return self.total

    def draw(self, moment, look):
        return Picture(str(moment), "", [], [])


class Second(Counting):
    NAME = "second"


class Viewer:
    def __init__(self, town, before=None):
        self.news = queue.SimpleQueue()
        self.player = Player([Counting, Second], town, self)
        self.player.start(before)

    def show(self, run, picture):
        self.news.put(picture.when)

    def tell(self, problem=None, **news):
        if problem:
            self.news.put(problem)

    def sees(self, wanted):
        while wanted not in (news := self.news.get(timeout=30)):
            self.player.seen()
        self.player.seen()
        return news

    def settle(self):
        """Wait until the worker has done every job so far."""
        done = threading.Event()
        self.player.later(lambda run: done.set())
        assert done.wait(30)
        return self.player.run


@pytest.fixture
def open_tab():
    viewers, town = [], type("Town", (), {"name": "town", "has_map": True})()
    yield lambda before=None: viewers.append(Viewer(town, before)) or viewers[-1]
    for viewer in viewers:
        viewer.player.close()
        viewer.player.thread.join(30)


def test_play_pressed_five_times_and_a_reset_leave_one_worker(open_tab):
    tab = open_tab()
    threads = threading.active_count()
    for _ in range(5):
        tab.player.play()
    tab.sees("00")
    tab.player.reset()
    assert tab.settle().cursor == 0 and not tab.player.playing
    assert threading.active_count() == threads


def test_tabs_share_nothing_and_closing_one_frees_it(open_tab):
    first, second = open_tab(), open_tab()
    first.player.change("by", 2)
    first.player.step()
    second.player.step()
    assert (first.settle().scene.total, second.settle().scene.total) == (5, 10)
    scene = weakref.ref(first.player.run.scene)
    first.player.play()
    first.player.close()
    first.player.thread.join(30)
    assert scene() is None and second.player.thread.is_alive()


def test_no_picture_is_sent_until_the_last_was_seen(open_tab):
    tab = open_tab()
    assert tab.news.get(timeout=30) == "0"
    for _ in range(3):
        tab.player.step()
    assert tab.settle().cursor == 3 and tab.news.empty()
    tab.player.seen()
    assert tab.news.get(timeout=30) == "30"


def test_scrubbing_shows_the_past_and_play_at_the_end_goes_through_it_again(open_tab):
    tab = open_tab()
    tab.player.change("steps", 7)
    tab.player.play()
    tab.sees("70")
    scene = tab.settle().scene
    tab.player.seek(4)
    tab.player.back()
    tab.sees("30")
    tab.player.play()
    tab.sees("70")
    assert tab.settle().scene is scene and scene.total == 70


def test_a_mistake_is_told_and_the_old_run_stays(open_tab):
    tab = open_tab()
    tab.player.step()
    for act, words in [
        (lambda: tab.player.change("by", 99), "runs from -5 to 5"),
        (lambda: tab.player.change("colour", 1), "not a known name"),
        (lambda: tab.player.set_seed(13), "Unlucky"),
        (lambda: tab.player.set_seed(-1), "seed"),
        (lambda: tab.player.replay("{"), "not a saved run"),
    ]:
        act()
        tab.sees(words)
    assert tab.settle().scene.total == 10


def test_a_fault_stops_play_and_a_reset_recovers(open_tab):
    tab = open_tab()
    tab.player.change("by", 0)
    tab.player.play()
    assert "Reset the run" in tab.sees("ZeroDivisionError") and not tab.player.playing
    tab.player.change("by", 1)
    tab.player.set_seed(5)
    tab.player.step()
    tab.sees("15")


def test_a_full_disk_is_told_in_plain_words(open_tab):
    def write(run):
        raise OSError(errno.ENOSPC, "No space left on device")

    tab = open_tab()
    tab.player.later(write)
    assert "fault" not in tab.sees("No space left on device")


def test_only_so_many_apps_run_at_once(monkeypatch, open_tab):
    monkeypatch.setattr(players, "_seats", threading.BoundedSemaphore(1))
    first = open_tab()
    first.settle()
    open_tab().sees("apps are open")
    first.player.close()
    first.player.thread.join(30)
    assert open_tab().settle().cursor == 0


def step(tab, times):
    for _ in range(times):
        tab.player.step()


def state(tab):
    run = tab.settle()
    return run.scene.NAME, run.cursor, run.scene.total


def test_choosing_what_is_chosen_changes_nothing(open_tab):
    tab = open_tab()
    step(tab, 3)
    run = tab.settle()
    tab.player.open_scene("count")
    tab.player.preset("default")
    tab.player.set_seed(0)
    tab.player.change("by", 1)
    tab.player.change("steps", 10**9)
    assert tab.settle() is run and run.cursor == 3 and not tab.player.history.earlier


def test_every_edit_can_be_undone_and_done_again(open_tab):
    tab, states = open_tab(), []
    player = tab.player
    edits = [
        lambda: player.change("by", 2),
        lambda: player.change("steps", 50),
        lambda: player.set_seed(4),
        lambda: player.preset("paper"),
        lambda: player.open_scene("second"),
        player.reset,
        lambda: player.replay('{"model": "count", "city": "town", "settings": {}, "saved_at": 0}'),
    ]
    for number, edit in enumerate(edits, 1):
        step(tab, number)
        states.append(state(tab))
        edit()
    last = state(tab)
    for before in reversed(states):
        player.undo()
        assert state(tab) == before
    player.undo()
    assert state(tab) == ("count", 1, 10) and not player.run.scene.actions
    for after in [*states[1:], last]:
        player.redo()
        assert state(tab) == after


def test_a_scene_or_an_app_goes_on_from_where_it_was_left(open_tab):
    tab = open_tab()
    step(tab, 2)
    tab.player.change("by", 2)
    step(tab, 2)
    tab.player.back()
    run = tab.settle()
    tab.player.open_scene("second")
    assert state(tab) == ("second", 0, 0)
    tab.player.open_scene("count")
    assert tab.settle() is run
    tab.player.close()
    assert state(open_tab(tab.player)) == ("count", 3, 30)  # 10 + 10 + 5 + 5, seen a step back


def test_a_replay_stops_where_it_was_saved_and_a_reset_keeps_its_changes(open_tab):
    tab = open_tab()
    step(tab, 2)
    tab.player.change("by", 2)
    step(tab, 5)
    tab.player.seek(4)
    saved = tab.settle().recipe.model_dump_json()
    for start in (
        lambda: tab.player.replay(saved),
        lambda: (tab.player.reset(), tab.player.play()),
    ):
        start()
        while tab.settle() and tab.player.playing:
            tab.player.seen()
        assert state(tab) == ("count", 4, 30)
