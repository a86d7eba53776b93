/** @import {Wrapping} from 'three' */
/** @import {ColorTexture, PackedModel} from '../types.js' */
import { ClampToEdgeWrapping, MirroredRepeatWrapping, RepeatWrapping, SRGBColorSpace, Texture } from 'three';
import { decodeBase64 } from '../model/unpack.js';

/** @type {Record<number, Wrapping | undefined>} */
const WRAPPING = { 33071: ClampToEdgeWrapping, 33648: MirroredRepeatWrapping };

/** Decodes and caches a model's textures asynchronously. */
export class TextureCache {
  /** @type {Map<string, Promise<Texture | null>>} */
  #loads = new Map();

  /** @param {Pick<PackedModel, 'images' | 'textureOmissions'>} model */
  constructor({ images, textureOmissions }) {
    this.images = images;
    /** Reasons why textures are not shown. */
    this.omissions = new Set(textureOmissions);
  }

  /** @param {ColorTexture} colorTexture */
  load(colorTexture) {
    const key = `${colorTexture.image} ${colorTexture.wrap}`;
    const load = this.#loads.get(key) ?? this.#read(colorTexture);
    this.#loads.set(key, load);
    return load;
  }

  /** @param {ColorTexture} colorTexture */
  async #read({ image, wrap }) {
    const base64 = document.getElementById(`picture-${this.images[image]}`)?.textContent;
    const texture = base64 ? await decodeTexture(base64, wrap) : null;
    if (!texture) this.omissions.add(base64 ? 'unreadable' : 'room');
    return texture;
  }

  /** Resolves when all requested textures have loaded. */
  waitForLoads() {
    return Promise.all(this.#loads.values());
  }

  async dispose() {
    for (const texture of await this.waitForLoads()) texture?.dispose();
  }
}

/**
 * @param {string} base64
 * @param {number[]} wrap
 */
async function decodeTexture(base64, wrap) {
  const bitmap = await createImageBitmap(new Blob([decodeBase64(base64)]), {
    premultiplyAlpha: 'none',
    colorSpaceConversion: 'none',
  }).catch(() => null);
  if (!bitmap) return null;
  const texture = new Texture(bitmap);
  [texture.wrapS, texture.wrapT] = wrap.map((mode) => WRAPPING[mode] ?? RepeatWrapping);
  texture.colorSpace = SRGBColorSpace;
  texture.needsUpdate = true;
  return texture;
}
