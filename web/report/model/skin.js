/** @import {WorldMatrices} from './clips.js' */
import { Matrix3, Matrix4, Vector3 } from 'three';

/**
 * @typedef {object} SkinBinding
 * @property {number[]} nodes Node index by joint.
 * @property {Float32Array} inverseBinds Inverse bind matrix by joint.
 * @property {Uint32Array} ends By vertex, the end offset of its entries in `joints` and `weights`.
 * @property {Uint32Array} joints
 * @property {Float32Array} weights
 */

/** @typedef {[from: Float32Array, to: Float32Array][]} BufferPairs */

/** Linear blend skinning on the CPU. Input vertices are already skinned to the rest pose. */
export class Skin {
  /**
   * @param {SkinBinding} binding
   * @param {number[]} partMatrix The part's world matrix.
   * @param {WorldMatrices} rest
   */
  constructor(binding, partMatrix, rest) {
    this.binding = binding;
    this.worldToMesh = new Matrix4().fromArray(partMatrix).invert();
    // Singular joint matrices count as identity, as when morphlint baked the rest pose.
    const jointMatrices = this.#computeJointMatrices(rest).map((jointMatrix) =>
      jointMatrix.determinant() ? jointMatrix : new Matrix4(),
    );
    const skinMatrix = new Matrix4();
    /** By vertex, the transform from the rest pose to the bind pose. */
    this.inverseRestMatrices = new Float32Array(binding.ends.length * 16);
    for (let vertex = 0; vertex < binding.ends.length; vertex++)
      this.#blendJointMatrices(jointMatrices, vertex, skinMatrix)
        .invert()
        .toArray(this.inverseRestMatrices, vertex * 16);
  }

  /**
   * Skins the source buffer of each pair into its destination buffer.
   * @param {WorldMatrices} worldMatrices
   * @param {BufferPairs} points
   * @param {BufferPairs} normals
   */
  transformVertices(worldMatrices, points, normals) {
    const jointMatrices = this.#computeJointMatrices(worldMatrices);
    const [matrix, inverseRest, normalMatrix, vector] = [
      new Matrix4(),
      new Matrix4(),
      new Matrix3(),
      new Vector3(),
    ];
    for (let vertex = 0, offset = 0; vertex < this.binding.ends.length; vertex++, offset += 3) {
      this.#blendJointMatrices(jointMatrices, vertex, matrix).multiply(
        inverseRest.fromArray(this.inverseRestMatrices, vertex * 16),
      );
      normalMatrix.setFromMatrix4(matrix);
      for (const [from, to] of points)
        vector.fromArray(from, offset).applyMatrix4(matrix).toArray(to, offset);
      for (const [from, to] of normals)
        vector.fromArray(from, offset).applyMatrix3(normalMatrix).toArray(to, offset);
    }
  }

  /**
   * Returns the joint matrices in mesh space.
   * @param {WorldMatrices} worldMatrices
   */
  #computeJointMatrices(worldMatrices) {
    const { nodes, inverseBinds } = this.binding;
    return nodes.map((node, joint) =>
      new Matrix4()
        .fromArray(inverseBinds, joint * 16)
        .premultiply(worldMatrices[node])
        .premultiply(this.worldToMesh),
    );
  }

  /**
   * Weights need not sum to 1: `applyMatrix4` divides by w, which is their sum.
   * @param {Matrix4[]} jointMatrices
   * @param {number} vertex
   * @param {Matrix4} result
   */
  #blendJointMatrices(jointMatrices, vertex, result) {
    const { ends, joints, weights } = this.binding;
    const sum = result.elements.fill(0);
    for (let entry = vertex > 0 ? ends[vertex - 1] : 0; entry < ends[vertex]; entry++) {
      const { elements } = jointMatrices[joints[entry]];
      for (let offset = 0; offset < 16; offset++) sum[offset] += weights[entry] * elements[offset];
    }
    return result;
  }
}
