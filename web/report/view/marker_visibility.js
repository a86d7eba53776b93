/** @import {ModelView} from './model_view.js' */
/** @import {CameraFraming} from './framing.js' */
/** @import {PaneRenderer} from './pane_renderer.js' */
import { MathUtils, Spherical, Vector3 } from 'three';
import { FramingCamera } from './camera.js';

/**
 * Rows of [azimuth offset, elevation, penalty], with angles in degrees. A candidate's visible pixel count is
 * divided by its penalty, which is highest for steep views.
 */
const CANDIDATE_DIRECTIONS = [
  [-60, 10, 2.5],
  [60, 10, 2.5],
  [0, 55, 10],
  [0, -35, 10],
  [-120, -15, 2.5],
  [120, -15, 2.5],
  [180, 20, 2.5],
];

/** Lower bound on the original direction's score, so that a few pixels do not change the view. */
const MIN_VISIBLE_PIXELS = 2;
/** With this many visible pixels the original direction is kept. */
const SUFFICIENT_PIXELS = 300;

/**
 * Returns `framing`, with another direction if the model occludes the markers.
 * @param {PaneRenderer} paneRenderer
 * @param {ModelView} modelView
 * @param {CameraFraming} framing
 * @returns {CameraFraming}
 */
export function findUnoccludedFraming(paneRenderer, modelView, framing) {
  const camera = new FramingCamera();
  const countVisiblePixels = (/** @type {CameraFraming} */ candidate) => {
    camera.applyFraming(candidate);
    return paneRenderer.countMarkerPixels(modelView, camera);
  };
  const { theta } = new Spherical().setFromVector3(framing.direction);
  let best = { framing, pixels: Math.max(countVisiblePixels(framing), MIN_VISIBLE_PIXELS) };
  if (best.pixels >= SUFFICIENT_PIXELS) return framing;
  for (const [azimuth, elevation, penalty] of CANDIDATE_DIRECTIONS) {
    const direction = new Vector3().setFromSphericalCoords(
      1,
      MathUtils.degToRad(90 - elevation),
      theta + MathUtils.degToRad(azimuth),
    );
    const pixels = countVisiblePixels({ ...framing, direction }) / penalty;
    if (pixels > best.pixels) best = { framing: { ...framing, direction }, pixels };
  }
  return best.framing;
}
