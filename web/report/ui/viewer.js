/** @import {MorphChannel} from '../model/channels.js' */
/** @import {DiagnosticView} from '../model/diagnostic_views.js' */
/** @import {RenderMode, Overlay} from '../view/pane_renderer.js' */
/** @import {ViewerState} from './viewer_state.js' */
import { createDiagnosticViews } from '../model/diagnostic_views.js';
import {
  computeBoundsFraming,
  computeCloseUpFraming,
  exceedsBox,
  computeRegionBounds,
  computeAffectedBounds,
  addMargin,
} from '../view/framing.js';
import { Animator } from '../view/animator.js';
import { findUnoccludedFraming } from '../view/marker_visibility.js';
import { ContactSheet } from './contact_sheet.js';
import { createDiv, createElement, setPressed } from './dom.js';
import { ClipPlayer } from './player.js';
import { createNameLabel, SliderPanel } from './sliders.js';
import { Toolbar } from './toolbar.js';
import { Viewport } from './viewport.js';

const POSE_SECONDS = 0.8;

/** @type {Record<string, RenderMode | undefined>} Modes for faults that the shaded mode shows poorly. */
const MODE_BY_RULE = {
  'absolute-normals': 'lighting',
  'missing-normal-deltas': 'lighting',
  'wrong-normal-deltas': 'lighting',
  'stray-delta': 'displacement',
  'empty-target': 'displacement',
  'duplicate-target': 'displacement',
  'target-order': 'displacement',
  'target-changed': 'displacement',
};
const BOUNDS_RULES = ['engine-bounds', 'stale-bounds'];

