"""Audits `fix`: its output must be the sound asset, or still get a finding."""

from __future__ import annotations

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import gltf
from .cases import Case
from .faults.morph_mesh import MIN_VISIBLE_VERTICES, NORMAL, TANGENT, VISIBLE_ANGLE, MorphMesh
from .gltf import Array, Json
from .program import Program, get_reference_flags
from .score import find_new_findings, print_table, reports_damage, sum_by_fault
from .surface import compute_angle_weighted_normals, dot, length, normalize, sum_squares, vertex_normals

POSITION_TOLERANCE = 0.01  # of a target's own size, as a root mean square
MAX_OUTLIER_FRACTION = 0.05  # of the moving vertices: smoothing methods differ at some creases
VISIBLE_CHORD_LENGTH = np.radians(VISIBLE_ANGLE)  # between two vectors of unit length
OUTCOMES = ["restored", "recomputed", "reported", "missed", "hidden", "unstable"]


def find_differing_vertices(sound: MorphMesh, repaired: MorphMesh, attribute: str,
                            target: int | None) -> Array:
    """Returns a mask of the visible vertices whose `attribute` differs, at rest if `target` is None."""
    if target is None:
        return (sound.areas > 0) & (length(sound.get_rest(attribute) - repaired.get_rest(attribute))
                                    > VISIBLE_CHORD_LENGTH)
    distances = length(sound.get_posed(target, attribute) - repaired.get_posed(target, attribute))
    return sound.get_visible_mask(target) & (distances > VISIBLE_CHORD_LENGTH)


def compute_surface_error(mesh: MorphMesh, attribute: str, target: int) -> Array:
    """Returns the per-vertex error of the posed `attribute` against the surface. For normals, it is the
    minimum over four smoothing methods.
    """
    if attribute == TANGENT:  # tools disagree on its rotation about the normal
        tangents = mesh.get_posed(target, TANGENT)
        return np.hypot(dot(tangents, normalize(mesh.get_posed(target, NORMAL))), length(tangents) - 1)
    normals = (compute_normals(mesh.get_posed(target), mesh.triangles, groups)
               for groups in (None, mesh.weld_map)
               for compute_normals in (vertex_normals, compute_angle_weighted_normals))
    return np.min([length(mesh.get_posed(target, NORMAL) - normal) for normal in normals], axis=0)


def classify_repair(sound: MorphMesh, file: Path) -> str | None:
    """Compares `file` with `sound` without morphlint. Returns "restored", "recomputed" or None."""
    repaired, rows = MorphMesh(gltf.load(file), sound.index), sound.used_vertices
    if (repaired.vertex_count, repaired.target_count) != (sound.vertex_count, sound.target_count):
        return None
    rounding_error = len(rows) * (1e-5 * sound.diagonal) ** 2 + 1e-12 * sum_squares(sound.base[rows])
    if any(sum_squares((repaired.get_posed(t) - sound.get_posed(t))[rows]) > POSITION_TOLERANCE ** 2
           * sum_squares(sound.get_delta(t)[rows]) + rounding_error for t in range(sound.target_count)):
        return None
    outcome = "restored"
    for attribute in filter(sound.has_attribute, (NORMAL, TANGENT)):
        if find_differing_vertices(sound, repaired, attribute, None).sum() >= MIN_VISIBLE_VERTICES:
            return None
        # `fix` may add deltas that the sound asset lacks.
        for t in (t for t in range(sound.target_count) if sound.get_delta(t, attribute).any()):
            outlier_limit = max(MIN_VISIBLE_VERTICES,
                                MAX_OUTLIER_FRACTION * np.count_nonzero(length(sound.get_delta(t))))
            if (wrong := find_differing_vertices(sound, repaired, attribute, t)).sum() >= outlier_limit:
                worse = (compute_surface_error(repaired, attribute, t)
                         > compute_surface_error(sound, attribute, t) + VISIBLE_CHORD_LENGTH)
                if np.sum(wrong & worse) >= outlier_limit:
                    return None
                outcome = "recomputed"
    return outcome


def is_reported(case: Case, findings: list[Json], sound_findings: list[Json]) -> bool:
    return any(reports_damage(f) or f["rule"] in case.rules
               for f in find_new_findings(findings, sound_findings))


@dataclass
class RepairAudit:
    flags: list[str] = field(default_factory=list)
    by_form: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failures: list[str] = field(default_factory=list)

    @property
    def total(self) -> Counter[str]:
        return sum(self.by_form.values(), Counter())

    def run_fix(self, program: Program, files: list[Path], directory: Path,
                reference: Path | None) -> list[Path]:
        """Returns the output path for each of `files`, or the input path where `fix` wrote nothing."""
        if files:
            output = directory if len(files) > 1 else directory / files[0].name
            program.run("fix", "-o", output, *self.flags, *get_reference_flags(reference), *files)
        return [directory / file.name if (directory / file.name).exists() else file for file in files]

    def add_asset(self, program: Program, directory: Path, cases: list[Case], with_reference: bool) -> None:
        original_case, *damaged = cases
        damaged = [case for case in damaged if with_reference or not case.needs_reference]
        if not damaged or original_case.sound is None or original_case.mesh is None:
            return
        sound_file, files = directory / original_case.sound, [directory / case.file for case in damaged]
        sound = MorphMesh(gltf.load(sound_file), original_case.mesh)
        reference = directory / str(original_case.reference) if with_reference else None
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            outputs = self.run_fix(program, files, Path(first), reference)
            changed = {output: file for file, output in zip(files, outputs)
                       if output.read_bytes() != file.read_bytes()}
            second_outputs = dict(zip(changed, self.run_fix(program, list(changed), Path(second), reference)))
            repaired = {output: repair_class
                        for output in changed if (repair_class := classify_repair(sound, output))}
            unrepaired = [output for output in outputs if output not in repaired]
            inputs = [changed[output] for output in unrepaired if output in changed]
            findings = program.check([sound_file, *unrepaired, *inputs], reference)
            for case, file, output in zip(damaged, files, outputs):
                if output in repaired:
                    outcome = repaired[output]
                elif is_reported(case, findings[output], findings[sound_file]):
                    outcome = "reported"
                elif output in changed and is_reported(case, findings[file], findings[sound_file]):
                    outcome = "hidden"
                else:
                    outcome = "missed"
                unstable = (output in second_outputs
                            and second_outputs[output].read_bytes() != output.read_bytes())
                self.by_form[str(case.form)].update({"cases": 1, outcome: 1, "unstable": int(unstable)})
                if outcome == "hidden" or unstable:
                    self.failures.append(f"{outcome if outcome == 'hidden' else 'unstable':14}{file}")

    def print_tables(self) -> None:
        columns = ["cases", *OUTCOMES]
        print_table("form", dict(sorted(self.by_form.items())), columns)
        print_table("fault", sum_by_fault(self.by_form), columns)
        print(self.format_summary())

    def format_summary(self) -> str:
        return f"of {self.total['cases']} faults: " + ", ".join(f"{self.total[o]} {o}" for o in OUTCOMES)
