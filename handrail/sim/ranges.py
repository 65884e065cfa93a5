# mypy: disable-error-code="valid-type, untyped-decorator, index"
"""A randomised parameter's value, in a kernel."""

import warp as wp


@wp.func
def within(bounds: wp.vec2, share: float) -> float:
    return wp.lerp(bounds[0], bounds[1], share)
