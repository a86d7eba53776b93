// Detects intersecting whorls in a flower's .glb, independently of the generator's implementation.
import { Box3, Ray, Vector3 } from 'three';

const CELL_SIZE = 0.003;
const ARRAY_TYPES = { 5123: Uint16Array, 5125: Uint32Array, 5126: Float32Array };

/** Returns the triangles of each whorl with `target` at `weight`. */
function readPosedWhorls(glb, target, weight) {
  const jsonEnd = 20 + glb.readUInt32LE(12);
  const { meshes, accessors, bufferViews } = JSON.parse(glb.subarray(20, jsonEnd));
  const readAccessor = (index) => {
    const { byteOffset = 0, byteLength } = bufferViews[accessors[index].bufferView];
    const start = glb.byteOffset + jsonEnd + 8 + byteOffset;
    return new ARRAY_TYPES[accessors[index].componentType](glb.buffer.slice(start, start + byteLength));
  };
  const [{ primitives, extras }] = meshes;
  return primitives
    .filter(({ material }) => material === 0)
    .map(({ attributes, targets, indices }) => {
      const deltas = readAccessor(targets[extras.targetNames.indexOf(target)].POSITION);
      const positions = readAccessor(attributes.POSITION).map((value, i) => value + weight * deltas[i]);
      const corners = Array.from(readAccessor(indices), (vertex) =>
        new Vector3().fromArray(positions, 3 * vertex),
      );
      return Array.from({ length: corners.length / 3 }, (_, i) => corners.slice(3 * i, 3 * i + 3));
    });
}

function* enumerateCells({ min, max }) {
  const [low, high] = [min, max].map((corner) => corner.clone().divideScalar(CELL_SIZE).floor());
  for (let x = low.x; x <= high.x; x++) {
    for (let y = low.y; y <= high.y; y++) {
      for (let z = low.z; z <= high.z; z++) yield (x * 512 + y) * 512 + z;
    }
  }
}

const [ray, hit] = [new Ray(), new Vector3()];

function hasIntersectingEdge(triangle, other) {
  return triangle.some((from, corner) => {
    const to = triangle[(corner + 1) % 3];
    ray.origin.copy(from);
    return (
      ray.lookAt(to).intersectTriangle(...other, false, hit) && from.distanceTo(hit) < from.distanceTo(to)
    );
  });
}

/** Whether triangles of two different whorls intersect. */
export function hasWhorlIntersection(glb, target = 'bloom', weight = 0) {
  const grid = new Map();
  for (const [layer, triangles] of readPosedWhorls(glb, target, weight).entries()) {
    for (const corners of triangles) {
      const box = new Box3().setFromPoints(corners);
      for (const cell of enumerateCells(box)) {
        if (!grid.has(cell)) grid.set(cell, []);
        for (const other of grid.get(cell)) {
          if (other.layer === layer) break;
          if (!box.intersectsBox(other.box)) continue;
          if (hasIntersectingEdge(corners, other.corners) || hasIntersectingEdge(other.corners, corners))
            return true;
        }
        grid.get(cell).push({ layer, corners, box });
      }
    }
  }
  return false;
}
