/** @import {ModelView} from '../view/model_view.js' */
/** @import {CameraFraming} from '../view/framing.js' */
/** @import {DisplayOptions, PaneRenderer, Pane} from '../view/pane_renderer.js' */
import { OrbitController } from '../view/camera.js';
import { computeGridSize } from '../view/pane_renderer.js';
import { createDiv, createElement, setChildren, createSpan } from './dom.js';
import { createLegend, createOmissionEntries } from './legend.js';
import { formatLength } from './format.js';

/** The 3D view with its captions and legend. Renders on demand. */
export class Viewport {
  /** Caption naming the source of the current weights, or empty. */
  poseLabel = '';
  #frameRequest = 0;
  #captions = createDiv('captions');
  #legend = createDiv('legend');
  #observer = new ResizeObserver(() => this.redraw());

  /**
   * @param {PaneRenderer} paneRenderer
   * @param {ModelView} file
   * @param {ModelView | null} reference
   * @param {DisplayOptions} display
   * @param {CameraFraming} homeFraming
   */
  constructor(paneRenderer, file, reference, display, homeFraming) {
    this.paneRenderer = paneRenderer;
    this.file = file;
    this.reference = reference;
    this.display = display;
    this.surface = createElement(
      'div',
      { className: 'surface', tabIndex: 0, role: 'img', ariaLabel: '3D view' },
      paneRenderer.canvas,
    );
    this.orbit = new OrbitController(this.surface, () => this.redraw());
    const reset = createElement(
      'button',
      { className: 'chip', onclick: () => this.orbit.animateTo(homeFraming) },
      'Reset view',
    );
    this.element = createDiv(
      'viewport',
      this.surface,
      this.#captions,
      createDiv(
        'remarks',
        this.#legend,
        createDiv(
          'hint',
          createSpan('dim for-mouse', 'Drag to turn · right-drag to move · scroll to zoom'),
          createSpan('dim for-keys', 'Arrows move · Shift and arrows turn · + and − zoom'),
          reset,
        ),
      ),
    );
    this.#observer.observe(this.element);
    this.orbit.jumpTo(homeFraming);
    Promise.all([file.textures.waitForLoads(), reference?.textures.waitForLoads()]).then(() => this.redraw());
  }

  redraw() {
    this.element.ariaBusy = 'true';
    this.#frameRequest ||= requestAnimationFrame(() => {
      this.#draw();
      this.#frameRequest = 0;
      this.element.ariaBusy = 'false';
    });
  }

  dispose() {
    cancelAnimationFrame(this.#frameRequest);
    this.#observer.disconnect();
    this.orbit.dispose();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (width === 0 || height === 0) return;
    const { file, reference, display } = this;
    const modelViews = reference && display.overlays.has('reference') ? [file, reference] : [file];
    const normalVariants = display.mode === 'lighting' ? [false, true] : [false];
    const panes = modelViews.flatMap((modelView) =>
      normalVariants.map((recomputed) => ({ modelView, recomputed })),
    );
    const { columns, rows } = computeGridSize(panes.length);
    this.orbit.setAspect(width / columns / (height / rows));
    const peaks = this.paneRenderer.renderPanes(panes, this.orbit.camera, display, { width, height });

    this.element.classList.toggle('paper', display.mode === 'silhouette');
    this.#captions.style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
    setChildren(
      this.#captions,
      ...panes.map((pane, index) => this.#createCaption(pane, peaks[index], modelViews.length > 1)),
    );
    setChildren(
      this.#legend,
      ...createLegend(file, display, Math.max(...peaks)),
      ...createOmissionEntries(modelViews, display),
    );
  }

  /**
   * @param {Pane} pane
   * @param {number} peak
   * @param {boolean} hasReference
   */
  #createCaption({ modelView, recomputed }, peak, hasReference) {
    const measured = {
      displacement: `Moves up to ${formatLength(peak)}`,
      error: `Normals ${Math.round(peak)}° off`,
      lighting: recomputed ? 'Recomputed normals' : 'Stored normals',
      shaded: '',
      silhouette: '',
    }[this.display.mode];
    const text = [
      hasReference && (modelView === this.file ? 'This file' : 'Reference'),
      this.poseLabel,
      measured,
    ]
      .filter(Boolean)
      .join(' · ');
    return createDiv('pane', text && createSpan('caption', text));
  }
}
