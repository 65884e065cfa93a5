"""Timed waypoints: reading them, and turning them into goals."""

from contextlib import suppress

import helpers
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.formats.numbers import parse_number
from handrail.tasks import paths

COLUMNS = ("t", "x", "y", "z")
CLEAN = "t,x,y,z\n0,0,0,1\n1.5,0.001,-0.5,1.25\n3,1,0,1\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons with decimal commas": SEMICOLONS.encode(),
    "three decimals after a comma": SEMICOLONS.replace("1,25", "1,250").encode(),
    "excel's separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "quoted decimal commas": "".join('"' + row.replace(";", '","') + '"\n' for row in SEMICOLONS.split()).encode(),
    "capitals and padding": CLEAN.upper().replace(",", " , ").encode(),
    "title row": f"Flight 7, été, take two\n\n{CLEAN}".encode("cp1252"),
    "exponent": CLEAN.replace("0.001", "1e-3").encode(),
    "units": CLEAN.replace("t,x,y,z", "t (s),x [m],y [m],z [m]").encode(),
    "units and spaces": CLEAN.replace("t,x,y,z", "t (s),x [m],y,z").replace(",", " ").encode(),
    "a quote in a comment": CLEAN.replace("\n3", '\n# then, "the far corner\n3').encode(),
    "a row of units": CLEAN.replace("z\n", "z\ns,m,[m],(m)\n").encode(),
    "numpy savetxt": f"# {CLEAN}".replace(",", " ").encode(),
    "empty rows and comments": CLEAN.replace("\n3", "\n,,,\n\n# turn\n3").encode(),
    "trailing commas": CLEAN.replace("\n", ",,\n").encode(),
    "repeated header and row": CLEAN.replace("\n3", "\nt,x,y,z\n3,1,0,1\n3").encode(),
    "other columns, other order": b"z,note,t,y,x\n1,a,0,0,0\n1.25,b,1.5,-0.5,0.001\n1,c,3,0,1",
    "epoch times": b"t,x,y,z\n1772421798.25,0,0,1\n1772421799.75,0.001,-0.5,1.25\n1772421801.25,1,0,1\n",
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}").encode(),
}


@pytest.mark.parametrize("variant", SAVED)
def test_files_as_people_save_them_read_the_same(variant, tmp_path):
    (tmp_path / "path.csv").write_bytes(SAVED[variant])
    times, positions = paths.read_waypoints(tmp_path / "path.csv", COLUMNS)
    assert times.tolist() == [0, 1.5, 3]
    assert positions.tolist() == [[0, 0, 1], [0.001, -0.5, 1.25], [1, 0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,x,y,z\n0,0,0,1\n", "no header with the columns t. Found: time, x, y, z"),
        ("t,x,y,z\n", "no rows"),
        ("t,x,y,z\n0,0,0,1\n", "at least two"),
        ("t,x,y,z,X\n0,0,0,1,0\n", "'x' appears twice"),
        ("t,x,y,z\n0,0,0,1\n1,0,nan,1\n", "line 3, column y: 'nan' is not a finite number"),
        ("t,x,y,z\n0,0,0,1\n#REF!,0,0,1\n2,0,0,1\n", "line 3, column t: '#REF!' is not"),
        ('t,x,y,z,note\n0,0,0,1\n1,0,0,1,"wait\n2,0,0,1\n', "line 3: a quote is not closed"),
        ("t;x;y;z\n0.0;0;0;1\n2.5;1,250;0;1\n", "line 3, column x: '1,250' is not a number with the file's decimal"),
        ("t,x,y,z\ns,mm,mm,mm\n0,0,0,1\n2,0,0,1\n", "line 2, column t: 's' is not"),
        ("t,x,y,z\n0,0,0,1\n1,0,,1\n", "line 3, column y"),
        ("t,x,y,z\n0,0,0,1\n1,0", "line 3: 2 cells under a header of 4"),
        ("t,x,y,z\n0,0,0,1\n1,5,0,0,1\n", "line 3: 5 cells"),
        ("t,x,y,z\n0,0,0,1\n2,0,0,1\n2,1,0,1\n", "line 4: t must rise"),
        ("t;x;y;z\n0;0;0;1\n1,500;0;0;1\n", "ambiguous"),
        ("t,x,y,z\n0,0,0,1\n5000,0,0,1\n", "limit of 600 s"),
        ("t,x,y,z\n0,0,0,1\n1,1e300,0,1\n", "line 3: more than 10 km"),
        ("t,x,y,z\n0,0,0,0\n5,1,0,0.1\n", "never flies above 0.3 m"),
        ("t,x,y,z\n0,7,0,1\n5,1,0,1\n", "starts outside the fence"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(UserError, match=f"path.csv: .*{message}"):
        helpers.env(task="drone-track").task.follow(str(tmp_path / "path.csv"), COLUMNS)


@given(st.text('txyz,;\t \n"#.-0123e', max_size=40), st.integers(0, len(CLEAN)))
def test_any_edit_gives_rising_finite_waypoints_or_a_user_error(tmp_path_factory, noise, place):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(CLEAN[:place] + noise + CLEAN[place:])
    with suppress(UserError):
        times, positions = paths.read_waypoints(path, COLUMNS)
        assert np.isfinite(positions).all()
        assert (np.diff(times) > 0).all()


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_number_reads_back_with_either_decimal_mark(number):
    assert parse_number(repr(number)) == parse_number(repr(number).replace(".", ","), ",") == number


def test_goals_follow_the_waypoints_from_where_they_leave_the_ground(tmp_path):
    (tmp_path / "path.csv").write_text("t,x,y,z\n10,0,0,0\n11,0,0,1\n15,2,0,1\n")
    env = helpers.env(task="drone-track")
    env.task.follow(str(tmp_path / "path.csv"), COLUMNS)
    env.reset()
    assert env.task.seconds == pytest.approx(4.7)
    assert env.world.truth["position"][0].tolist() == pytest.approx([0, 0, 0.3])
    goal = torch.cat(list(env.task.goal(torch.tensor([270])).values()), -1)[0]
    assert goal.tolist() == pytest.approx([1, 0, 1, 0.5, 0, 0, 0, 0, 0], abs=1e-4)


@given(st.integers(0, 10**6))
def test_generated_paths_stay_in_their_room(seed):
    path = paths.generate(np.random.default_rng(seed), np.array([2.3, 0.4, 1.3]), 0.01, 8.0)
    assert path.shape == (801, 3)
    assert (abs(path) <= [1.5, 0.4, 0.75]).all()
