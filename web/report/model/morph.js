/** @import {Deltas, MeshGeometry} from './unpack.js' */

/**
 * Writes base + Σ weight × delta into `result`.
 * @param {Float32Array} base
 * @param {Deltas[]} deltas
 * @param {number[]} weights
 * @param {Float32Array} result
 */
export function blendTargets(base, deltas, weights, result) {
  result.set(base);
  deltas.forEach(({ vertices, values }, target) => {
    const weight = weights[target];
    if (weight === 0) return;
    for (let row = 0; row < vertices.length; row++) {
      const offset = vertices[row] * 3;
      result[offset] += weight * values[row * 3];
      result[offset + 1] += weight * values[row * 3 + 1];
      result[offset + 2] += weight * values[row * 3 + 2];
    }
  });
}

/**
 * Writes each vertex's world-space displacement, in meters, into `distances`.
 * @param {Float32Array} rest
 * @param {Float32Array} posed
 * @param {number[]} m The part's world matrix, column-major.
 * @param {Float32Array} distances
 */
export function measureDisplacement(rest, posed, m, distances) {
  for (let vertex = 0, offset = 0; vertex < distances.length; vertex++, offset += 3) {
    const x = posed[offset] - rest[offset];
    const y = posed[offset + 1] - rest[offset + 1];
    const z = posed[offset + 2] - rest[offset + 2];
    distances[vertex] =
      x === 0 && y === 0 && z === 0
        ? 0
        : Math.hypot(
            m[0] * x + m[4] * y + m[8] * z,
            m[1] * x + m[5] * y + m[9] * z,
            m[2] * x + m[6] * y + m[10] * z,
          );
  }
}

/**
 * Returns the vertices displaced by more than 5% of the maximum displacement.
 * @param {MeshGeometry} geometry
 * @param {Float32Array} distances
 * @param {number} epsilon Displacements up to this are rounding error.
 */
export function findDisplacedVertices(geometry, distances, epsilon) {
  const drawn = getDrawnVertices(geometry);
  const peak = drawn.reduce((max, vertex) => Math.max(max, distances[vertex]), 0);
  return drawn.filter((vertex) => distances[vertex] > Math.max(peak / 20, epsilon));
}

/** @type {WeakMap<MeshGeometry, Uint32Array>} */
const drawnVertexCache = new WeakMap();

/**
 * Returns the vertices referenced by a triangle, or all vertices of a point or line mesh.
 * @param {MeshGeometry} geometry
 */
export function getDrawnVertices(geometry) {
  let drawn = drawnVertexCache.get(geometry);
  if (!drawn) {
    const used = new Uint8Array(geometry.positions.length / 3).fill(geometry.triangles.length === 0 ? 1 : 0);
    for (const vertex of geometry.triangles) used[vertex] = 1;
    drawn = Uint32Array.from(used.keys()).filter((vertex) => used[vertex]);
    drawnVertexCache.set(geometry, drawn);
  }
  return drawn;
}
