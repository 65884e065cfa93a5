"""Small CommonRoad files, written out of parts."""

import numpy as np

from handrail.roads.geometry import direction, offset


def tag(name, *content, **attributes):
    listed = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{name}{listed}>{''.join(map(str, content))}</{name}>\n"


def point(x, y, name="point"):
    return tag(name, tag("x", round(float(x), 4)), tag("y", round(float(y), 4)))


def value(name, number):
    if isinstance(number, tuple):
        return tag(name, tag("intervalStart", number[0]), tag("intervalEnd", number[1]))
    return "" if number is None else tag(name, tag("exact", number))


def rectangle(length, width, centre=None, orientation=None):
    extras = (point(*centre, "center") if centre else "", tag("orientation", orientation) if orientation else "")
    return tag("rectangle", tag("length", length), tag("width", width), *extras)


def state(place, heading=0.0, speed=10.0, time=0, name="state"):
    position = tag("position", place if isinstance(place, str) else point(*place))
    return tag(name, position, value("orientation", heading), value("time", time), value("velocity", speed))


def initial(place, *values, **named):
    return state(place, *values, **named, name="initialState")


def lanelet(id, centre, *content, after=()):
    left, right = ([point(*row) for row in offset(np.array(centre, float), side)] for side in (1.75, -1.75))
    links = [tag("successor", ref=ref) for ref in after]
    return tag("lanelet", tag("leftBound", *left), tag("rightBound", *right), *links, *content, id=id)


def sign(id, code, *values):
    extras = [tag("additionalValue", number) for number in values]
    return tag("trafficSign", tag("trafficSignElement", tag("trafficSignID", code), *extras), id=id)


def light(id, pointing="all", offset=0, active="true", **steps):
    cycle = [tag("cycleElement", tag("duration", count), tag("color", colour)) for colour, count in steps.items()]
    parts = tag("cycle", *cycle, tag("timeOffset", offset)), tag("direction", pointing), tag("active", active)
    return tag("trafficLight", *parts, id=id)


def obstacle(id, first, *states, shape=None, kind="car", name="dynamicObstacle"):
    trajectory = tag("trajectory", *states) if states else ""
    return tag(name, tag("type", kind), tag("shape", shape or rectangle(4, 2)), first, trajectory, id=id)


def problem(start=None, goal="", time=(30, 40), id=900):
    region = tag("position", goal) if goal else ""
    return tag("planningProblem", start or initial((20, 0)), tag("goalState", region, value("time", time)), id=id)


def scenario(*content, version="2020a"):
    root = tag("commonRoad", *content, commonRoadVersion=version, timeStepSize="0.1")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}'


def straight(*content):
    return lanelet(1, [(0, 0), (300, 0)], *content)


def fork(*content):
    """Lanelet 1 leads to 2, straight on to 3, and to 4, a left turn into 5. Lanelet 6 crosses from the north."""
    turn = np.array([60, 10]) + 10 * direction(np.linspace(-np.pi / 2, 0, 7))
    return (
        lanelet(1, [(0, 0), (60, 0)], *content, after=(4, 2))
        + lanelet(2, [(60, 0), (80, 0)], after=(3,))
        + lanelet(3, [(80, 0), (200, 0)])
        + lanelet(4, turn, after=(5,))
        + lanelet(5, [(70, 10), (70, 120)])
        + lanelet(6, [(66, 10), (66, -10)])
    )


def busy():
    """A little of everything."""
    lights = tag("stopLine", point(58, 1.75), point(58, -1.75), *(tag("trafficLightRef", ref=id) for id in (20, 21)))
    incoming = tag("incoming", tag("incomingLanelet", ref=1), tag("successorsLeft", ref=4), id=31)
    moving = [state((40 + step, 0), time=step) for step in (1, 2, 3)]
    wedge = tag("polygon", point(0, 0), point(2, 0), point(0, 1))
    return scenario(
        fork(lights, tag("trafficSignRef", ref=10), tag("adjacentRight", ref=7, drivingDir="same")),
        lanelet(7, [(0, -3.5), (60, -3.5)], tag("adjacentLeft", ref=1, drivingDir="same"), tag("speedLimit", 9)),
        sign(10, 274, 13.5),
        light(20, green=50, yellow=10, red=40),
        light(21, "left", 20, green=30, inactive=70),
        tag("intersection", incoming, id=30),
        obstacle(40, initial((40, 0), (-0.1, 0.1)), *moving),
        obstacle(41, initial((100, 0)), shape=tag("circle", tag("radius", 1))),
        obstacle(42, initial((90, 5)), shape=wedge, kind="constructionZone", name="staticObstacle"),
        problem(initial((10, -3.5)), rectangle(4, 3, (70, 40)), time=(90, 100)),
    )
