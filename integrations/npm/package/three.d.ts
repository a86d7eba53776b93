import type { Object3D } from 'three';
import type { CorrectiveRule } from './correctives.js';

export type { CorrectiveRule };

/**
 * Has three.js cull each mesh under `root` by the box that `morphlint fix --write-bounds` stored, and returns how
 * many had one. A skinned mesh gets the box for the current pose of its joints, so call it again after they move.
 */
export function applyMorphBounds(root: Object3D): number;

/**
 * Returns a function that sets the correctives under `root` from their drivers. Call that in each frame, after
 * the drivers are set. Throws if a rule fits no mesh.
 */
export function driveCorrectives(root: Object3D, rules: readonly CorrectiveRule[]): () => void;
