/** @import {MeshGeometry} from './unpack.js' */
import { MathUtils, Quaternion, Vector3 } from 'three';

// The result must equal the angle in diagnostics, so the constants mirror the C++ angular error check.

/** Error assigned to a zero-length normal. */
const ZERO_NORMAL_ERROR_DEGREES = 90;
const MIN_ERROR_DEGREES = 5;
/** Area fraction above the reported percentile. */
const PERCENTILE_AREA_FRACTION = 0.1;
const MAX_OUTLIERS = 4;
const VERTICES_PER_OUTLIER = 20;

/**
 * Maps each vertex to the first vertex with the same position and a normal within 6°.
 * @param {MeshGeometry} geometry
 */
function computeSmoothingGroups({ welds, normals }) {
  /** @type {Map<number, number[]>} */
  const representativesByWeld = new Map();
  const [normal, otherNormal] = [new Vector3(), new Vector3()];
  return welds.map((weld, vertex) => {
    if (weld === vertex) return vertex;
    const representatives = representativesByWeld.get(weld) ?? [weld];
    normal.fromArray(normals, vertex * 3);
    const match = representatives.find(
      (copy) => normal.distanceToSquared(otherNormal.fromArray(normals, copy * 3)) <= 0.01,
    );
    // The cap avoids quadratic time on geometry collapsed to one point.
    if (match === undefined && representatives.length < 32)
      representativesByWeld.set(weld, [...representatives, vertex]);
    return match ?? vertex;
  });
}

/**
 * Returns 4 values per vertex: the weighted sum of face normals and the sum of squared weights. There is one array
 * per smoothing method: area-weighted, then angle-weighted, each per vertex and per smoothing group.
 * @param {Uint32Array} triangles
 * @param {Uint32Array} groups
 * @param {Float32Array} positions
 */
function accumulateFaceNormals(triangles, groups, positions) {
  const [byArea, byAngle] = [0, 1].map(() => new Float64Array(groups.length * 4));
  const [a, b, c, ab, ac, bc, face] = Array.from({ length: 7 }, () => new Vector3());
  const addFaceNormal = (
    /** @type {Float64Array} */ normalSums,
    /** @type {number} */ vertex,
    /** @type {number} */ weight,
  ) => {
    normalSums[vertex * 4] += face.x * weight;
    normalSums[vertex * 4 + 1] += face.y * weight;
    normalSums[vertex * 4 + 2] += face.z * weight;
    normalSums[vertex * 4 + 3] += weight * weight;
  };
  for (let corner = 0; corner < triangles.length; corner += 3) {
    a.fromArray(positions, triangles[corner] * 3);
    b.fromArray(positions, triangles[corner + 1] * 3);
    c.fromArray(positions, triangles[corner + 2] * 3);
    const area = face.crossVectors(ab.subVectors(b, a), ac.subVectors(c, a)).length();
    if (area === 0) continue;
    face.divideScalar(area);
    const angleA = Math.atan2(area, ab.dot(ac));
    const angleC = Math.atan2(area, ac.dot(bc.subVectors(c, b)));
    addFaceNormal(byAngle, triangles[corner], angleA);
    addFaceNormal(byAngle, triangles[corner + 1], Math.PI - angleA - angleC);
    addFaceNormal(byAngle, triangles[corner + 2], angleC);
    for (let next = corner; next < corner + 3; next++) addFaceNormal(byArea, triangles[next], area);
  }

  const getGroupOffset = (/** @type {number} */ offset) => groups[offset >> 2] * 4 + (offset & 3);
  return [byArea, byAngle].flatMap((split) => {
    const sums = new Float64Array(split.length);
    for (let offset = 0; offset < split.length; offset++) sums[getGroupOffset(offset)] += split[offset];
    return [split, sums.map((_, offset) => sums[getGroupOffset(offset)])];
  });
}

/**
 * Area-weighted 90th percentile of the error in degrees, over vertices above 5°. Ignores up to 4 outliers.
 * @param {{degrees: number, area: number}[]} errors Vertices with an error above 1°.
 */
function computeErrorPercentile(errors) {
  const sorted = errors.sort((a, b) => b.degrees - a.degrees);
  const errorArea = sorted.reduce(
    (sum, { degrees, area }) => sum + (degrees > MIN_ERROR_DEGREES ? area : 0),
    0,
  );
  const outliers = Math.min(Math.floor(sorted.length / VERTICES_PER_OUTLIER), MAX_OUTLIERS);
  let cumulativeArea = 0;
  const found = sorted.find(
    ({ area }, rank) => (cumulativeArea += area) >= PERCENTILE_AREA_FRACTION * errorArea && rank >= outliers,
  );
  return found?.degrees ?? 0;
}

/**
 * Compares morphed normals with the base normals rotated by the surface's rotation. Unlike recomputing from faces,
 * this preserves custom normals and gives zero error in the rest pose.
 */
export class NormalErrorEvaluator {
  /** @param {MeshGeometry} geometry */
  constructor(geometry) {
    this.geometry = geometry;
    this.groups = computeSmoothingGroups(geometry);
    this.restNormalSums = accumulateFaceNormals(geometry.triangles, this.groups, geometry.positions);
  }

  /**
   * @param {Float32Array} positions The posed positions.
   * @param {Float32Array} stored The normals after applying the file's deltas.
   * @param {Float32Array} recomputed Receives the expected normals.
   * @param {Float32Array} errors Receives each vertex's angular error in degrees.
   * @returns {number} The mesh's error percentile in degrees.
   */
  computeErrors(positions, stored, recomputed, errors) {
    const posed = accumulateFaceNormals(this.geometry.triangles, this.groups, positions);
    const [base, storedNormal, from, to, expectedNormal] = Array.from({ length: 5 }, () => new Vector3());
    const rotation = new Quaternion();
    const vertexErrors = [];
    recomputed.set(stored);
    errors.fill(0);
    for (let vertex = 0, offset = 0; vertex < errors.length; vertex++, offset += 3) {
      if (base.fromArray(this.geometry.normals, offset).lengthSq() === 0) continue;
      const hasDirection = storedNormal.fromArray(stored, offset).lengthSq() > 1e-4 * base.lengthSq();
      let minError = Infinity;
      let area = 0;
      // Keep the smallest error of all smoothing methods. Unchanged normals use only the area-weighted ones.
      for (let method = 0; method < (storedNormal.equals(base) ? 2 : posed.length); method++) {
        const [before, after] = [this.restNormalSums[method][vertex * 4 + 3], posed[method][vertex * 4 + 3]];
        from.fromArray(this.restNormalSums[method], vertex * 4);
        to.fromArray(posed[method], vertex * 4);
        // Skip folds, where face normals cancel, and degenerate triangles.
        if (!(from.lengthSq() > 0.7 * before && to.lengthSq() > 0.7 * after && after > 4e-4 * before))
          continue;
        if (method === 0) area = Math.min(from.length(), to.length());
        expectedNormal
          .copy(base)
          .applyQuaternion(rotation.setFromUnitVectors(from.normalize(), to.normalize()));
        const error = hasDirection
          ? MathUtils.radToDeg(expectedNormal.angleTo(storedNormal))
          : ZERO_NORMAL_ERROR_DEGREES;
        if (error >= minError) continue;
        errors[vertex] = minError = error;
        expectedNormal.toArray(recomputed, offset);
      }
      if (area > 0 && errors[vertex] > 1) vertexErrors.push({ degrees: errors[vertex], area });
    }
    return computeErrorPercentile(vertexErrors);
  }
}
