/** @import {ModelView} from './model_view.js' */
/** @import {PartView} from './part_view.js' */
import { Box3, MathUtils, Spherical, Vector3 } from 'three';
import { findDisplacedVertices, getDrawnVertices } from '../model/morph.js';

/** The box to fit in view, and the unit vector from it to the camera. */
/** @typedef {{box: Box3, direction: Vector3}} CameraFraming */
/** @typedef {{view: PartView, vertices: Uint32Array}} Region */
/**
 * World bounds of the regions that a pose displaces. `peakBounds` encloses the largest displacements.
 * @typedef {{regions: Region[], rest: Box3, posed: Box3, peakBounds: Box3}} AffectedBounds
 */

/** Vertices above this fraction of the maximum displacement define `peakBounds`. */
const PEAK_FRACTION = 0.4;
/** Minimum size of a tile's framing, as a fraction of the home framing. */
const MIN_TILE_FRACTION = 0.13;
/** Two tiles share a framing if their union is less than this multiple of the smaller box. */
const MAX_SHARED_FRAMING_RATIO = 1.5;

/** @param {Box3} box */
export const getDiagonal = (box) => box.getSize(new Vector3()).length();

/**
 * @param {Region[]} regions
 * @param {'rest' | 'posed'} state
 */
function computeRegionBox(regions, state) {
  const box = new Box3();
  const point = new Vector3();
  for (const { view, vertices } of regions) {
    const positions = state === 'rest' ? view.skinned.restPositions : view.skinned.positions;
    for (const vertex of vertices)
      box.expandByPoint(point.fromArray(positions, vertex * 3).applyMatrix4(view.matrixWorld));
  }
  return box;
}

/** @param {PartView} view */
const getWorldSize = ({ boxes, matrix }) =>
  boxes ? getDiagonal(boxes.neutral) * matrix.getMaxScaleOnAxis() : 0;

/**
 * Estimates the distance between adjacent vertices.
 * @param {PartView} view
 */
const estimateVertexSpacing = (view) => getWorldSize(view) / Math.sqrt(view.heat.length);

/** @param {PartView} view */
export const getFullRegion = (view) => ({ view, vertices: getDrawnVertices(view.part.geometry) });

/**
 * Returns the area-weighted mean rest normal: length 1 for a flat patch, 0 for a closed surface.
 * @param {Region[]} regions
 */
function computeMeanNormal(regions) {
  const [sum, a, b, c] = Array.from({ length: 4 }, () => new Vector3());
  let area = 0;
  for (const view of new Set(regions.map((region) => region.view))) {
    const [positions, { triangles }] = [view.skinned.restPositions, view.part.geometry];
    const inside = new Uint8Array(positions.length / 3);
    for (const { vertices } of regions.filter((region) => region.view === view)) {
      for (const vertex of vertices) inside[vertex] = 1;
    }
    const winding = Math.sign(view.matrix.determinant());
    for (let offset = 0; offset < triangles.length; offset += 3) {
      if (!inside[triangles[offset]] && !inside[triangles[offset + 1]] && !inside[triangles[offset + 2]])
        continue;
      [a, b, c].forEach((corner, i) =>
        corner.fromArray(positions, triangles[offset + i] * 3).applyMatrix4(view.matrix),
      );
      sum.addScaledVector(b.sub(a).cross(c.sub(a)), winding);
      area += b.length();
    }
  }
  return area > 0 ? sum.divideScalar(area) : sum;
}

/**
 * Returns a direction near `defaultDirection` from which the regions face the camera.
 * @param {Region[]} regions
 * @param {Vector3} defaultDirection
 * @param {number} minElevation In degrees. Flat regions may be viewed from lower.
 * @param {number} maxElevation
 */
