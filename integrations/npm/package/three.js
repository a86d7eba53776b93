// three.d.ts documents the exports. three.js is not imported: its own objects make the ones that are needed.
import { createCorrectiveUpdater, readMorphBounds, transformBox } from './runtime.js';

/** @import { InstancedMesh, Mesh, Object3D, SkinnedMesh } from 'three' */
/** @import { Box, Weights } from './runtime.js' */

/** @param {Object3D} root */
const findMeshes = (root) => /** @type {Mesh[]} */ (root.getObjectsByProperty('isMesh', true));

/**
 * @param {Pick<Mesh['geometry'], 'boundingBox' | 'boundingSphere'>} owner
 * @param {Mesh['geometry']} geometry
 * @param {Box} bounds
 */
function setBounds(owner, geometry, { min, max }) {
  if (!geometry.boundingBox) geometry.computeBoundingBox();
  if (!geometry.boundingSphere) geometry.computeBoundingSphere();
  const box = (owner.boundingBox ??= geometry.boundingBox?.clone() ?? null);
  const sphere = (owner.boundingSphere ??= geometry.boundingSphere?.clone() ?? null);
  box?.min.fromArray(min);
  box?.max.fromArray(max);
  if (sphere) box?.getBoundingSphere(sphere);
}

/** @param {SkinnedMesh} mesh */
function computeJointMatrices({ skeleton, bindMatrix, bindMatrixInverse }) {
  return skeleton.bones.map((bone, joint) => {
    const posed = bindMatrixInverse.clone().multiply(bone.matrixWorld);
    return posed.multiply(skeleton.boneInverses[joint]).multiply(bindMatrix).elements;
  });
}

/** @type {typeof import('./three.d.ts').applyMorphBounds} */
export function applyMorphBounds(root) {
  root.updateWorldMatrix(true, false);
  root.updateMatrixWorld(true);
  let appliedCount = 0;
  for (const mesh of findMeshes(root)) {
    const box = readMorphBounds(mesh.userData);
    if (!box) continue;
    setBounds(mesh.geometry, mesh.geometry, box);
    // These two are culled by bounds of their own.
    const [skinned, instanced] = /** @type {[SkinnedMesh, InstancedMesh]} */ ([mesh, mesh]);
    if (skinned.isSkinnedMesh)
      setBounds(skinned, mesh.geometry, transformBox(box, computeJointMatrices(skinned)));
    if (instanced.isInstancedMesh) {
      instanced.computeBoundingBox();
      instanced.computeBoundingSphere();
    }
    appliedCount += 1;
  }
  return appliedCount;
}

/** @type {typeof import('./three.d.ts').driveCorrectives} */
export function driveCorrectives(root, rules) {
  const meshes = findMeshes(root).map((mesh) => {
    const getWeights = () => mesh.morphTargetInfluences ?? [];
    const names = getWeights().map(() => '');
    for (const [name, target] of Object.entries(mesh.morphTargetDictionary ?? {})) names[target] = name;
    return /** @type {Weights} */ ({
      names,
      get: (target) => getWeights()[target],
      set: (target, weight) => (getWeights()[target] = weight),
    });
  });
  return createCorrectiveUpdater(meshes, rules);
}
