// babylon.d.ts documents the exports. Babylon.js is not imported: its own objects make the ones that are needed.
import { createCorrectiveUpdater, readMorphBounds, transformBox } from './runtime.js';

/** @import { AbstractMesh } from '@babylonjs/core/Meshes/abstractMesh.js' */
/** @import { Weights } from './runtime.js' */

const MATRIX_SIZE = 16;

/**
 * The loader stores on each mesh the JSON pointer of its primitive.
 * @param {AbstractMesh} mesh
 * @param {any} json
 */
function findMeshExtras(mesh, json) {
  for (const pointer of mesh._internalMetadata?.gltf?.pointers ?? []) {
    const index = /^\/meshes\/(\d+)\//.exec(pointer)?.[1];
    if (index) return json.meshes?.[index]?.extras;
  }
}

/** @param {AbstractMesh} mesh */
function getJointMatrices(mesh) {
  if (!mesh.skeleton) return [];
  mesh.skeleton.prepare(true);
  const matrices = mesh.skeleton.getTransformMatrices(mesh);
  // The nodes between joints are bones too, but have no index.
  const joints = mesh.skeleton.bones.map((bone) => bone.getIndex()).filter((joint) => joint >= 0);
  return joints.map((joint) => matrices.subarray(MATRIX_SIZE * joint, MATRIX_SIZE * (joint + 1)));
}

/** @param {AbstractMesh & { thinInstanceGetWorldMatrices?(): { m: ArrayLike<number> }[] }} mesh */
function getInstanceMatrices(mesh) {
  return mesh.hasThinInstances ? (mesh.thinInstanceGetWorldMatrices?.() ?? []).map(({ m }) => m) : [];
}

/** @type {typeof import('./babylon.d.ts').applyMorphBounds} */
export function applyMorphBounds(meshes, json) {
  if (!json)
    throw new TypeError("morphlint: `applyMorphBounds` needs the JSON that the loader's `onParsed` gives");
  let appliedCount = 0;
  for (const mesh of meshes) {
    const box = readMorphBounds(findMeshExtras(mesh, json));
    if (!box) continue;
    const { min, max } = transformBox(transformBox(box, getJointMatrices(mesh)), getInstanceMatrices(mesh));
    const toVector = (/** @type {number[]} */ values) => mesh.position.clone().fromArray(values);
    mesh.buildBoundingInfo(toVector(min), toVector(max), mesh.computeWorldMatrix(true));
    appliedCount += 1;
  }
  return appliedCount;
}

/** @type {typeof import('./babylon.d.ts').driveCorrectives} */
export function driveCorrectives(meshes, rules) {
  const managers = new Set(meshes.flatMap((mesh) => mesh.morphTargetManager ?? []));
  const weights = [...managers].map((manager) => {
    const targets = Array.from({ length: manager.numTargets }, (_, target) => manager.getTarget(target));
    return /** @type {Weights} */ ({
      names: targets.map(({ name }) => name),
      get: (target) => targets[target].influence,
      set: (target, weight) => (targets[target].influence = weight),
    });
  });
  return createCorrectiveUpdater(weights, rules);
}