function computeViewDirection(regions, defaultDirection, minElevation, maxElevation) {
  const normal = computeMeanNormal(regions);
  const coherence = normal.length();
  const facesAway = coherence > 0.3 && normal.dot(defaultDirection) < -0.5 * coherence;
  const angles = new Spherical().setFromVector3(
    facesAway ? normal : normal.add(defaultDirection.clone().multiplyScalar(0.7)),
  );
  angles.phi = MathUtils.clamp(
    angles.phi,
    MathUtils.degToRad(90 - maxElevation),
    MathUtils.degToRad(coherence > 0.95 ? 150 : 90 - minElevation),
  );
  return new Vector3().setFromSpherical(angles).normalize();
}

/**
 * Returns the world bounds of `regions` in the rest pose and the current pose.
 * @param {Region[]} regions
 * @returns {AffectedBounds}
 */
export function computeRegionBounds(regions) {
  const rest = computeRegionBox(regions, 'rest');
  return { regions, rest, posed: computeRegionBox(regions, 'posed'), peakBounds: rest };
}

/**
 * Drops bounds far from the median center, so that a few body targets do not widen the framing of a face.
 * @param {AffectedBounds[]} affectedBounds
 */
function excludeOutliers(affectedBounds) {
  const centers = affectedBounds.map(({ rest }) => rest.getCenter(new Vector3()).toArray());
  const getMedian = (/** @type {number} */ axis) =>
    centers.map((center) => center[axis]).sort((a, b) => a - b)[centers.length >> 1];
  const medianCenter = new Vector3(getMedian(0), getMedian(1), getMedian(2));
  const computeSpread = (/** @type {AffectedBounds} */ { rest }) =>
    getDiagonal(rest.clone().expandByPoint(medianCenter));
  const typicalSpread = affectedBounds.map(computeSpread).sort((a, b) => a - b)[
    Math.floor(affectedBounds.length * 0.7)
  ];
  return affectedBounds.filter((bounds) => computeSpread(bounds) <= 2 * typicalSpread);
}

/**
 * Returns the regions that the current pose displaces, with their bounds.
 * @param {ModelView} modelView
 * @param {PartView[]} partViews
 * @returns {AffectedBounds}
 */
export function computeAffectedBounds(modelView, partViews = modelView.morphedParts) {
  modelView.update('displacement');
  const regions = partViews
    .filter(({ part }) => part.weights.some((weight) => weight !== 0))
    .map((view) => ({
      view,
      vertices: findDisplacedVertices(view.part.geometry, view.heat, 1e-5 * getWorldSize(view)),
    }))
    .filter(({ vertices }) => vertices.length > 0);
  const peakThreshold = PEAK_FRACTION * modelView.getMaxHeat();
  const peakRegions = regions.map(({ view, vertices }) => ({
    view,
    vertices: vertices.filter((vertex) => view.heat[vertex] >= peakThreshold),
  }));
  return {
    ...computeRegionBounds(regions),
    peakBounds: computeRegionBox(peakRegions, 'rest').union(computeRegionBox(peakRegions, 'posed')),
  };
}

/**
 * Returns the default framing: the morphed regions plus a margin, such as an avatar's head.
 * @param {ModelView} modelView
 * @param {AffectedBounds[]} affectedBounds One per target.
 * @returns {CameraFraming}
 */
export function computeHomeFraming(modelView, affectedBounds) {
  const inliers = excludeOutliers(affectedBounds.filter(({ regions }) => regions.length > 0));
  if (inliers.length === 0) {
    inliers.push(
      computeRegionBounds(
        (modelView.morphedParts.length > 0 ? modelView.morphedParts : modelView.parts).map(getFullRegion),
      ),
    );
  }
  const box = new Box3();
  for (const { rest } of inliers) box.union(rest);
  const margin = Math.max(
    0.3 * getDiagonal(box),
    ...inliers[0].regions.map(({ view }) => 2 * estimateVertexSpacing(view)),
  );
  box.expandByScalar(margin).intersect(computeRegionBox(modelView.parts.map(getFullRegion), 'rest'));
  for (const { posed } of inliers) box.union(posed);
  if (!(getDiagonal(box) > 0)) box.expandByPoint(box.getCenter(new Vector3())).expandByScalar(1);

  const threeQuarter = new Vector3(0.42, 0.2, 1).multiply(
    new Vector3(modelView.model.front, 1, modelView.model.front),
  );
  return {
    box,
    direction: computeViewDirection(
      inliers.flatMap(({ regions }) => regions),
      threeQuarter.normalize(),
      5,
      60,
    ),
  };
}

