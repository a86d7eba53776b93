// Loads a glTF file with three.js under Node, without its materials.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { BufferAttribute, BufferGeometry, MeshBasicMaterial } from 'three';
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

const draco = await createRequire(import.meta.url)('draco3dgltf').createDecoderModule();

/** Replaces DRACOLoader, which needs a browser's workers. */
const dracoLoader = {
  preload() {},
  /**
   * @param {ArrayBuffer} bytes
   * @param {(geometry: BufferGeometry) => void} onLoad
   * @param {Record<string, number>} attributeIds
   * @param {Record<string, string>} arrayTypes
   */
  decodeDracoFile(bytes, onLoad, attributeIds, arrayTypes) {
    const decoder = new draco.Decoder();
    const mesh = new draco.Mesh();
    const values = new draco.DracoFloat32Array();
    decoder.DecodeArrayToMesh(new Int8Array(bytes), bytes.byteLength, mesh);
    const geometry = new BufferGeometry();
    for (const [name, id] of Object.entries(attributeIds)) {
      const attribute = decoder.GetAttributeByUniqueId(mesh, id);
      decoder.GetAttributeFloatForAllPoints(mesh, attribute, values);
      const numbers = Array.from({ length: values.size() }, (_, index) => values.GetValue(index));
      const array = Reflect.get(globalThis, arrayTypes[name]).from(numbers);
      geometry.setAttribute(name, new BufferAttribute(array, attribute.num_components()));
    }
    for (const object of [values, mesh, decoder]) draco.destroy(object);
    onLoad(geometry);
  },
};

/** @param {string} path */
function readBytes(path) {
  return new Uint8Array(readFileSync(path)).buffer;
}

/**
 * @param {string} uri
 * @param {string} asset
 */
function loadBufferUri(uri, asset) {
  if (!uri.startsWith('data:')) return readBytes(join(dirname(asset), decodeURIComponent(uri)));
  return new Uint8Array(Buffer.from(uri.slice(uri.indexOf(',') + 1), 'base64')).buffer;
}

/** @param {string} path */
export function loadWithThree(path) {
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder).setDRACOLoader(/** @type {any} */ (dracoLoader));
  loader.register((parser) => {
    const loadChunk = parser.loadBuffer.bind(parser);
    parser.loadBuffer = async (index) => {
      const { uri } = parser.json.buffers[index];
      return uri ? loadBufferUri(uri, path) : loadChunk(index);
    };
    parser.loadMaterial = async () => new MeshBasicMaterial();
    return { name: 'files' };
  });
  return loader.parseAsync(readBytes(path), '');
}
