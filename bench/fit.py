"""Fits the weights of the classifier, and writes them as src/analysis/weights.cpp.

The model of the positions is a multinomial logistic regression with one class for "sound" and one for each
hypothesis; that of normals and tangents has two classes. The sign of each weight is constrained, which limits
overfitting to the training assets.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .cases import FOLD_COUNT, Case, get_fold, read_manifest
from .gltf import Array

CLASSIFIER_DIRECTORY = Path(__file__).resolve().parents[1] / "src" / "analysis"
RULES = {"Absolute": "absolute-positions", "Remap": "vertex-remap", "SeamTear": "seam-tear",
         "Units": "delta-space", "Stray": "stray-delta", "InsideOut": "flipped-triangles"}
# In the order of the C++ enum: the fault, the features with positive weights, and those with negative ones.
HYPOTHESES = {
    "ExactBase": ("Absolute",
                  "unmovedWithoutBase stretchGain translationGain",
                  "unmovedFraction negatedBase needsOffset affine collapsed normalsMatchStored singleBlock "
                  "tinyMesh"),
    "OnlyBase": ("Absolute", "translationGain", "negatedBase needsOffset singleBlock tinyMesh"),
    "BaseInPose": ("Absolute",
                   "exactCoordinates stretchGain displacementGain translationGain normalFitGain "
                   "normalErrorGain sizeGain",
                   "unmovedFraction normalsMatchStored affine collapsed needsOffset reflected fewMoved "
                   "singleBlock tinyMesh"),
    "ShuffledRows": ("Remap",
                     "splitSeams manyCopies mismatchedCopies gainByMeanShift roughness isolatedMotion "
                     "creased flipped overstretched anyArtifact normalsMismatch manyMoved",
                     "intactSeams cleanOpening openingOnly singleCopy piecewiseRigid expansion alongNormals "
                     "affine normalsMatch coarseQuantization fewMoved singleBlock offSeams scaledCopies"),
    "ShiftedRows": ("Remap",
                    "gainByBestShift anyArtifact creased splitSeams isolatedMotion normalsMismatch "
                    "manyMoved",
                    "intactSeams piecewiseRigid normalsMatch fewMoved singleBlock"),
    "TornSeams": ("SeamTear",
                  "mismatchedCopies singleCopy singleCopyOfMany splitBorders creased splitSeams manyCopies "
                  "scaledCopies",
                  "cleanOpening openingOnly collapsed flipped gainByMeanShift normalsMatch "
                  "coarseQuantization singleBlock offSeams"),
    "Oversized": ("Units",
                  "logPeakDelta stretch expansion excessTranslation flipped overstretched unmovedFraction "
                  "normalsMismatch logPeakToRegion",
                  "undistorted affine collapsed inverted normalsMatch tinyMesh singleBlock"),
    "Rescaled": ("Units",
                 "fitRescaled gainRescaled",
                 "fitAsStored normalsMatch nonUnitNormals coarseQuantization fewMoved singleBlock"),
    "SharedDelta": ("Stray",
                    "sharingTargets sharingFraction sharedByAll sharedVertices uniformOffset",
                    "followsLargerMesh hasEmptyTargets stretch"),
    "Inversion": ("InsideOut", "flippedArea inverted volumeReversal isometric",
                  "expansion creased splitSeams tinyMesh fewMoved"),
}
VECTOR_SIGNS = {"relativeError": 1, "errorFraction": 1, "manyErrors": 1, "strayErrors": 1, "nonUnitLength": 1,
                "rotationRatio": 1, "isTangent": -1, "customNormals": -1, "coarseQuantization": -1}
# Injection keeps target names, so the weight of the name feature cannot be learned.
SCALING_NAME_WEIGHTS = {"ExactBase": -2, "OnlyBase": -2, "BaseInPose": -2, "Oversized": -2}
# A lone target that equals the base near the origin is also a plain scale by 2, which no public asset has.
MAX_PRIORS = {"OnlyBase": -0.5}
POSITION_FAULTS = {"absolute positions", "remapped vertices", "torn seams", "units", "stray deltas",
                   "inside out"}
# Negative examples: their normals mismatch the surface, but not because of a position fault.
NORMAL_FAULTS = {"absolute normals", "rest normals", "wrong normals", "axes", "wrong tangents"}

SOUND_WEIGHT = 8  # a false alarm costs as much as this many misses
VECTOR_SOUND_WEIGHT = 2  # lower, because a render removes most of these false alarms
L2_PENALTY = 0.1  # regularization strength
LABEL_NOISE = 0.03  # fraction of the targets in a damaged mesh that do not show the damage
MAX_COOCCURRENCE, MESH_WIDE_FRACTION = 4, 0.25  # as in classifier.cpp
MIN_ERROR_MARGIN, ERROR_MARGIN_GAP = 4.5, 1.5  # the gap is added to the highest margin of a sound asset
GENERATED_WEIGHT = 0.25  # of an asset from `fetch`, relative to a public one
MIN_MARGIN = -40.0


def read_field_names(header_name: str) -> list[str]:
    header = (CLASSIFIER_DIRECTORY / header_name).read_text(encoding="utf-8")
    return re.findall(r"^  float (\w+) = 0;", header, re.M)


FEATURE_NAMES, VECTOR_FEATURE_NAMES = read_field_names("features.hpp"), read_field_names("vector_causes.hpp")
FAULT_INDICES = np.array([list(RULES).index(fault) for fault, _, _ in HYPOTHESES.values()])
FEATURE_SIGNS = [{**dict.fromkeys(positive.split(), 1), **dict.fromkeys(negative.split(), -1)}
                 for _, positive, negative in HYPOTHESES.values()]


def compute_probabilities(margins: Array) -> Array:
    odds = np.exp(margins.clip(MIN_MARGIN, 30))
    return np.asarray(odds / (1 + odds.sum(1, keepdims=True)))


def find_runs(*keys: Array) -> tuple[Array, Array]:
    """Returns the start index of each run of equal keys, and the run index of each row."""
    starts = np.any(np.diff(np.column_stack(keys), axis=0, prepend=-1) != 0, axis=1)
    return np.flatnonzero(starts), np.cumsum(starts) - 1


@dataclass
class Weights:
    terms: list[Array]  # per hypothesis: the bias, then the weight of each feature
    cooccurrence: float = 0
    vector_terms: Array = field(default_factory=lambda: np.zeros(0))  # the bias, then as in VECTOR_SIGNS


def extract_features(program: str, directories: list[Path]) -> tuple[list[Case], Array, Array]:
    """Returns the cases, and the rows of position features and of vector features that `program` writes."""
    cases = {directory / case.file: case for directory in directories
             for asset in read_manifest(directory) for case in asset
             if not case.needs_reference and case.fault in {None, *POSITION_FAULTS, *NORMAL_FAULTS}}
    lines = "".join(f"{case.mesh if case.fault else -1} {path}\n" for path, case in cases.items())
    with tempfile.NamedTemporaryFile() as vector_file:
        output = subprocess.run([program, vector_file.name], input=lines.encode(), stdout=subprocess.PIPE,
                                check=True).stdout
        vector_rows = np.fromfile(vector_file.name, "<f4").reshape(-1, 3 + len(VECTOR_FEATURE_NAMES))
    rows = np.frombuffer(output, "<f4").reshape(-1, 5 + len(HYPOTHESES) + len(FEATURE_NAMES))
    return list(cases.values()), rows.astype(float), vector_rows.astype(float)


def compute_case_weights(cases: list[Case]) -> Array:
    return np.array([1 if case.is_public else GENERATED_WEIGHT for case in cases])


class VectorTrainingSet:
    """One row for each block whose normals or tangents deviate: in a sound asset, or by an injected fault."""

    def __init__(self, cases: list[Case], rows: Array) -> None:
        def get_label(case: Case, target: int, attribute: str) -> int:
            """1 for a fault, 0 for none, and -1 if that is unknown."""
            if case.fault is None:
                return -1 if case.known else 0
            return 1 if case.fault == f"wrong {attribute}" and target in case.targets else -1

        is_tangent = rows[:, 3 + VECTOR_FEATURE_NAMES.index("isTangent")] > 0
        labels = np.array([get_label(cases[int(row[0])], int(row[1]), "tangents" if tangent else "normals")
                           for row, tangent in zip(rows, is_tangent)], int)
        rows, self.faulty = rows[labels >= 0], labels[labels >= 0] == 1
        case_indices = rows[:, 0].astype(int)
        self.folds = np.array([get_fold(case) for case in cases])[case_indices]
        self.features = np.column_stack([np.ones(len(rows)), *(rows[:, 3 + VECTOR_FEATURE_NAMES.index(name)]
                                                               for name in VECTOR_SIGNS)])
        row_counts = np.bincount(case_indices)[case_indices]
        self.weights = compute_case_weights(cases)[case_indices] * np.where(
            self.faulty, 1 / row_counts, VECTOR_SOUND_WEIGHT / np.sqrt(row_counts))

    def fit_terms(self, excluded_fold: int) -> Array:
        used, signs = self.folds != excluded_fold, np.array([0.0, *VECTOR_SIGNS.values()])
        terms = np.zeros(len(signs))
        for _ in range(30):
            gradients, curvatures = compute_loss_derivatives((self.features[used] @ terms)[:, None],
                                                             self.faulty[used, None], self.weights[used], 0)
            terms = take_newton_step(self.features[used], signs, terms, gradients[:, 0], curvatures[:, 0])
        return terms.round(1)


class TrainingSet:
    """One row for each region of each target. A sample is one case, with its normals or without."""

    def __init__(self, cases: list[Case], rows: Array) -> None:
        # Skip the sample without normals if only the normals reveal the fault,
        # or if only they show that the asset is sound.
        needs_normals = np.array([case.fault in {"units", *NORMAL_FAULTS} or case.asset.startswith("doubled")
                                  for case in cases])
        rows = rows[(rows[:, 1] == 0) | ~needs_normals[rows[:, 0].astype(int)]]
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        line, without_normals, mesh, target, primitive = rows[:, :5].astype(int).T
        first, self.sample = find_runs(line, without_normals)
        self.cases: list[Case] = [cases[index] for index in line[first]]
        self.case_weights = compute_case_weights(self.cases)
        self.folds = np.array([get_fold(case) for case in self.cases])
        self.without_normals = without_normals[first] == 1
        self.target_starts, target_indices = find_runs(self.sample, mesh, target)
        self.mesh_starts, self.mesh_indices = find_runs(self.sample[self.target_starts],
                                                        mesh[self.target_starts])
        self.damaged = np.array([t in self.cases[sample].targets for sample, t in
                                 zip(self.sample[self.target_starts], target[self.target_starts])])

        self.applies, feature_values = rows[:, 5:5 + len(HYPOTHESES)] > 0, rows[:, 5 + len(HYPOTHESES):]
        self.features = [
            np.column_stack([np.ones(len(rows)), *(feature_values[:, FEATURE_NAMES.index(n)] for n in terms)])
            for terms in FEATURE_SIGNS]
        rules = np.array(list(RULES.values()))[FAULT_INDICES]
        self.acceptable = np.array([np.isin(rules, c.rules) & (c.fault in POSITION_FAULTS)
                                    for c in self.cases])
        # Scoring accepts vertex-remap for a seam tear, but only seam-tear selects the correct repair.
        self.labels = (self.acceptable
                       & ((rules == "seam-tear") | [[c.fault != "torn seams"] for c in self.cases]))
        self.known = np.array([np.isin(rules, case.known) for case in self.cases])
        # A fault that the asset has as published is neither a positive nor a negative example.
        self.applies &= ~self.known[self.sample]
        self.sound = np.array([case.fault is None for case in self.cases])
        damaged_primitives = np.array([-1 if case.primitive is None else case.primitive
                                       for case in self.cases])
        self.region_damaged = self.damaged[target_indices] & (primitive == damaged_primitives[self.sample])

    def compute_margins(self, weights: Weights) -> tuple[Array, Array]:
        """Returns the base margins and the co-occurrence feature, both indexed by target and hypothesis."""
        by_region = np.column_stack([f @ w for f, w in zip(self.features, weights.terms)])
        base_margins = np.maximum.reduceat(np.where(self.applies, by_region, MIN_MARGIN), self.target_starts)
        confidence = (2 * compute_probabilities(base_margins) @ (FAULT_INDICES[:, None] == FAULT_INDICES)
                      - 1).clip(0) ** 2
        others = np.add.reduceat(confidence, self.mesh_starts)[self.mesh_indices] - confidence
        target_counts = np.bincount(self.mesh_indices)[self.mesh_indices, None]
        coverage = (others / (MESH_WIDE_FRACTION * target_counts)).clip(0, 1)
        return base_margins, np.log1p((coverage * others).clip(0, MAX_COOCCURRENCE))

    def compute_row_weights(self, sample: Array, damaged: Array, selected: Array) -> Array:
        """The damaged rows of a case have total weight 1. A sound asset's total grows with the square root of
        its row count.
        """
        included = (self.sound[sample] | damaged) & selected[sample]
        rows = np.bincount(sample[included], minlength=len(self.cases)).clip(1)[sample]
        return np.asarray(included * self.case_weights[sample]
                          * np.where(self.sound[sample], SOUND_WEIGHT / np.sqrt(rows), 1 / rows))


def take_newton_step(features: Array, signs: Array, weights: Array, gradients: Array,
                     curvatures: Array) -> Array:
    """Returns `weights` after one damped Newton step, projected onto the constraints in `signs`."""
    penalty = L2_PENALTY * np.abs(signs) + 1e-4
    gradient = features.T @ gradients + penalty * weights
    hessian = (features * curvatures[:, None]).T @ features + np.diag(penalty)
    free = ~((weights * signs <= 0) & (gradient * signs > 0))
    step = np.zeros(len(weights))
    step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
    updated = weights - step * min(1, 4 / max(np.percentile(np.abs(features @ step), 95), 1e-9))
    return np.where(updated * signs < 0, 0, updated)


def compute_loss_derivatives(margins: Array, labels: Array, weights: Array,
                             label_noise: float) -> tuple[Array, Array]:
    """Returns the first and second derivatives of the loss with respect to each margin. Any hypothesis in
    `labels` counts as correct.
    """
    probabilities = compute_probabilities(margins)
    label_probability = (probabilities * labels).sum(1, keepdims=True) + 1e-30
    weights = weights[:, None] * np.where(labels.any(1, keepdims=True),
                                          label_probability / (label_probability + label_noise), 1)
    gradients = weights * (probabilities - probabilities * labels / label_probability)
    return gradients, weights * (probabilities * (1 - probabilities)).clip(1e-5)


def fit_weights(data: TrainingSet, selected: Array) -> Weights:
    """Fits the feature weights, then the co-occurrence weight, on the samples in the mask `selected`."""
    weights = data.compute_row_weights(data.sample, data.region_damaged, selected)
    labels = data.labels[data.sample]
    used = (weights > 0) & ((labels & data.applies).any(1) | ~labels.any(1))
    applies, labels, weights = data.applies[used], (labels & data.applies)[used], weights[used]
    features = [matrix[used][rows] for matrix, rows in zip(data.features, applies.T)]
    signs = [np.array([0.0, *terms.values()]) for terms in FEATURE_SIGNS]
    model = Weights([np.where(sign == 0, -4, sign) for sign in signs])
    margins = np.full(applies.shape, MIN_MARGIN)
    for iteration in range(-1, 24):
        for index, rows in enumerate(applies.T):
            if iteration >= 0:
                gradients, curvatures = compute_loss_derivatives(margins[rows], labels[rows], weights[rows],
                                                                 LABEL_NOISE * (iteration > 2))
                model.terms[index] = take_newton_step(features[index], signs[index], model.terms[index],
                                                      gradients[:, index], curvatures[:, index])
                max_prior = MAX_PRIORS.get(list(HYPOTHESES)[index], np.inf)
                model.terms[index][0] = min(model.terms[index][0], max_prior)
            margins[rows, index] = features[index] @ model.terms[index]
    model.terms = [terms.round(1) for terms in model.terms]

    sample = data.sample[data.target_starts]
    base_margins, cooccurrence = data.compute_margins(model)
    labels = data.labels[sample] & data.damaged[:, None]
    weights = data.compute_row_weights(sample, data.damaged, selected)
    weights += data.compute_row_weights(sample, ~data.damaged, selected & ~data.sound)
    for _ in range(10):
        gradients, curvatures = compute_loss_derivatives(base_margins + model.cooccurrence * cooccurrence,
                                                         labels, weights, LABEL_NOISE / 10)
        model.cooccurrence -= min(
            1, max(-1, (gradients * cooccurrence).sum() / (curvatures * cooccurrence ** 2).sum()))
    return model


def compute_max_margins(data: TrainingSet, weights: Weights, targets: Array) -> Array:
    """Returns the maximum margin per sample and hypothesis, over the `targets` assigned to it."""
    base_margins, cooccurrence = data.compute_margins(weights)
    margins = (base_margins + weights.cooccurrence * cooccurrence)[targets]
    max_margins = np.full((len(data.cases), len(HYPOTHESES)), MIN_MARGIN)
    np.maximum.at(max_margins, (data.sample[data.target_starts][targets], margins.argmax(1)), margins.max(1))
    return max_margins


def find_error_margins(data: TrainingSet, fold_weights: list[Weights]) -> Array:
    """Prints the false alarms of each fold's weights on that fold, and returns each hypothesis's margin for
    an error, which is above them all.
    """
    evaluated = data.damaged | data.sound[data.sample[data.target_starts]]
    max_margins = np.zeros((len(data.cases), len(HYPOTHESES)))
    for fold, weights in enumerate(fold_weights):
        max_margins[data.folds == fold] = compute_max_margins(data, weights, evaluated)[data.folds == fold]
    alarms = np.where(data.sound[:, None], max_margins, MIN_MARGIN)
    for index in np.flatnonzero(alarms.max(1) > 0):
        case, hypothesis = data.cases[index], list(HYPOTHESES)[alarms[index].argmax()]
        print(f"false alarm  {case.source}/{case.asset}{' without normals' * data.without_normals[index]}  "
              f"{hypothesis} {alarms[index].max():.1f}")
    public = np.array([case.is_public for case in data.cases]) & ~data.without_normals
    found = ((max_margins > 0) & data.acceptable).any(1)[data.acceptable.any(1) & public]
    print(f"public assets in {FOLD_COUNT} folds: found {found.mean():.1%} of {len(found)} position faults, "
          f"and alarmed on {(alarms.max(1) > 0)[public].sum()} of {data.sound[public].sum()}")
    return np.asarray((alarms.max(0) + ERROR_MARGIN_GAP).clip(MIN_ERROR_MARGIN))


def list_hypothesis_weights(weights: Weights) -> list[tuple[str, float, dict[str, float]]]:
    """Returns each hypothesis's name, its prior, and the weight of every feature."""
    return [(name, prior, {**dict.fromkeys(FEATURE_NAMES, 0), **dict(zip(signs, values)),
                           "namedAsScaling": SCALING_NAME_WEIGHTS.get(name, 0)})
            for name, signs, (prior, *values) in zip(HYPOTHESES, FEATURE_SIGNS, weights.terms)]


