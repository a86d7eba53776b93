"""Runs inside Blender: bakes simulations and modifiers to shape keys, and exports them with its own exporter.

    blender --background --factory-startup --python bake_in_blender.py -- FOLDER SCENE…
"""

from __future__ import annotations

import sys
from typing import Any, Callable

import bpy  # type: ignore[import]
import numpy as np

Object = Any
setattr(np, "bool", bool)  # the exporter of Blender 3.4 uses a name that numpy 1.24 dropped


def add_primitive(kind: str, subdivide: int = 0, **options: object) -> Object:
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    obj = bpy.context.object
    if subdivide:
        modifier = add_modifier(obj, "SUBSURF", levels=subdivide)
        bpy.ops.object.modifier_apply(modifier=modifier.name)
    return obj


def set_properties(owner: Object, **settings: object) -> Object:
    for name, value in settings.items():
        setattr(owner, name, value)
    return owner


def add_modifier(obj: Object, kind: str, **settings: object) -> Object:
    return set_properties(obj.modifiers.new(kind, kind), **settings)


def evaluate_positions(obj: Object) -> Any:
    mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([vertex.co for vertex in mesh.vertices])


def add_shape_keys(obj: Object, poses: dict[str, Any]) -> Object:
    obj.modifiers.clear()
    obj.shape_key_add(name="Basis")
    for name, points in poses.items():
        obj.shape_key_add(name=name, from_mix=False).data.foreach_set("co", points.ravel())
    return obj


def bake_flipbook(obj: Object, last_frame: int = 40, frame_step: int = 5) -> Object:
    """Stores every `frame_step`th frame as a shape key, and keyframes the weights to play them."""
    poses = {}
    for frame in range(1, last_frame + 1):
        bpy.context.scene.frame_set(frame)
        if frame % frame_step == 0:
            poses[f"frame_{frame:04}"] = evaluate_positions(obj)
    keys = add_shape_keys(obj, poses).data.shape_keys.key_blocks[1:]
    for index, key in enumerate(keys):
        for step in range(len(keys)):
            key.value = float(step == index)
            key.keyframe_insert("value", frame=(step + 1) * frame_step)
        key.value = 0
    return obj


def bake_modifiers(obj: Object, *modifiers: tuple[str, dict[str, object]]) -> Object:
    """One shape key for each modifier."""
    poses = {}
    for index, (kind, settings) in enumerate(modifiers, 1):
        add_modifier(obj, kind, **settings)
        poses[f"{kind.title()}.{index:03}"] = evaluate_positions(obj)
        obj.modifiers.clear()
    return add_shape_keys(obj, poses)


def add_cloth(obj: Object, is_pinned: Callable[[Any], bool] | None = None, **settings: object) -> Object:
    if is_pinned:
        pinned_vertices = [vertex.index for vertex in obj.data.vertices if is_pinned(vertex.co)]
        obj.vertex_groups.new(name="pin").add(pinned_vertices, 1, "REPLACE")
        settings["vertex_group_mass"] = "pin"
    set_properties(add_modifier(obj, "CLOTH").settings, quality=4, **settings)
    return obj


def add_collider(kind: str, **options: object) -> None:
    add_modifier(add_primitive(kind, 0, **options), "COLLISION")


def add_grid(cells: int, **options: object) -> Object:
    return add_primitive("grid", 0, x_subdivisions=cells, y_subdivisions=cells, **options)


def add_wind(strength: float) -> None:
    bpy.ops.object.effector_add(type="WIND", rotation=(0.4, 1.4, 0))
    set_properties(bpy.context.object.field, strength=strength, noise=1)


def create_drape() -> Object:
    add_collider("ico_sphere", radius=0.5, location=(0.1, 0, -0.7))
    return bake_flipbook(add_cloth(add_grid(18)), 30)


def create_flag() -> Object:
    add_wind(200)
    return bake_flipbook(add_cloth(add_grid(16, rotation=(1.57, 0, 0)), lambda point: point.x < -0.99))


def create_hammock() -> Object:
    return bake_flipbook(add_cloth(add_grid(14), lambda point: min(abs(point.x), abs(point.y)) > 0.99), 24, 3)


def create_skirt() -> Object:
    add_wind(60)
    tube = add_primitive("cone", 2, vertices=10, radius2=0.4, end_fill_type="NOTHING")
    return bake_flipbook(add_cloth(tube, lambda point: point.z > 0.9), 30)


def create_balloon() -> Object:
    return bake_flipbook(add_cloth(add_primitive("cube", 3), lambda point: point.z < -0.8, use_pressure=True,
                                   uniform_pressure_force=25, tension_stiffness=2), 24, 4)


def bake_soft_body(obj: Object, **settings: object) -> Object:
    set_properties(add_modifier(obj, "SOFT_BODY").settings, use_goal=False, **settings)
    add_collider("plane", size=20, location=(0, 0, -1.5), rotation=(0.2, 0, 0))
    return bake_flipbook(obj, 32, 4)


def create_cloud_texture(size: float) -> Object:
    return set_properties(bpy.data.textures.new("clouds", "CLOUDS"), noise_scale=size)


def get_deform_settings(method: str, axis: str, amount: float) -> tuple[str, dict[str, object]]:
    return "SIMPLE_DEFORM", {"deform_method": method, "deform_axis": axis, "factor": amount}


def create_ripples() -> Object:
    water = add_grid(28, size=4)
    add_modifier(water, "WAVE", height=0.15, width=0.5, narrowness=3, speed=0.06)
    return bake_flipbook(water)


