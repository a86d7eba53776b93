// Builds a scenario's morphed square, and a static square with the expected pose baked in.
import draco3d from 'draco3dgltf';
import { MeshoptEncoder } from 'meshoptimizer';

const draco = await draco3d.createEncoderModule();
await MeshoptEncoder.ready;

const WHITE_GRAY_PNG =
  'data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAIAAAB7QOjdAAAAD0lEQVR4nGP4//+/hoYGAA/oA3ZgBKKkAAAAAElFTkSuQmCC';
const INDICES = [0, 1, 2, 0, 2, 3];
const repeatPerVertex = (row) => [row, row, row, row];

// prettier-ignore
const BASE = {
  POSITION: [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]],
  NORMAL: repeatPerVertex([0, 0, 1]),
  TANGENT: repeatPerVertex([1, 0, 0, 1]),
  COLOR_0: repeatPerVertex([1, 1, 1, 1]),
  TEXCOORD_0: repeatPerVertex([0.25, 0.5]),
  TEXCOORD_1: repeatPerVertex([0.25, 0.5]),
};

/** Deltas of even and odd targets. All but TANGENT visibly change the rendered image. */
// prettier-ignore
const DELTAS = {
  POSITION: [[[0, 0, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]], [[-0.5, 0, 0], [0, 0, 0], [0.5, 1, 0], [0, 0, 0]]],
  NORMAL: [repeatPerVertex([-0.5, 0, 0]), repeatPerVertex([0, 1, 0])],
  TANGENT: [repeatPerVertex([0, 0.5, 0]), repeatPerVertex([0, 0.5, 0])],
  COLOR_0: [repeatPerVertex([-1, 0, 0, 0]), repeatPerVertex([0, -1, 0, 0])],
  TEXCOORD_0: [repeatPerVertex([0.5, 0]), repeatPerVertex([0.5, 0])],
  TEXCOORD_1: [repeatPerVertex([0.5, 0]), repeatPerVertex([0.5, 0])],
};

/** Creates one target per list of attribute names. */
export const createTargets = (...lists) =>
  lists.map((list, target) => Object.fromEntries(list.map((name) => [name, DELTAS[name][target % 2]])));

/** Barely extends the bounds, but covers any view at a weight in the thousands. */
export const SCALE_TARGET = { POSITION: BASE.POSITION.map((row) => row.map((value) => value / 128)) };

export const getTargetNames = ({ targets }) => targets.map((_, index) => `shape${index}`);

class GltfBuilder {
  json = { asset: { version: '2.0' }, scene: 0, buffers: [], bufferViews: [], accessors: [] };

  useExtension(extension, required) {
    for (const list of required ? ['extensionsUsed', 'extensionsRequired'] : ['extensionsUsed']) {
      this.json[list] = [...new Set(this.json[list]).add(extension)];
    }
  }

  addBufferView(array, properties = {}) {
    const { byteLength } = array;
    const uri = `data:application/octet-stream;base64,${Buffer.from(array.buffer).toString('base64')}`;
    const buffer = this.json.buffers.push({ byteLength, uri }) - 1;
    return this.json.bufferViews.push({ buffer, byteLength, ...properties }) - 1;
  }

  /** `storage` holds extra accessor properties. The default is a dense float buffer view. */
  addAccessor(rows, storage = { bufferView: this.addBufferView(new Float32Array(rows.flat())) }) {
    const computeExtreme = (select) =>
      rows[0].map((_, axis) => Math.fround(select(...rows.map((row) => row[axis]))));
    const type = ['SCALAR', 'VEC2', 'VEC3', 'VEC4'][rows[0].length - 1];
    const shape = { type, count: rows.length, min: computeExtreme(Math.min), max: computeExtreme(Math.max) };
    return this.json.accessors.push({ componentType: 5126, ...shape, ...storage }) - 1;
  }