def get_vector_weights(weights: Weights) -> dict[str, float]:
    return {**dict.fromkeys(VECTOR_FEATURE_NAMES, 0), **dict(zip(VECTOR_SIGNS, weights.vector_terms[1:]))}


def pack_weights(weights: Weights, error_margins: Array) -> bytes:
    """Returns the bytes of the C++ struct `ClassifierWeights`."""
    values = [value for (_, prior, by_feature), margin in zip(list_hypothesis_weights(weights), error_margins)
              for value in (prior, margin, *by_feature.values())]
    values += [weights.cooccurrence, weights.vector_terms[0], *get_vector_weights(weights).values()]
    return np.array(values, "<f4").tobytes()


def format_row(numbers: list[float], by_feature: dict[str, float], pattern: str = "{}") -> str:
    members = ", ".join(f".{name}~=~{weight:.1f}F" for name, weight in by_feature.items() if weight)
    text = pattern.format("".join(f"{number:.1f}F, " for number in numbers) + f"{{{members}}}")
    return textwrap.fill(text, 110, initial_indent="  ", subsequent_indent="    ").replace("~", " ")


def format_weights_source(weights: Weights, error_margins: Array) -> str:
    rows = [f"  // {name}\n" + format_row([prior, margin], by_feature, "{{{}}},")
            for (name, prior, by_feature), margin in zip(list_hypothesis_weights(weights), error_margins)]
    return "\n".join([
        "// Written by `bench/run fit`.", "", '#include "analysis/classifier.hpp"', "",
        "namespace morphlint {", "", "// clang-format off", "const ClassifierWeights kClassifierWeights{{{",
        *rows, "  }},", "  // Co-occurrence, then normals and tangents",
        format_row([weights.cooccurrence, weights.vector_terms[0]], get_vector_weights(weights)), "};",
        "// clang-format on", "", "}  // namespace morphlint", ""])


def write_weights(cases: list[Case], rows: Array, vector_rows: Array, folds_directory: Path | None) -> None:
    """Writes weights.cpp from all cases, and to `folds_directory` the weights without each fold."""
    data, vector_data = TrainingSet(cases, rows), VectorTrainingSet(cases, vector_rows)

    def fit_without(fold: int) -> Weights:
        weights = fit_weights(data, data.folds != fold)
        weights.vector_terms = vector_data.fit_terms(fold)
        return weights

    fold_weights = [fit_without(fold) for fold in range(FOLD_COUNT)]
    error_margins = find_error_margins(data, fold_weights)
    (CLASSIFIER_DIRECTORY / "weights.cpp").write_text(
        format_weights_source(fit_without(FOLD_COUNT), error_margins), encoding="utf-8")
    if folds_directory:
        folds_directory.mkdir(parents=True, exist_ok=True)
        for fold, weights in enumerate(fold_weights):
            (folds_directory / f"fold{fold}.bin").write_bytes(pack_weights(weights, error_margins))
