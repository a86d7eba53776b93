/** @import {Model} from '../model/unpack.js' */
/** @import {PackedRegion} from '../types.js' */
/** @import {Metric} from './part_view.js' */
import { Box3, Matrix4, Scene, Vector3 } from 'three';
import { sampleFarthestPoints } from '../model/marker_sampling.js';
import { getDrawnVertices } from '../model/morph.js';
import { unpackIndices } from '../model/unpack.js';
import { PartView } from './part_view.js';
import { TextureCache } from './textures.js';

/** The three.js scene of one model: the file or its reference. */
export class ModelView extends Scene {
  /** Distance that animation may move the morphed parts before the scene is offset to keep them in view. */
  maxDrift = Infinity;
  /** Number of marked vertices, and the size of the region that they sample. */
  markerCounts = { shown: 0, total: 0, totalIsKnown: true };

  /** @param {Model} model */
  constructor(model) {
    super();
    this.model = model;
    this.textures = new TextureCache(model);
    this.parts = model.parts.map((part) => new PartView(part, model, this.textures));
    this.morphedParts = this.parts.filter((part) => part.hasTargets);
    for (const part of this.parts) this.add(part);
    this.updateMatrixWorld(true);
  }

  /** @param {Metric} metric */
  update(metric) {
    for (const part of this.parts) part.update(metric);
    const drift = this.model.worldMatrices ? this.#computeDrift() : new Vector3();
    this.position.copy(drift.setLength(-Math.max(drift.length() - this.maxDrift, 0)));
    this.updateMatrixWorld(true);
  }

  /** Returns the mean offset of the targets due to node animation, sampling one vertex per target. */
  #computeDrift() {
    const sum = new Vector3();
    let count = 0;
    for (const { part, skinned, matrix } of this.morphedParts) {
      const restMatrix = new Matrix4().fromArray(part.matrix);
      for (const {
        positions: { vertices },
      } of part.geometry.targets) {
        if (vertices.length === 0) continue;
        const offset = vertices[vertices.length >> 1] * 3;
        sum.add(new Vector3().fromArray(skinned.restPositions, offset).applyMatrix4(matrix));
        sum.sub(new Vector3().fromArray(part.geometry.positions, offset).applyMatrix4(restMatrix));
        count++;
      }
    }
    return sum.divideScalar(count || 1);
  }

  /** Returns the maximum of the current metric over all drawn vertices. */
  getMaxHeat() {
    let peak = 0;
    for (const { part, heat } of this.morphedParts) {
      for (const vertex of getDrawnVertices(part.geometry)) peak = Math.max(peak, heat[vertex]);
    }
    return peak;
  }

  /** Returns the largest normal error of any part, in degrees. */
  getMaxNormalError() {
    return this.morphedParts.reduce((max, part) => Math.max(max, part.normalErrorDegrees), 0);
  }

  /**
   * Returns the views of all instances of `mesh`.
   * @param {number | null} mesh
   */
  getPartViews(mesh) {
    return this.parts.filter(({ part }) => part.geometry.index === mesh);
  }

  /**
   * Marks a sample of `region` on the first instance of `mesh`, and clears all other markers.
   * @param {number | null} mesh
   * @param {PackedRegion} [region]
   * @returns The full region, or null if it is empty.
   */
  setMarkers(mesh, region) {
    const [view] = this.getPartViews(mesh);
    const vertices = view && region ? unpackIndices(region.vertices) : new Uint32Array();
    const markers = view ? sampleFarthestPoints(view.part.geometry.positions, vertices) : vertices;
    for (const part of this.parts) part.setMarkers(part === view ? markers : new Uint32Array());
    this.markerCounts = { total: 0, totalIsKnown: true, ...region, shown: markers.length };
    return vertices.length > 0 ? { view, vertices } : null;
  }

  /**
   * Returns the union of the `kind` boxes of all morphed parts, in scene space.
   * @param {'neutral' | 'posed' | 'range'} kind
   */
  computeBounds(kind) {
    const all = new Box3();
    for (const { boxes, matrix } of this.morphedParts) {
      if (boxes) all.union(boxes[kind].clone().applyMatrix4(matrix));
    }
    return all;
  }

  dispose() {
    for (const part of this.parts) part.dispose();
    this.textures.dispose();
  }
}