  addDeltas(rows, storage) {
    const floats = new Float32Array(rows.flat());
    if (floats.every((value) => value === 0)) return this.addAccessor(rows, {});
    if (storage === 'sparse') {
      const indices = { bufferView: this.addBufferView(new Uint8Array([0, 1, 2, 3])), componentType: 5121 };
      return this.addAccessor(rows, {
        sparse: { count: 4, indices, values: { bufferView: this.addBufferView(floats) } },
      });
    }
    if (storage === 'KHR_mesh_quantization') {
      this.useExtension(storage, true);
      const shorts = rows.map((row) => row.map((value) => Math.round(value * 32767)));
      const bufferView = this.addBufferView(new Int16Array(shorts.flatMap((row) => [...row, 0])), {
        byteStride: 8,
      });
      return this.addAccessor(shorts, { bufferView, componentType: 5122, normalized: true });
    }
    return storage?.includes('meshopt')
      ? this.#addMeshoptAccessor(rows, floats, storage)
      : this.addAccessor(rows);
  }

  #addMeshoptAccessor(rows, floats, extension) {
    this.useExtension(extension, true);
    const layout = { count: rows.length, byteStride: 12, mode: 'ATTRIBUTES' };
    const packed = MeshoptEncoder.encodeGltfBuffer(new Uint8Array(floats.buffer), 4, 12, layout.mode);
    const bufferView = this.addBufferView(packed.slice());
    const { byteLength } = floats;
    this.json.bufferViews[bufferView] = {
      buffer: this.json.buffers.push({ byteLength, extensions: { [extension]: { fallback: true } } }) - 1,
      byteLength,
      extensions: { [extension]: { ...this.json.bufferViews[bufferView], ...layout } },
    };
    return this.addAccessor(rows, { bufferView });
  }

  compressWithDraco(primitive) {
    const [builder, mesh, encoder] = [new draco.MeshBuilder(), new draco.Mesh(), new draco.Encoder()];
    builder.AddFacesToMesh(mesh, 2, new Uint32Array(INDICES));
    const attributes = {};
    for (const name of ['POSITION', 'NORMAL']) {
      const floats = new Float32Array(BASE[name].flat());
      attributes[name] = builder.AddFloatAttributeToMesh(mesh, draco[name], 4, 3, floats);
    }
    encoder.SetEncodingMethod(draco.MESH_SEQUENTIAL_ENCODING);
    const packed = new draco.DracoInt8Array();
    const length = encoder.EncodeMeshToDracoBuffer(mesh, packed);
    const bufferView = this.addBufferView(Int8Array.from({ length }, (_, index) => packed.GetValue(index)));
    primitive.extensions = { KHR_draco_mesh_compression: { bufferView, attributes } };
    this.useExtension('KHR_draco_mesh_compression', true);
    for (const index of [primitive.indices, ...Object.values(primitive.attributes)]) {
      delete this.json.accessors[index].bufferView;
    }
  }

  /** Binds every vertex to one static joint. */
  addSkin(primitive) {
    const joints = { bufferView: this.addBufferView(new Uint8Array(16)), componentType: 5121 };
    primitive.attributes.JOINTS_0 = this.addAccessor(repeatPerVertex([0, 0, 0, 0]), joints);
    primitive.attributes.WEIGHTS_0 = this.addAccessor(repeatPerVertex([1, 0, 0, 0]));
    const identity = Float32Array.from({ length: 16 }, (_, index) => index % 5 === 0);
    const matrices = {
      bufferView: this.addBufferView(identity),
      componentType: 5126,
      type: 'MAT4',
      count: 1,
    };
    this.json.skins = [{ joints: [1], inverseBindMatrices: this.json.accessors.push(matrices) - 1 }];
    this.json.nodes[0].skin = 0;
    this.json.scenes[0].nodes.push(this.json.nodes.push({ name: 'Joint' }) - 1);
  }

  /** Adds a clip that holds `values` for 60 seconds. */
  addClip({ pointer, values, width = 1 }) {
    const target = pointer
      ? { path: 'pointer', extensions: { KHR_animation_pointer: { pointer } } }
      : { node: 0, path: 'weights' };
    if (pointer) this.useExtension('KHR_animation_pointer');
    const key = width === 1 ? values.map((value) => [value]) : [values];
    const sampler = { input: this.addAccessor([[0], [60]]), output: this.addAccessor([...key, ...key]) };
    this.json.animations = [{ name: 'Hold', samplers: [sampler], channels: [{ sampler: 0, target }] }];
  }

  /** Adds the square, with the attributes that the targets need, and returns its primitive. */
  addSquare(targets, getRows) {
    const names = new Set(['POSITION', 'NORMAL', ...targets.flatMap(Object.keys)]);
    if (names.has('TEXCOORD_1')) names.add('TEXCOORD_0');
    const indices = { bufferView: this.addBufferView(new Uint16Array(INDICES)), componentType: 5123 };
    const primitive = {
      attributes: Object.fromEntries([...names].map((name) => [name, this.addAccessor(getRows(name))])),
      indices: this.addAccessor(
        INDICES.map((index) => [index]),
        indices,
      ),
      material: 0,
    };
    const pbr = { metallicFactor: 0, baseColorFactor: [1, 1, 1, 1] };
    if (names.has('TEXCOORD_0')) {
      pbr.baseColorTexture = { index: 0, texCoord: names.has('TEXCOORD_1') ? 1 : 0 };
      this.json.images = [{ uri: WHITE_GRAY_PNG }];
      this.json.textures = [{ source: 0 }];
    }
    this.json.materials = [{ pbrMetallicRoughness: pbr }];
    this.json.meshes = [{ name: 'Square', primitives: [primitive] }];
    this.json.nodes = [{ name: 'Square', mesh: 0 }];
    this.json.scenes = [{ nodes: [0] }];
    return primitive;
  }
}

