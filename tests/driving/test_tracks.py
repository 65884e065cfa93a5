"""Generated tracks, and centre-line files as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.roads.track import LONGEST_PIECE, track_from
from handrail.roads.track_file import read_track, read_tracks
from handrail.roads.track_generator import LAP, WIDTH, generate_tracks

HEADER = "# x_m, y_m, w_tr_right_m, w_tr_left_m"
ANGLES = np.linspace(0, 2 * np.pi, 100, endpoint=False)
RING = np.column_stack([5 * np.cos(ANGLES), 5 * np.sin(ANGLES), np.full(100, 1.25), np.full(100, 0.75)])


def text_of(rows, header=HEADER):
    return "\n".join([header, *(", ".join(f"{value:.5f}" for value in row) for row in rows)]) + "\n"


def saved(folder, text, name="ring.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def crossings(track):
    """How many pairs of wall segments cut each other."""
    starts, ends = np.moveaxis(track.segments @ (1, 1j), 1, 0)
    sides = [((point - starts[:, None]) / (ends - starts)[:, None]).imag for point in (starts, ends)]
    straddles = sides[0] * sides[1] < -1e-9
    return (straddles & straddles.T).sum() // 2


def outline(corners, width):
    return track_from("", np.array(corners, float), *np.full((2, len(corners)), width))


def test_generated_tracks_are_sound_and_varied():
    turns, hairpins, straights = [], 0, 0
    for track in generate_tracks(40, 0):
        assert LAP[0] - 0.2 < track.length < LAP[1]
        assert WIDTH[0] <= (track.left + track.right).min() < (track.left + track.right).max() <= WIDTH[1]
        assert np.linalg.norm(np.diff(track.segments, axis=1), axis=-1).max() <= LONGEST_PIECE + 1e-9
        assert abs(track.segments.mean(1) @ (1, 1j) - track.centre[:, None] @ (1, 1j)).min() > 0.95 * WIDTH[0] / 2
        headings = np.unwrap(np.tile(track.headings, 2))
        turns.append(round((headings[len(track.centre)] - headings[0]) / (2 * np.pi)))
        in_six_metres = abs(headings[24:] - headings[:-24])
        hairpins, straights = hairpins + (in_six_metres.max() > 2.6), straights + (in_six_metres.min() < 1e-6)
    assert min(turns.count(1), turns.count(-1), hairpins, straights) >= 10


def test_a_track_depends_only_on_its_seed_and_number():
    assert np.array_equal(generate_tracks(2, 7)[1].centre, generate_tracks(3, 7)[1].centre)
    assert len({track.length for seed in (7, 8) for track in generate_tracks(3, seed)}) == 6


def test_inside_a_sharp_corner_the_wall_makes_a_corner():
    track = outline([(0, 0), (10, 0), (10, 10), (0, 10)], 1.1)
    assert crossings(track) == 0
    assert abs(track.walls[1] - 5).max(-1) == pytest.approx(3.9, abs=0.13)


def test_stretches_that_would_overlap_share_a_wall():
    track = outline([(0, 0), (20, 0), (20, 6), (14, 1.6), (6, 1.6), (0, 6)], 1.1)
    middle = abs(track.centre[:, 0] - 10) < 2
    assert track.left[middle] == pytest.approx(0.8, abs=0.02)
    assert track.right[middle] == pytest.approx(1.1)


FORMS = {
    "plain": lambda text: text,
    "windows": lambda text: "\N{BYTE ORDER MARK}" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(", ", ";").replace(".", ","),
    "comments": lambda text: "# 3f1c\n# made by a script\n" + text + "\n# end\n",
    "bare header": lambda text: text.removeprefix("# ").replace(", ", ","),
    "closed": lambda text: text + text.split("\n")[1],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_its_walls_on_the_right_sides(tmp_path, form):
    track = read_track(saved(tmp_path, FORMS[form](text_of(RING))))
    assert (track.name, track.length) == ("ring", pytest.approx(10 * np.pi, rel=1e-3))
    assert np.hypot(*track.walls[0].T) == pytest.approx(6.25, abs=0.01)
    assert np.hypot(*track.walls[1].T) == pytest.approx(4.25, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of(RING[:, :2], "x_m, y_m"), "no header with the columns w_tr_right_m, w_tr_left_m"),
        (text_of(RING * (1, 1, -1, 1)), "line 2, column w_tr_right_m: must be 0 to 10 m, not -1.25"),
        (text_of(RING + np.array([5e6, 0, 0, 0])), "line 2, column x_m"),
        (text_of(RING).replace("0.75000", "nan"), "line 2, column w_tr_left_m"),
        (text_of(RING[:2]), "at least 3 rows"),
        (text_of(RING[:60]), "line 61: the track is not closed"),
        (text_of(RING * (100, 100, 1, 1)), "must be 5 to 2000 m"),
        (text_of(RING * (1, 1, 0.1, 0.1)), "under 0.5 m wide"),
        (text_of(np.column_stack([9 * np.cos(ANGLES), 5 * np.sin(2 * ANGLES), RING[:, 2:]])), "crosses itself"),
        (text_of(RING * (1, 1, 1, 10)), "no room for an inner wall"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=f"ring.csv: .*{message}"):
        read_track(saved(tmp_path, text))


def test_a_folder_goes_on_past_a_broken_file(tmp_path):
    with pytest.raises(UserError, match=r"no \.csv file"):
        read_tracks([tmp_path])
    for name in ("a_broken.csv", "b_raceline.csv", "notes.txt"):
        saved(tmp_path, "s_m; x_m; y_m", name)
    saved(tmp_path, text_of(RING), "b_centerline.CSV", "utf-16")
    tracks, refused = read_tracks([tmp_path])
    assert [track.name for track in tracks] == ["b_centerline"]
    assert ["a_broken.csv" in reason for reason in refused] == [True]


place, width = st.integers(-8, 8) | st.floats(-8, 8), st.floats(0, 3)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(place, place, width, width), max_size=6), st.text(max_size=3), st.integers(0, 400))
def test_any_file_is_a_track_or_a_user_error(tmp_path_factory, rows, junk, at):
    text = text_of(rows)
    try:
        track = read_track(saved(tmp_path_factory.getbasetemp(), text[:at] + junk + text[at:]))
    except UserError:
        return
    assert np.isfinite(track.headings).all()
    assert np.linalg.norm(np.diff(track.segments, axis=1), axis=-1).max() <= LONGEST_PIECE + 1e-9


def test_inspect_reads_a_track(handrail, tmp_path):
    found = handrail.json("inspect", str(saved(tmp_path, text_of(RING))))
    assert (found["type"], found["lap_m"], found["width_m"]) == ("track", pytest.approx(31.4, abs=0.1), [2, 2])
    assert "not closed" in handrail.refusal("inspect", str(saved(tmp_path, text_of(RING[:50]))))
