// Displays the generated .glb with orbit controls and playback. Renders on demand.
import {
  AnimationMixer,
  Box3,
  LoopOnce,
  OrthographicCamera,
  PerspectiveCamera,
  Sphere,
  Vector3,
  WebGLRenderer,
} from 'three';
import { OrbitControls } from 'three/addons/controls/OrbitControls.js';
import { disposeModel, createLitScene, getMeshes, parseGlb } from './scene.js';
import { getElement, getInput } from './settings.js';

const FIELD_OF_VIEW = 28;
/** @type {Record<string, (controls: OrbitControls) => void>} */
const KEY_BINDINGS = {
  ArrowLeft: (controls) => controls.rotateLeft(-0.2),
  ArrowRight: (controls) => controls.rotateLeft(0.2),
  ArrowUp: (controls) => controls.rotateUp(-0.2),
  ArrowDown: (controls) => controls.rotateUp(0.2),
  '+': (controls) => controls.dollyIn(0.85),
  '=': (controls) => controls.dollyIn(0.85),
  '-': (controls) => controls.dollyOut(0.85),
};

export class Viewport {
  #canvas = /** @type {HTMLCanvasElement} */ (getElement('view'));
  #scrubber = getInput('opening');
  #renderer = new WebGLRenderer({ canvas: this.#canvas, antialias: true, alpha: true });
  #camera = new PerspectiveCamera(FIELD_OF_VIEW, 1, 0.01, 10);
  #controls = new OrbitControls(this.#camera, this.#canvas);
  #scene;
  #sun;
  /** @type {{model: import('three').Object3D, blooming: import('three').AnimationAction} | undefined} */
  #flower;
  /** Camera distance at which the flower head fills the view. */
  #fittingDistance = 1;
  /** @type {number | undefined} Timestamp of clip time 0; undefined while paused. */
  #playbackStartTime;
  /** The flower is initially shown open, but its first playback starts at time 0. */
  #hasPlayed = false;
  #frameRequest = 0;

  constructor() {
    ({ scene: this.#scene, sun: this.#sun } = createLitScene());
    this.#renderer.shadowMap.enabled = this.#sun.castShadow = true;
    this.#sun.shadow.mapSize.set(1024, 1024);
    Object.assign(this.#sun.shadow, { intensity: 0.5, radius: 3, normalBias: 0.001 });
    this.#camera.position.set(0.15, 0.5, 0.85);
    this.#controls.enablePan = false;
    this.#controls.addEventListener('change', () => this.#redraw());
    new ResizeObserver(() => this.#resize()).observe(this.#canvas);

    this.#canvas.addEventListener('keydown', (event) => {
      if (!(event.key in KEY_BINDINGS) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      KEY_BINDINGS[event.key](this.#controls);
    });
    this.#scrubber.addEventListener('input', () => this.#setPlaying(false));
    getElement('play').addEventListener('click', () =>
      this.#setPlaying(this.#playbackStartTime === undefined),
    );
  }

  /** @param {ArrayBuffer} [glb] Omit to clear the viewport. */
  async show(glb) {
    const file = glb && (await parseGlb(glb));
    const previousModel = this.#flower?.model.removeFromParent();
    this.#flower = undefined;
    if (file) {
      const clip = file.animations.filter(({ name }) => name === 'blooming')[0];
      const blooming = new AnimationMixer(file.scene).clipAction(clip).setLoop(LoopOnce, 1).play();
      blooming.paused = true;
      this.#flower = { model: file.scene, blooming };
      this.#scene.add(file.scene);
      for (const mesh of getMeshes(file.scene)) mesh.castShadow = mesh.receiveShadow = true;
      this.#frameHead(file.scene);
    } else {
      this.#setPlaying(false);
    }
    // Render before disposing of the previous model, so that its shader programs are reused.
    this.#draw();
    if (previousModel) disposeModel(previousModel);
  }

  /**
   * Fits the camera to the flower head, preserving the view direction and relative zoom.
   * @param {import('three').Object3D} model
   */
  #frameHead(model) {
    const stemAndLeafMeshCount = 2;
    const box = new Box3();
    for (const mesh of getMeshes(model).slice(0, -stemAndLeafMeshCount)) box.expandByObject(mesh, true);
    const { center, radius } = box.getBoundingSphere(new Sphere());
    const distance = (0.95 * radius) / Math.tan((FIELD_OF_VIEW * Math.PI) / 360);
    const offset = new Vector3().subVectors(this.#camera.position, this.#controls.target);
    this.#camera.position.copy(center).addScaledVector(offset, distance / this.#fittingDistance);
    this.#fittingDistance = distance;
    Object.assign(this.#controls, { target: center, minDistance: distance / 3, maxDistance: distance * 4 });
    this.#controls.update();
    const shadowExtent = center.length() + 1.3 * radius;
    this.#sun.shadow.camera = new OrthographicCamera(
      -shadowExtent,
      shadowExtent,
      shadowExtent,
      -shadowExtent,
      0.2,
      1.4,
    );
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (width === 0 || height === 0) return;
    this.#renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    Object.assign(this.#camera, { aspect: width / height, zoom: Math.min(1, width / height) });
    this.#camera.updateProjectionMatrix();
    this.#draw();
  }

  /** @param {boolean} playing */
  #setPlaying(playing) {
    const fraction = this.#hasPlayed && this.#scrubber.valueAsNumber < 1 ? this.#scrubber.valueAsNumber : 0;
    this.#playbackStartTime = playing ? performance.now() - fraction * this.#duration * 1000 : undefined;
    this.#hasPlayed ||= playing;
    getElement('play').textContent = playing ? 'Pause' : 'Play';
    this.#redraw();
  }

  get #duration() {
    return this.#flower?.blooming.getClip().duration ?? 1;
  }

  #redraw() {
    this.#frameRequest ||= requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = 0;
    if (this.#playbackStartTime !== undefined) {
      this.#scrubber.valueAsNumber = (performance.now() - this.#playbackStartTime) / 1000 / this.#duration;
      if (this.#scrubber.valueAsNumber < 1) this.#redraw();
      else this.#setPlaying(false);
    }
    if (this.#flower) {
      this.#flower.blooming.time = this.#scrubber.valueAsNumber * this.#duration;
      this.#flower.blooming.getMixer().update(0);
    }
    this.#renderer.render(this.#scene, this.#camera);
  }
}