/** Coordinates the viewport, contact sheet, sliders and clip player of one file. */
export class Viewer {
  #poseAnimator = new Animator();
  #tabs = ['3D view', 'Contact sheet'].map((name, index) =>
    createElement('button', { onclick: () => this.#showSheet(index === 1) }, name),
  );
  /** Expands the toolbar on small screens. */
  #optionsButton = createElement('button', { className: 'chip options', ariaExpanded: 'false' }, 'Display');
  #boundsShown = false;
  /** @type {Map<DiagnosticView, HTMLElement>} The views of the open finding, with their buttons. */
  #viewButtons = new Map();

  /** @param {ViewerState} state */
  constructor(state) {
    const { paneRenderer, file, reference, rig, display, homeFraming } = state;
    this.state = state;
    this.viewport = new Viewport(paneRenderer, file, reference, display, homeFraming);
    this.sheet = new ContactSheet(state, (channel) => this.#showTarget(channel));
    this.player = new ClipPlayer(rig, () => this.#stopPoseAnimation());
    this.sliders = new SliderPanel(state, () => {
      this.#stopPoseAnimation();
      this.player.pauseIfAnimatingWeights();
      this.#showSheet(false);
    });
    this.#optionsButton.onclick = () => {
      this.#optionsButton.ariaExpanded = String(this.#optionsButton.ariaExpanded !== 'true');
    };

    /** @type {Overlay[]} */
    const unavailableOverlays = reference ? [] : ['reference'];
    if (file.morphedParts.length === 0 || file.morphedParts.length === file.parts.length)
      unavailableOverlays.push('others');
    this.toolbar = new Toolbar(display, unavailableOverlays, () => this.#refresh());
    this.element = createElement(
      'section',
      { className: 'studio', ariaLabel: 'Model' },
      createElement('header', {}, createDiv('tabs', ...this.#tabs), this.#optionsButton, this.toolbar.modes),
      createDiv('views', this.viewport.element, this.sheet.element),
      createElement('footer', {}, this.toolbar.overlays, this.player.element),
    );

    rig.addEventListener('change', () => this.viewport.redraw());
    rig.applyPose(rig.createDefaultPose());
    this.#showSheet(false);
  }

  /**
   * Shows finding `index` in the render mode for its rule.
   * @param {number} index
   * @returns A button per view, or none if there is only one view.
   */
  showFinding(index) {
    const { display, rig, findings, locations } = this.state;
    const finding = findings[index];
    const views = createDiagnosticViews(rig, finding, locations[index]);
    const createButton = (/** @type {DiagnosticView} */ view) =>
      createElement(
        'button',
        { className: 'chip', onclick: () => this.#showView(view) },
        view.channel ? createNameLabel(this.state, view.channel) : 'Together',
      );
    this.#viewButtons = new Map(views.map((view) => [view, createButton(view)]));
    display.mode = MODE_BY_RULE[finding.rule] ?? 'shaded';
    display.overlays.add('marks');
    this.#setOverlay('bounds', BOUNDS_RULES.includes(finding.rule));
    this.#showView(views[0]);
    return views.length > 1 ? [...this.#viewButtons.values()] : [];
  }

  dispose() {
    this.#poseAnimator.stop();
    this.player.pause();
    this.viewport.dispose();
    this.sheet.dispose();
    this.state.dispose();
  }

  /**
   * Shows a single target, with markers if the open finding refers to it.
   * @param {MorphChannel | null} channel
   */
  #showTarget(channel) {
    const marked = [...this.#viewButtons.keys()].find((view) => view.channel === channel);
    const pose = channel ? this.state.rig.createChannelPose(channel) : new Map();
    this.#showView({ pose, channel: channel ?? undefined, mesh: marked?.mesh, region: marked?.region });
    this.viewport.surface.focus({ preventScroll: true });
  }

  /**
   * Applies the view's pose and markers, and animates the camera to them.
   * @param {DiagnosticView} view
   */
  #showView(view) {
    const { file, rig, homeFraming } = this.state;
    const framing = this.#markAndFrame(view);
    this.#stopPoseAnimation();
    this.player.pauseAt(view.clipTime);
    this.viewport.poseLabel = view.poseLabel ?? '';
    this.#showSheet(false);
    this.viewport.orbit.animateTo(this.#boundsShown ? computeBoundsFraming(file, homeFraming) : framing);
    this.#poseAnimator.ease(POSE_SECONDS, (fraction) => rig.applyPose(view.pose, fraction));
    this.sliders.scrollToChannel(view.channel);
    for (const [buttonView, button] of this.#viewButtons) setPressed(button, buttonView === view);
  }

  /** @param {DiagnosticView} view */
  #markAndFrame(view) {
    const { paneRenderer, file, rig, homeFraming } = this.state;
    const marked = file.setMarkers(view.mesh ?? null, view.region);
    const framing = rig.runInPose(view, () => {
      const affected = computeAffectedBounds(file);
      // After a large displacement, show the neutral mesh too, for context.
      const isFarDisplaced = exceedsBox(affected, affected.rest.clone().union(homeFraming.box));
      this.#setOverlay('neutral', isFarDisplaced);
      if (isFarDisplaced) return addMargin(computeCloseUpFraming(affected, homeFraming));
      return (
        marked &&
        findUnoccludedFraming(
          paneRenderer,
          file,
          computeCloseUpFraming(computeRegionBounds([marked]), homeFraming),
        )
      );
    });
    return framing ?? computeCloseUpFraming(this.state.computeViewBounds(view), homeFraming);
  }

  /** Called before a slider or a clip sets the weights. */
  #stopPoseAnimation() {
    this.#poseAnimator.stop();
    this.viewport.poseLabel = '';
  }

  /**
   * @param {Overlay} overlay
   * @param {boolean} enabled
   */
  #setOverlay(overlay, enabled) {
    const { overlays } = this.state.display;
    if (enabled) overlays.add(overlay);
    else overlays.delete(overlay);
  }

  /** @param {boolean} shown */
  #showSheet(shown) {
    if (shown) this.player.pause();
    this.sheet.element.hidden = !shown;
    this.viewport.element.hidden = shown;
    this.player.element.inert = shown;
    this.#tabs.forEach((tab, index) => setPressed(tab, index === Number(shown)));
    this.#refresh();
  }

  #refresh() {
    const { file, display, homeFraming } = this.state;
    const boundsShown = display.overlays.has('bounds') && file.morphedParts.length > 0;
    if (boundsShown && !this.#boundsShown)
      this.viewport.orbit.animateTo(computeBoundsFraming(file, homeFraming));
    this.#boundsShown = boundsShown;
    this.toolbar.refresh();
    if (this.sheet.element.hidden) this.viewport.redraw();
    else this.sheet.refresh();
  }
}
