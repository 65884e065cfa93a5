"""Pictures of every world, and videos in data sets."""

import subprocess
import sys
from pathlib import Path

import helpers
import numpy as np
import pytest

from handrail.data_sets.reader import DataSet
from handrail.data_sets.videos import read_pictures
from handrail.evaluation import recording
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.sim.cameras.film_set import open_ground
from handrail.sim.cameras.renderer import rendering
from handrail.sim.cameras.shapes import ellipsoids
from handrail.sim.cameras.shot import Look, Shot, View
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.task import find_task

pytestmark = pytest.mark.usefixtures("opengl")
PLAIN = Look(variety=0)


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_a_ball_appears_where_a_pinhole_camera_puts_it():
    ball = ellipsoids((0.1, 0.1, 0.1), (4, 1, 3), (1, 0, 0))
    with rendering(open_ground((0, 0, 0)), 200) as render:
        picture = render(Shot({"own": View((0, 0, 1), (4, 0, 1), degrees=90)}, ball, PLAIN))["own"].astype(int)
    rows, columns = np.nonzero(picture[..., 0] > picture[..., 2] + 50)
    assert (rows.mean() + 0.5, columns.mean() + 0.5) == pytest.approx((50, 75), abs=1)


@pytest.mark.parametrize("name", plugins.registered("tasks"))
def test_a_stored_state_gives_the_same_pictures_later_and_others_in_another_light(name):
    env = helpers.env(helpers.robot(find_task(name).default_robot), 2, task=name)
    crew = CameraCrew(env, cameras := env.task.film_set(env.world).cameras)
    assert {"chase", "overhead"} < set(cameras) and {"driver", "wrist"} & set(cameras)
    (state,) = crew.states([1])
    with rendering(crew.set.model, 64) as render:
        first = render(crew.shoot(state, PLAIN))
        env.reset()
        other = render(crew.shoot(crew.states([0])[0], PLAIN))
        again, varied = (render(crew.shoot(state, look)) for look in (Look(5, 0), Look(5)))
    assert any(difference(first[camera], other[camera]) > 0.1 for camera in cameras)
    for camera in cameras:
        assert difference(first[camera], again[camera]) == 0 < difference(first[camera], varied[camera]) < 40
        assert first[camera].std((0, 1)).max() > 3


def test_without_opengl_the_message_has_the_line_that_installs_it(monkeypatch, tmp_path):
    """A library that is missing cannot be unloaded from this process."""
    code = "import sys; from handrail.cli import main; import mujoco; sys.modules['mujoco.egl'] = None; main()"
    words = ["record", "base", "--task", "drone-hover", "--episodes", "1", "--cameras", "chase", "--out", tmp_path]
    monkeypatch.setenv("MUJOCO_GL", "egl")
    said = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=False).stderr
    assert "apt install libegl1" in said and "Traceback" not in said


@pytest.fixture
def filmed(handrail, monkeypatch):
    """Three episodes in two files, and the pictures that went in."""
    monkeypatch.setattr(DroneHover, "seconds", 0.15)
    monkeypatch.setattr(recording, "BATCH", 2)
    film, taken = CameraCrew.film, []

    def keeping(crew, states, look):
        taken.append([])
        for pictures in film(crew, states, look):
            taken[-1].append(pictures["driver"])
            yield pictures

    monkeypatch.setattr(CameraCrew, "film", keeping)
    handrail.json("record", "random", "--task", "drone-hover", "--episodes", 3, "--cameras", "driver", "--out", "data")
    return DataSet(Path("data")), taken


def test_a_recorded_video_gives_back_each_frame_of_each_episode(filmed):
    data, taken = filmed
    every = [picture for pictures in taken for picture in pictures]
    for number, episode in enumerate(data.episodes):
        for frame, picture in zip((0, 7, 14), read_pictures(data, episode, "driver", (0, 7, 14)), strict=True):
            assert difference(picture, taken[number][frame]) == min(difference(picture, each) for each in every) < 3


def test_a_video_that_is_absent_or_damaged_is_named(filmed):
    data, _ = filmed
    with pytest.raises(UserError, match="driver"):
        read_pictures(data, data.episodes[0], "chase", [0])
    with pytest.raises(UserError, match="lacks frames of episode 2"):
        read_pictures(data, data.episodes[2], "driver", [0, 99])
    first, second = sorted(Path("data").rglob("*.mp4"))
    first.write_bytes(first.read_bytes()[:500])
    second.unlink()
    for episode, path in ((0, first), (2, second)):
        with pytest.raises(UserError, match=f"{path.name}: cannot be read as a video"):
            read_pictures(data, data.episodes[episode], "driver", [0])
