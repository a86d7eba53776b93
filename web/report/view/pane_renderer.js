/** @import {FramingCamera} from './camera.js' */
/** @import {ModelView} from './model_view.js' */
/** @import {Metric} from './part_view.js' */
import { LinearSRGBColorSpace, Vector2, WebGLRenderer } from 'three';
import { sharedUniforms, parseSrgbColor } from './materials.js';
import { SILHOUETTE_BACKGROUND, MAX_HEAT_DEGREES } from './palette.js';
import { LAYER } from './part_view.js';

/** @typedef {'shaded' | 'displacement' | 'error' | 'lighting' | 'silhouette'} RenderMode */
/** @typedef {'colour' | 'marks' | 'neutral' | 'wireframe' | 'bounds' | 'others' | 'reference'} Overlay */
/** @typedef {{mode: RenderMode, overlays: Set<Overlay>}} DisplayOptions */
/** @typedef {{modelView: ModelView, recomputed: boolean}} Pane */

/** @type {Record<RenderMode, Metric>} */
const METRIC_BY_MODE = {
  shaded: 'none',
  displacement: 'displacement',
  error: 'shading',
  lighting: 'shading',
  silhouette: 'none',
};

/**
 * Whether `mode` can show material colors. The other modes use false color.
 * @param {RenderMode} mode
 */
export const supportsColor = (mode) => mode === 'shaded' || mode === 'lighting';

const PROBE_PIXELS = 160;

/**
 * Returns the grid layout for `paneCount` panes, with at most 2 columns.
 * @param {number} paneCount
 */
export const computeGridSize = (paneCount) => ({
  columns: Math.min(paneCount, 2),
  rows: Math.ceil(paneCount / 2),
});

/** Renders panes on one canvas. Browsers limit WebGL contexts, so all files and thumbnails share it. */
export class PaneRenderer {
  /** Returns null if WebGL 2 is unavailable. */
  static create() {
    const canvas = document.createElement('canvas');
    const context = canvas.getContext('webgl2', { preserveDrawingBuffer: true });
    return context && new PaneRenderer(canvas, context);
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {WebGL2RenderingContext} context
   */
  constructor(canvas, context) {
    this.canvas = canvas;
    this.renderer = new WebGLRenderer({ canvas, context });
    this.renderer.outputColorSpace = LinearSRGBColorSpace;
    this.renderer.setScissorTest(true);
  }

  /**
   * @param {Pane[]} panes
   * @param {FramingCamera} camera
   * @param {DisplayOptions} display
   * @param {{width: number, height: number}} size In CSS pixels.
   * @returns {number[]} Per pane, the maximum displacement or the normal error; 0 if the mode has no metric.
   */
  renderPanes(panes, camera, { mode, overlays }, { width, height }) {
    const peaks = panes.map(({ modelView }) => {
      modelView.update(METRIC_BY_MODE[mode]);
      for (const part of modelView.parts) part.visible = part.hasTargets || overlays.has('others');
      if (METRIC_BY_MODE[mode] === 'shading') return modelView.getMaxNormalError();
      return METRIC_BY_MODE[mode] === 'none' ? 0 : modelView.getMaxHeat();
    });
    const heatRange = mode === 'displacement' ? Math.max(...peaks) || 1 : MAX_HEAT_DEGREES;
    sharedUniforms.heatScale.value = mode === 'displacement' || mode === 'error' ? 1 / heatRange : 0;
    sharedUniforms.colored.value = supportsColor(mode) && overlays.has('colour');
    selectLayers(camera, mode, overlays);
    camera.updateClipPlanes();

    const { renderer } = this;
    this.#resize(width, height);
    renderer.setClearColor(parseSrgbColor(SILHOUETTE_BACKGROUND), mode === 'silhouette' ? 1 : 0);
    const { columns, rows } = computeGridSize(panes.length);
    panes.forEach(({ modelView, recomputed }, index) => {
      const left = ((index % columns) * width) / columns;
      const bottom = ((rows - 1 - Math.floor(index / columns)) * height) / rows;
      renderer.setViewport(left, bottom, width / columns, height / rows);
      renderer.setScissor(left, bottom, width / columns, height / rows);
      sharedUniforms.recomputed.value = recomputed;
      renderer.render(modelView, camera);
    });
    return peaks;
  }

  /**
   * Counts the marker pixels visible to `camera`. Overwrites the canvas.
   * @param {ModelView} modelView
   * @param {FramingCamera} camera
   */
  countMarkerPixels(modelView, camera) {
    const { renderer } = this;
    sharedUniforms.colored.value = false;
    sharedUniforms.heatScale.value = 0;
    camera.layers.set(LAYER.surface);
    camera.layers.enable(LAYER.marks);
    camera.updateClipPlanes();
    this.#resize(PROBE_PIXELS, PROBE_PIXELS);
    renderer.setScissor(0, 0, PROBE_PIXELS, PROBE_PIXELS);
    renderer.setViewport(0, 0, PROBE_PIXELS, PROBE_PIXELS);
    renderer.render(modelView, camera);

    const { width, height } = this.canvas;
    const pixels = new Uint8Array(width * height * 4);
    const gl = renderer.getContext();
    gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
    let count = 0;
    // In the marker color green far exceeds red; in the surface color it does not.
    for (let offset = 0; offset < pixels.length; offset += 4)
      count += Number(pixels[offset + 1] > pixels[offset] + 80);
    return count;
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #resize(width, height) {
    const ratio = (sharedUniforms.pixelRatio.value = Math.min(devicePixelRatio, 2));
    const isSameSize = this.renderer.getSize(new Vector2()).equals(new Vector2(width, height));
    if (!isSameSize || ratio !== this.renderer.getPixelRatio())
      this.renderer.setDrawingBufferSize(width, height, ratio);
  }
}

/**
 * @param {FramingCamera} camera
 * @param {RenderMode} mode
 * @param {Set<Overlay>} overlays
 */
function selectLayers({ layers }, mode, overlays) {
  layers.set(mode === 'silhouette' ? LAYER.silhouette : LAYER.surface);
  if (overlays.has('bounds')) layers.enable(LAYER.bounds);
  if (mode === 'silhouette') return;
  if (overlays.has('marks')) layers.enable(LAYER.hiddenMarks);
  for (const overlay of /** @type {const} */ (['marks', 'neutral', 'wireframe'])) {
    if (overlays.has(overlay)) layers.enable(LAYER[overlay]);
  }
}
