/** @import {Material, Object3D} from 'three' */
/** @import {WorldMatrices} from '../model/clips.js' */
/** @import {Model, Part} from '../model/unpack.js' */
/** @import {TextureCache} from './textures.js' */
import { Box3, Box3Helper, BufferAttribute, BufferGeometry, Group, Mesh, Points, Vector3 } from 'three';
import { computeWorldMatrices } from '../model/clips.js';
import { blendTargets, measureDisplacement } from '../model/morph.js';
import { NormalErrorEvaluator } from '../model/normal_error.js';
import { Skin } from '../model/skin.js';
import {
  ghostMaterial,
  createMarkerMaterial,
  neutralSilhouetteMaterial,
  posedSilhouetteMaterial,
  parseSrgbColor,
  createSurfaceMaterial,
  wireframeMaterial,
} from './materials.js';
import { BOUNDS_COLORS } from './palette.js';

/** One three.js layer per overlay, so that the camera's layer mask selects what is rendered. */
export const LAYER = {
  surface: 0,
  silhouette: 1,
  wireframe: 2,
  neutral: 3,
  marks: 4,
  hiddenMarks: 5,
  bounds: 6,
};

/** @typedef {'none' | 'displacement' | 'shading'} Metric */

/** @param {import('../types.js').Bounds} bounds */
const createBox = ({ min, max }) => new Box3(new Vector3().fromArray(min), new Vector3().fromArray(max));

/** Renders one mesh instance. Morphing runs on the CPU because markers and heat maps need the result. */
export class PartView extends Group {
  /** Valid while the metric is `shading`. */
  normalErrorDegrees = 0;
  /** @type {{weights: number[], metric: Metric} | null} */
  #cachedInputs = null;
  /** @type {NormalErrorEvaluator | null} */
  #normalEvaluator = null;
  /** @type {Skin | null} */
  #skin = null;
  /** @type {WorldMatrices | undefined} */
  #worldMatrices;
  /** @type {Material[]} */
  #materials = [];
  #posedGeometry = new BufferGeometry();
  #restGeometry = new BufferGeometry();
  #markerGeometry = new BufferGeometry();
  #markerMaterials = [createMarkerMaterial(1, true), createMarkerMaterial(1, false)];

  /**
   * @param {Part} part
   * @param {Model} model
   * @param {TextureCache} textures
   */
  constructor(part, model, textures) {
    super();
    const { geometry } = part;
    this.part = part;
    this.model = model;
    this.matrixAutoUpdate = false;
    this.matrix.fromArray(part.matrix);

    const restNormals =
      geometry.normals.length > 0 ? geometry.normals : new Float32Array(geometry.positions.length);
    this.positions = geometry.positions.slice();
    this.normals = restNormals.slice();
    this.recomputed = restNormals.slice();
    this.heat = new Float32Array(geometry.positions.length / 3);
    /** In mesh space. */
    this.boxes = geometry.bounds && {
      neutral: createBox(geometry.bounds.neutral),
      posed: new Box3(),
      range: createBox(geometry.bounds.range),
    };

    /** Morphed and rest attributes before skinning. Metrics are computed on these. */
    this.unskinned = {
      positions: this.positions,
      normals: this.normals,
      recomputed: this.recomputed,
      restPositions: geometry.positions,
      restNormals,
    };
    /** The same attributes after skinning. */
    this.skinned = geometry.skin ? structuredClone(this.unskinned) : this.unskinned;

    const colors =
      geometry.colors.length > 0 ? geometry.colors : new Float32Array(geometry.positions.length).fill(1);
    this.#posedGeometry
      .setAttribute('position', new BufferAttribute(this.skinned.positions, 3))
      .setAttribute('normal', new BufferAttribute(this.skinned.normals, 3))
      .setAttribute('recomputedNormal', new BufferAttribute(this.skinned.recomputed, 3))
      .setAttribute('heat', new BufferAttribute(this.heat, 1))
      .setAttribute('tint', new BufferAttribute(colors, 3));
    this.#restGeometry
      .setAttribute('position', new BufferAttribute(this.skinned.restPositions, 3))
      .setAttribute('normal', new BufferAttribute(this.skinned.restNormals, 3));
    if (geometry.uvs.length > 0) this.#posedGeometry.setAttribute('uv', new BufferAttribute(geometry.uvs, 2));
    this.#addSurface(textures);
    this.#addOverlays();
    this.setMarkers(new Uint32Array());
  }

  get hasTargets() {
    return this.part.weights.length > 0;
  }