def create_sea() -> Object:
    water = add_grid(24, size=30)
    ocean = add_modifier(water, "OCEAN", geometry_mode="DISPLACE", viewport_resolution=4, wave_scale=2)
    for frame in (1, 40):
        ocean.time = frame / 10
        ocean.keyframe_insert("time", frame=frame)
    return bake_flipbook(water)


def create_monkey(subdivide: int, materials: int) -> Object:
    """Blender's own head, with a face rig made by its warp modifier."""
    head = add_primitive("monkey", subdivide)
    for index in range(materials):
        head.data.materials.append(bpy.data.materials.new(f"skin{index}"))
    for face in head.data.polygons:
        face.material_index = min(materials - 1, int(face.center.z < 0.2) + int(face.center.z < -0.6))

    def warp(position: Any, displacement: Any, radius: float) -> Any:
        start, end = (bpy.data.objects.new("handle", None) for _ in range(2))
        for handle, location in ((start, position), (end, position + displacement)):
            bpy.context.collection.objects.link(set_properties(handle, location=location))
        add_modifier(head, "WARP", object_from=start, object_to=end, falloff_radius=radius)
        points = evaluate_positions(head)
        head.modifiers.clear()
        return points

    poses = {"jawOpen": warp(np.array([0, -0.65, -0.95]), np.array([0, 0.05, -0.2]), 0.45)}
    for name, position, displacement, radius in [
        ("browDown", (0.3, -0.8, 0.55), (-0.03, -0.02, -0.1), 0.3),
        ("browOuterUp", (0.6, -0.65, 0.45), (0.02, 0, 0.12), 0.3),
        ("eyeBlink", (0.35, -0.78, 0.36), (0, -0.04, -0.1), 0.2),
        ("cheekSquint", (0.45, -0.62, -0.05), (0.03, -0.06, 0.09), 0.3),
        ("mouthSmile", (0.22, -0.68, -0.7), (0.09, 0.03, 0.09), 0.25),
        ("ear", (1.3, 0.4, 0.2), (0, -0.3, 0.1), 0.6),
    ]:
        for side, mirror in (("Left", np.array([1, 1, 1])), ("Right", np.array([-1, 1, 1]))):
            poses[name + side] = warp(mirror * position, mirror * displacement, radius)
    return add_shape_keys(head, poses)


SCENES: dict[str, Callable[[], Object]] = {
    "drape": create_drape, "flag": create_flag,
    "hammock": create_hammock, "skirt": create_skirt, "balloon": create_balloon,
    "ripples": create_ripples, "sea": create_sea,
    "jelly": lambda: bake_soft_body(add_primitive("cube", 2), bend=0.3),
    "tyre": lambda: bake_soft_body(add_primitive("torus", major_segments=20,
                                                 minor_segments=8, rotation=(1, 0, 0)), bend=3),
    "soft-ball": lambda: bake_soft_body(add_primitive("ico_sphere", subdivisions=3), bend=0.2),
    "twisted": lambda: bake_modifiers(add_primitive("cylinder", 2, vertices=8), get_deform_settings(
        "TWIST", "Z", 2), get_deform_settings("BEND", "X", 1.5), get_deform_settings("TAPER", "Z", 0.8),
                                      get_deform_settings("STRETCH", "Z", 0.6)),
    "cast": lambda: bake_modifiers(add_primitive("uv_sphere"), ("CAST", {"cast_type": "CUBOID", "factor": 1}),
                                   ("CAST", {"cast_type": "CYLINDER", "factor": 1})),
    "rock": lambda: bake_modifiers(add_primitive("ico_sphere", subdivisions=4),
                                   ("DISPLACE", {"texture": create_cloud_texture(0.8)}),
                                   ("DISPLACE", {"texture": create_cloud_texture(0.2), "strength": 0.2})),
    "terrain": lambda: bake_modifiers(add_grid(30), *(
        ("DISPLACE", {"texture": create_cloud_texture(size), "strength": size}) for size in (0.1, 0.3, 0.7))),
    "ring": lambda: bake_modifiers(add_primitive("torus"),
                                   get_deform_settings("TWIST", "X", 3), ("DISPLACE", {"strength": 0.4}),
                                   ("SMOOTH", {"iterations": 8}), get_deform_settings("TAPER", "Y", 1)),
    "melted-monkey": lambda: bake_modifiers(add_primitive("monkey", 1), ("SMOOTH", {"iterations": 12}),
                                            ("CAST", {"factor": 0.7}), get_deform_settings("TWIST", "Z", 1)),
    "monkey-coarse": lambda: create_monkey(0, 1),
    "monkey": lambda: create_monkey(1, 3),
    "monkey-fine": lambda: create_monkey(2, 2),
}


def export_object(obj: Object, path: str, smooth: bool, **options: bool) -> None:
    obj.data.polygons.foreach_set("use_smooth", [smooth] * len(obj.data.polygons))
    obj.data.update()
    for other in bpy.context.scene.objects:
        other.select_set(other == obj)
    bpy.ops.export_scene.gltf(filepath=path, use_selection=True, **options)


def main(directory: str, *scenes: str) -> None:
    for name in scenes:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        obj = SCENES[name]()
        export_object(obj, f"{directory}/{name}-smooth.glb", True)
        export_object(obj, f"{directory}/{name}-plain.glb", True, export_morph_normal=False,
                      export_animations=False)
        if len(obj.data.polygons) < 1000:
            export_object(obj, f"{directory}/{name}-flat.glb", False)


if __name__ == "__main__":
    main(*sys.argv[sys.argv.index("--") + 1:])