/** Returns .gltf text. The pose is stored as node weights, a clip, or else the mesh's default weights. */
export function buildMorphedGltf(scenario) {
  const { targets, pose, storage, skinned, onNode, clip, namesOnPrimitive, joint, instance } = scenario;
  const file = new GltfBuilder();
  const primitive = file.addSquare(targets, (name) => BASE[name]);
  primitive.targets = targets.map((target) =>
    Object.fromEntries(Object.entries(target).map(([name, rows]) => [name, file.addDeltas(rows, storage)])),
  );
  const [mesh] = file.json.meshes;
  (namesOnPrimitive ? primitive : mesh).extras = { targetNames: getTargetNames(scenario) };
  mesh.weights = onNode || clip ? pose.map(() => 0) : pose;
  if (onNode) file.json.nodes[0].weights = pose;
  if (clip) file.addClip({ values: pose, ...clip });
  if (storage === 'draco') file.compressWithDraco(primitive);
  if (skinned) file.addSkin(primitive);
  if (joint) Object.assign(file.json.nodes[1], joint);
  if (instance) {
    const attributes = { TRANSLATION: file.addAccessor([instance]) };
    file.json.nodes[0].extensions = { EXT_mesh_gpu_instancing: { attributes } };
    file.useExtension('EXT_mesh_gpu_instancing');
  }
  return JSON.stringify(file.json);
}

export function buildBakedGltf({ targets, pose }) {
  const sumDeltas = (name, vertex, axis) =>
    targets.reduce((sum, target, index) => sum + pose[index] * (target[name]?.[vertex][axis] ?? 0), 0);
  const file = new GltfBuilder();
  file.addSquare(targets, (name) =>
    BASE[name]
      .map((row, vertex) => row.map((value, axis) => value + sumDeltas(name, vertex, axis)))
      .map((row) => (name === 'NORMAL' ? row.map((value) => value / Math.hypot(...row)) : row)),
  );
  return JSON.stringify(file.json);
}
