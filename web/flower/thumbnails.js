// Thumbnails of single whorls.
import { PerspectiveCamera, WebGLRenderer } from 'three';
import { createElement } from '../report/ui/dom.js';
import { generator } from './generator.js';
import { disposeModel, createLitScene, parseGlb } from './scene.js';
import { getShapeKey, settings } from './settings.js';

/** @import {Shape} from './settings.js' */

const [WIDTH, HEIGHT] = [240, 200];
const { scene } = createLitScene();
const camera = new PerspectiveCamera(22.5, WIDTH / HEIGHT);
camera.position.set(0, 4.1, 2.9);
camera.lookAt(0, 0.17, 0);

/** @type {WebGLRenderer | undefined} */
let renderer;
/** @type {import('three').Object3D | undefined} */
let previousModel;
/** @type {Map<string, Promise<string>>} */
const thumbnailCache = new Map();

/** @param {Shape} shape */
async function loadSampleGlb(shape) {
  const embedded = settings.candidates.find(
    (candidate) => getShapeKey(candidate.shape) === getShapeKey(shape),
  );
  return embedded ? (await fetch(embedded.sample)).arrayBuffer() : (await generator?.sample(shape))?.glb;
}

/** @param {Shape} shape */
async function renderThumbnail(shape) {
  const glb = await loadSampleGlb(shape);
  if (!glb) return '';
  const { scene: whorl } = await parseGlb(glb);
  renderer ??= new WebGLRenderer({
    alpha: true,
    antialias: true,
    canvas: createElement('canvas', { width: WIDTH, height: HEIGHT }),
  });
  renderer.render(scene.add(whorl), camera);
  scene.remove(whorl);
  // Dispose of the previous model only after rendering, so that its shader program is reused.
  if (previousModel) disposeModel(previousModel);
  previousModel = whorl;
  return renderer.domElement.toDataURL();
}

/**
 * Creates an image that is rendered lazily when it scrolls into view.
 * @param {Shape} shape
 */
export function createThumbnail(shape) {
  const image = createElement('img', { alt: '', width: WIDTH, height: HEIGHT });
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    const dataUrl = thumbnailCache.get(getShapeKey(shape)) ?? renderThumbnail(shape);
    thumbnailCache.set(getShapeKey(shape), dataUrl);
    image.src = await dataUrl;
  });
  observer.observe(image);
  return image;
}
