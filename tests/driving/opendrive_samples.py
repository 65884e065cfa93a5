"""Small OpenDRIVE maps and route files, written out from their parts."""

import cmath
import math

ARM, CORE, WIDTH = 80.0, 10.0, 3.5


def cubic(tag, a, b=0.0, c=0.0, d=0.0, **start):
    where = " ".join(f'{name}="{value}"' for name, value in (start or {"sOffset": 0}).items())
    return f'<{tag} {where} a="{a}" b="{b}" c="{c}" d="{d}"/>'


def lane(id, kind="driving", before=None, after=None, inner=None):
    links = [f'<{tag} id="{to}"/>' for tag, to in (("predecessor", before), ("successor", after)) if to]
    return f'<lane id="{id}" type="{kind}"><link>{"".join(links)}</link>{inner or cubic("width", WIDTH)}</lane>'


def section(left="", right="", s=0.0, more=""):
    centre = '<center><lane id="0" type="none"/></center>'
    return f'<laneSection s="{s}" {more}><left>{left}</left>{centre}<right>{right}</right></laneSection>'


def geometry(length, shape="<line/>", s=0.0, at=0j, heading=0.0):
    return f'<geometry s="{s}" x="{at.real}" y="{at.imag}" hdg="{heading}" length="{length}">{shape}</geometry>'


def road(id=1, length=100.0, plan=None, lanes=None, inner="", junction=-1, more=""):
    plan, lanes = plan or geometry(length), lanes or section(lane(1), lane(-1))
    head = f'<road id="{id}" length="{length}" junction="{junction}" {more}>'
    return f"{head}\n{inner}\n<planView>{plan}</planView>\n<lanes>{lanes}</lanes></road>\n"


def signal(id, kind, s, orientation="+", inner="", more=""):
    return f'<signal id="{id}" type="{kind}" s="{s}" t="-4" orientation="{orientation}" {more}>{inner}</signal>'


def document(*parts):
    header = '<header revMajor="1" revMinor="6"><geoReference>+lat_0=0 +lon_0=0</geoReference></header>'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<OpenDRIVE>{header}\n{"".join(parts)}</OpenDRIVE>\n'


def crossroads(signals=lambda arm: signal(f"10{arm}", 1000001, ARM - 1), controllers=(), inside=lambda arm: ""):
    """Arms 0 to 3 enter junction 9 heading east, north, west, south. Road 1AT leaves arm A; T is 1 for straight on."""
    roads, connections = [], []
    for arm in range(4):
        heading = arm * math.pi / 2
        inwards = cmath.exp(1j * heading)
        inner = (
            '<link><successor elementType="junction" elementId="9"/></link>'
            f'<type s="0" type="town"><speed max="36" unit="km/h"/></type><signals>{signals(arm)}</signals>'
        )
        roads.append(road(arm, ARM, geometry(ARM, at=-(ARM + CORE) * inwards, heading=heading), inner=inner))
        for turn in (-1, 0, 1):
            id, length = f"1{arm}{turn + 1}", CORE * (math.pi / 2 if turn else 2)
            shape = f'<arc curvature="{turn / CORE}"/>' if turn else "<line/>"
            inner = (
                f'<link><predecessor elementType="road" elementId="{arm}" contactPoint="end"/>'
                f'<successor elementType="road" elementId="{(arm + turn + 2) % 4}" contactPoint="end"/></link>'
                f"<signals>{inside(arm)}</signals>"
            )
            plan = geometry(length, shape, at=-CORE * inwards, heading=heading)
            roads.append(road(id, length, plan, section(right=lane(-1, after=1)), inner, junction=9))
            connections.append(
                f'<connection id="{id}" incomingRoad="{arm}" connectingRoad="{id}" contactPoint="start">'
                '<laneLink from="-1" to="-1"/></connection>'
            )
    groups = [
        f'<controller id="{id}">' + "".join(f'<control signalId="10{arm}"/>' for arm in arms) + "</controller>"
        for id, arms in enumerate(controllers)
    ]
    return document(*roads, *groups, f'<junction id="9">{"".join(connections)}</junction>')


def first_version(points, town="Cross", id=0):
    """`points` are x, y and yaw, in CARLA's frame."""
    rows = "".join(f'<waypoint x="{x}" y="{y}" z="0" pitch="0" roll="0" yaw="{yaw}"/>\n' for x, y, yaw in points)
    return f'<route id="{id}" town="{town}">\n{rows}</route>\n'


def second_version(points, town="Cross", id=0):
    rows = "".join(f'<position x="{x}" y="{y}" z="0"/>\n' for x, y, _ in points)
    others = '<weathers><weather route_percentage="0"/></weathers><scenarios><scenario type="Accident"/></scenarios>'
    return f'<route id="{id}" town="{town}">\n<waypoints>{rows}</waypoints>{others}</route>\n'


LEFT_TURN = ((-60.0, 1.75, 0.0), (1.75, -40.0, -90.0))
"""From the western arm of `crossroads` to its northern one."""
LEFT_TURN_LENGTH = 50 + 11.75 * math.pi / 2 + 30
