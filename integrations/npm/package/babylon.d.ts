import type { AbstractMesh } from '@babylonjs/core/Meshes/abstractMesh.js';
import type { CorrectiveRule } from './correctives.js';

export type { CorrectiveRule };

/**
 * Has Babylon.js cull each of the meshes of one file by the box that `morphlint fix --write-bounds` stored, and
 * returns how many had one. The loader keeps no extras of a mesh, so this takes the `json` that its `onParsed`
 * gives. A skinned mesh gets the box for the current pose of its joints, so call it again after they move.
 */
export function applyMorphBounds(meshes: readonly AbstractMesh[], json: object): number;

/**
 * Returns a function that sets the meshes' correctives from their drivers. Call that in each frame, after the
 * drivers are set. Throws if a rule fits no mesh.
 */
export function driveCorrectives(
  meshes: readonly AbstractMesh[],
  rules: readonly CorrectiveRule[],
): () => void;