/**
 * Returns a framing of the regions' rest and posed bounds, with some surrounding context.
 * @param {AffectedBounds} bounds
 * @param {CameraFraming} homeFraming
 * @returns {CameraFraming}
 */
export function computeCloseUpFraming({ regions, rest, posed }, homeFraming) {
  const box = rest.clone().union(posed);
  if (box.isEmpty() || !Number.isFinite(getDiagonal(box))) return homeFraming;
  const minSize = new Vector3().setScalar(0.28 * getDiagonal(homeFraming.box));
  box.setFromCenterAndSize(
    box.getCenter(new Vector3()),
    box.getSize(new Vector3()).multiplyScalar(1.1).max(minSize),
  );
  // Limit the elevation so that upward-facing regions, such as a lower lip, are viewed from the front.
  const maxElevation = Math.max(MathUtils.radToDeg(Math.asin(homeFraming.direction.y)), 15);
  return { box, direction: computeViewDirection(regions, homeFraming.direction, -15, maxElevation) };
}

/**
 * Whether the posed bounds extend the diagonal of `box` by more than 30%.
 * @param {AffectedBounds} bounds
 * @param {Box3} box
 */
export function exceedsBox({ posed }, box) {
  return getDiagonal(box.clone().union(posed)) > 1.3 * getDiagonal(box);
}

/**
 * Returns a framing of the bounds of all poses.
 * @param {ModelView} modelView
 * @param {CameraFraming} homeFraming
 * @returns {CameraFraming}
 */
export function computeBoundsFraming(modelView, homeFraming) {
  return addMargin({
    box: modelView.computeBounds('range').union(homeFraming.box),
    direction: homeFraming.direction,
  });
}

/**
 * Adds a margin for the captions and the legend.
 * @param {CameraFraming} framing
 * @returns {CameraFraming}
 */
export function addMargin({ box, direction }) {
  return { box: box.clone().expandByScalar(0.12 * getDiagonal(box)), direction };
}

/**
 * Returns a close-up framing per target; the neutral pose (null) gets the most common one. Targets with similar
 * bounds share a framing so that their tiles are comparable.
 * @template Target
 * @param {Map<Target, AffectedBounds>} affectedBounds
 * @param {CameraFraming} homeFraming
 * @returns {Map<Target | null, CameraFraming>}
 */
export function computeTileFramings(affectedBounds, homeFraming) {
  const minSize = new Vector3().setScalar(MIN_TILE_FRACTION * getDiagonal(homeFraming.box));
  /** @type {{first: Box3, box: Box3, targets: (Target | null)[]}[]} */
  const groups = [];
  for (const [target, { peakBounds }] of affectedBounds) {
    if (peakBounds.isEmpty()) continue;
    const box = new Box3().setFromCenterAndSize(
      peakBounds.getCenter(new Vector3()),
      peakBounds.getSize(new Vector3()).max(minSize),
    );
    const group = groups.find(
      ({ first }) =>
        getDiagonal(first.clone().union(box)) <
        MAX_SHARED_FRAMING_RATIO * Math.min(getDiagonal(first), getDiagonal(box)),
    );
    group?.box.union(box);
    if (group) group.targets.push(target);
    else groups.push({ first: box, box: box.clone(), targets: [target] });
  }
  groups.toSorted((a, b) => b.targets.length - a.targets.length)[0]?.targets.push(null);
  return new Map(
    groups.flatMap(({ box, targets }) =>
      targets.map((target) => [
        target,
        getDiagonal(box) < getDiagonal(homeFraming.box)
          ? { box, direction: homeFraming.direction }
          : homeFraming,
      ]),
    ),
  );
}
