/** @import {CameraFraming} from './framing.js' */
import { MathUtils, PerspectiveCamera, Quaternion, Vector3 } from 'three';
import { OrbitControls } from 'three/addons/controls/OrbitControls.js';
import { Animator } from './animator.js';

const FIELD_OF_VIEW = 26;
const TRANSITION_SECONDS = 0.6;
/** @type {Record<string, number | undefined>} Camera distance multiplier by keyboard key. */
const ZOOM_FACTORS = { '+': 0.8, '=': 0.8, '-': 1.25, _: 1.25 };

/** A camera whose clip planes scale with its distance to `focusPoint`, for assets of any size. */
export class FramingCamera extends PerspectiveCamera {
  focusPoint = new Vector3();

  constructor() {
    super(FIELD_OF_VIEW);
  }

  /**
   * Returns the distance at which the framing's box fits the view.
   * @param {CameraFraming} framing
   */
  computeFitDistance({ box, direction }) {
    const half = box.getSize(new Vector3()).multiplyScalar(0.5);
    const projectExtent = (/** @type {Vector3} */ { x, y, z }) =>
      half.dot(new Vector3(Math.abs(x), Math.abs(y), Math.abs(z)));
    const right = new Vector3().crossVectors(this.up, direction).normalize();
    const up = new Vector3().crossVectors(direction, right);
    const slope = Math.tan(MathUtils.degToRad(this.fov / 2));
    return (
      Math.max(projectExtent(up), projectExtent(right) / this.aspect) / slope + 0.6 * projectExtent(direction)
    );
  }

  /**
   * @param {Vector3} focusPoint
   * @param {Vector3} direction
   * @param {number} distance
   */
  setOrbit(focusPoint, direction, distance) {
    this.focusPoint.copy(focusPoint);
    this.position.copy(focusPoint).addScaledVector(direction, distance);
    this.lookAt(focusPoint);
  }

  /** @param {CameraFraming} framing */
  applyFraming(framing) {
    this.setOrbit(framing.box.getCenter(new Vector3()), framing.direction, this.computeFitDistance(framing));
  }

  updateClipPlanes() {
    const distance = this.position.distanceTo(this.focusPoint);
    this.near = distance / 20;
    this.far = distance * 200;
    this.updateProjectionMatrix();
  }
}

/** Controls the viewport's camera: user orbiting, and animated transitions to a framing. */
export class OrbitController {
  camera = new FramingCamera();
  #transition = new Animator();
  /** @type {CameraFraming | null} */
  #activeFraming = null;

  /**
   * @param {HTMLElement} element
   * @param {() => void} onMove
   */
  constructor(element, onMove) {
    this.onMove = onMove;
    this.controls = new OrbitControls(this.camera, element);
    this.controls.target = this.camera.focusPoint;
    this.controls.zoomToCursor = true;
    this.controls.listenToKeyEvents(element);
    this.controls.addEventListener('change', onMove);
    this.controls.addEventListener('start', () => this.#cancelFraming());
    element.addEventListener('keydown', (event) => this.#handleKey(event));
  }

  /** @param {KeyboardEvent} event */
  #handleKey({ key, ctrlKey, metaKey }) {
    const zoom = ctrlKey || metaKey ? undefined : ZOOM_FACTORS[key];
    if (zoom || key.startsWith('Arrow')) this.#cancelFraming();
    if (!zoom) return;
    const { position, focusPoint } = this.camera;
    position.sub(focusPoint).multiplyScalar(zoom).add(focusPoint);
    this.onMove();
  }

  /** @param {CameraFraming} framing */
  jumpTo(framing) {
    this.#cancelFraming();
    this.#activeFraming = framing;
    this.camera.applyFraming(framing);
    this.onMove();
  }

  /** @param {CameraFraming} framing */
  animateTo(framing) {
    const { camera } = this;
    const start = camera.focusPoint.clone();
    const end = framing.box.getCenter(new Vector3());
    const offset = camera.position.clone().sub(start);
    const heading = offset.clone().normalize();
    const rotation = new Quaternion().setFromUnitVectors(heading, framing.direction);
    this.#activeFraming = framing;
    this.#transition.ease(TRANSITION_SECONDS, (fraction) => {
      camera.setOrbit(
        start.clone().lerp(end, fraction),
        heading.clone().applyQuaternion(new Quaternion().slerp(rotation, fraction)),
        MathUtils.lerp(offset.length(), camera.computeFitDistance(framing), fraction),
      );
      this.onMove();
    });
  }

  /**
   * Sets the aspect ratio and reapplies the last framing, unless the user has moved the camera.
   * @param {number} aspect
   */
  setAspect(aspect) {
    if (aspect === this.camera.aspect) return;
    this.camera.aspect = aspect;
    if (this.#activeFraming) this.camera.applyFraming(this.#activeFraming);
  }

  dispose() {
    this.#cancelFraming();
    this.controls.dispose();
  }

  #cancelFraming() {
    this.#transition.stop();
    this.#activeFraming = null;
  }
}
