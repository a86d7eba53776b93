"""The faults that exporters and converters make, each in several forms."""

from . import absolute, order, remap, seams, shading, space
from .morph_mesh import FaultForm

FAULTS: dict[str, list[FaultForm]] = {
    "absolute positions": absolute.POSITION_FORMS,
    "absolute normals": absolute.NORMAL_FORMS,
    "remapped vertices": remap.FORMS,
    "torn seams": seams.FORMS,
    "target order": order.FORMS,
    "stray deltas": space.STRAY_FORMS,
    "units": space.UNIT_FORMS,
    "axes": space.AXIS_FORMS,
    "strength": space.STRENGTH_FORMS,
    "inside out": space.INSIDE_OUT_FORMS,
    "rest normals": shading.REST_FORMS,
    "missing normals": shading.MISSING_NORMAL_FORMS,
    "wrong normals": shading.WRONG_NORMAL_FORMS,
    "missing tangents": shading.MISSING_TANGENT_FORMS,
    "wrong tangents": shading.WRONG_TANGENT_FORMS,
}