  /**
   * Applies the current weights and world matrices, and writes `metric` into `heat`.
   * @param {Metric} metric
   */
  update(metric) {
    const morphed = this.#applyWeights(metric);
    if (morphed || this.#worldMatrices !== this.model.worldMatrices) this.#applyWorldMatrices();
  }

  #applyWorldMatrices() {
    const { geometry, node, matrix } = this.part;
    const worldMatrices = (this.#worldMatrices = this.model.worldMatrices);
    if (!geometry.skin) {
      if (worldMatrices && node !== null) this.matrix.copy(worldMatrices[node]);
      else this.matrix.fromArray(matrix);
      return;
    }
    /** @type {(name: keyof PartView['unskinned']) => [Float32Array, Float32Array]} */
    const getBufferPair = (name) => [this.unskinned[name], this.skinned[name]];
    const points = [getBufferPair('positions'), getBufferPair('restPositions')];
    const normals = [getBufferPair('normals'), getBufferPair('recomputed'), getBufferPair('restNormals')];
    if (worldMatrices) {
      this.#skin ??= new Skin(geometry.skin, matrix, computeWorldMatrices(this.model.nodes));
      this.#skin.transformVertices(worldMatrices, points, normals);
    } else {
      for (const [from, to] of [...points, ...normals]) to.set(from);
    }
    for (const bufferGeometry of [this.#posedGeometry, this.#restGeometry]) {
      for (const name of ['position', 'normal']) bufferGeometry.attributes[name].needsUpdate = true;
    }
    this.#posedGeometry.attributes.recomputedNormal.needsUpdate = true;
  }

  /**
   * @param {Metric} metric
   * @returns {boolean} Whether anything changed.
   */
  #applyWeights(metric) {
    const { geometry, weights, matrix } = this.part;
    const cached = this.#cachedInputs;
    const weightsChanged = !cached || weights.some((weight, target) => weight !== cached.weights[target]);
    if (!this.hasTargets || (!weightsChanged && cached.metric === metric)) return false;
    this.#cachedInputs = { weights: [...weights], metric };

    const hasNormals = geometry.normals.length > 0;
    blendTargets(
      geometry.positions,
      geometry.targets.map((target) => target.positions),
      weights,
      this.positions,
    );
    if (hasNormals)
      blendTargets(
        geometry.normals,
        geometry.targets.map((target) => target.normals),
        weights,
        this.normals,
      );
    this.boxes?.posed.setFromArray(this.positions);

    this.heat.fill(0);
    if (metric === 'displacement') measureDisplacement(geometry.positions, this.positions, matrix, this.heat);
    if (metric === 'shading' && hasNormals) {
      this.#normalEvaluator ??= new NormalErrorEvaluator(geometry);
      this.normalErrorDegrees = this.#normalEvaluator.computeErrors(
        this.positions,
        this.normals,
        this.recomputed,
        this.heat,
      );
    }
    for (const name of ['position', 'normal', 'recomputedNormal', 'heat']) {
      this.#posedGeometry.attributes[name].needsUpdate = true;
    }
    return true;
  }

  /** @param {Uint32Array} vertices */
  setMarkers(vertices) {
    this.#markerGeometry.setAttribute('position', this.#posedGeometry.attributes.position);
    this.#markerGeometry.setIndex(new BufferAttribute(vertices, 1));
    // Marker size decreases with count, to avoid occluding the fault.
    const size = Math.min(Math.max(24 / vertices.length ** 0.28, 3.5), 13);
    for (const material of this.#markerMaterials) {
      material.uniforms.size.value = size;
      material.visible = vertices.length > 0;
    }
  }

  dispose() {
    for (const resource of [
      this.#posedGeometry,
      this.#restGeometry,
      this.#markerGeometry,
      ...this.#materials,
      ...this.#markerMaterials,
    ]) {
      resource.dispose();
    }
    for (const child of this.children) if (child instanceof Box3Helper) child.dispose();
  }

  /** @param {TextureCache} textures */
  #addSurface(textures) {
    const { triangles, primitives, colors } = this.part.geometry;
    this.#materials = primitives.map((primitive) =>
      createSurfaceMaterial(primitive, colors.length > 0, textures),
    );
    if (triangles.length === 0) {
      this.#addToLayer(new Points(this.#posedGeometry, this.#materials[0]), LAYER.surface);
      return;
    }
    this.#posedGeometry.setIndex(new BufferAttribute(triangles, 1));
    this.#restGeometry.setIndex(this.#posedGeometry.index);
    primitives.forEach(({ first, count }, index) =>
      this.#posedGeometry.addGroup(first * 3, count * 3, index),
    );
    this.#addToLayer(new Mesh(this.#posedGeometry, this.#materials), LAYER.surface);
    this.#addToLayer(new Mesh(this.#posedGeometry, wireframeMaterial), LAYER.wireframe);
    this.#addToLayer(new Mesh(this.#posedGeometry, posedSilhouetteMaterial), LAYER.silhouette);
    this.#addToLayer(new Mesh(this.#restGeometry, neutralSilhouetteMaterial), LAYER.silhouette);
    if (this.hasTargets) this.#addToLayer(new Mesh(this.#restGeometry, ghostMaterial), LAYER.neutral);
  }

  #addOverlays() {
    const [occludedMaterial, visibleMaterial] = this.#markerMaterials;
    this.#addToLayer(new Points(this.#markerGeometry, occludedMaterial), LAYER.hiddenMarks).renderOrder = 1;
    this.#addToLayer(new Points(this.#markerGeometry, visibleMaterial), LAYER.marks).renderOrder = 2;
    if (!this.boxes) return;
    for (const kind of /** @type {const} */ (['range', 'neutral', 'posed'])) {
      this.#addToLayer(new Box3Helper(this.boxes[kind], parseSrgbColor(BOUNDS_COLORS[kind])), LAYER.bounds);
    }
  }

  /**
   * @param {Object3D} object
   * @param {number} layer
   */
  #addToLayer(object, layer) {
    object.layers.set(layer);
    object.frustumCulled = false; // three.js would keep the bounding sphere of the first pose
    this.add(object);
    return object;
  }
}
