/** @import {MorphChannel} from '../model/channels.js' */
/** @import {ViewerState} from './viewer_state.js' */
import { FramingCamera } from '../view/camera.js';
import {
  computeCloseUpFraming,
  exceedsBox,
  computeAffectedBounds,
  computeTileFramings,
} from '../view/framing.js';
import { MAX_HEAT_DEGREES } from '../view/palette.js';
import { createDiv, createElement, setChildren, setPressed, createSpan } from './dom.js';
import { createRampEntry, createOmissionEntries } from './legend.js';
import { createNameLabel, createPairingLabel } from './sliders.js';
import { formatLength } from './format.js';

const TILE_PIXELS = 280;

/** @typedef {{channel: MorphChannel | null, canvas: HTMLCanvasElement, valueLabel: HTMLElement, element: HTMLElement}} Tile */

/** A thumbnail grid of the neutral mesh and each target, rendered lazily on scroll. */
export class ContactSheet {
  #camera = new FramingCamera();
  #legend = createDiv('sheet-legend');
  /** @type {Set<Tile>} */
  #pendingTiles = new Set();
  #timer = 0;
  #renderedOptions = '';
  #isCloseUp = true;
  #closeUpButton = createElement('button', { title: 'Frame what each target moves' }, 'Close up');

  /**
   * @param {ViewerState} state
   * @param {(channel: MorphChannel | null) => void} onSelect
   */
  constructor(state, onSelect) {
    this.state = state;
    const createTile = (/** @type {MorphChannel | null} */ channel) => {
      const severity = channel ? state.worstSeverities.get(channel) : undefined;
      const name = channel?.name ?? 'Neutral';
      const [canvas, valueLabel] = [createElement('canvas'), createSpan('amount')];
      const element = createElement(
        'button',
        { className: `tile ${severity ?? ''}`, title: name, onclick: () => onSelect(channel) },
        canvas,
        channel
          ? createNameLabel(state, channel, severity)
          : createSpan('name', createElement('bdi', {}, name)),
        valueLabel,
        channel && createPairingLabel(state.rig, channel),
      );
      return { channel, canvas, valueLabel, element };
    };
    this.framings = computeTileFramings(state.affectedBounds, state.homeFraming);
    this.#closeUpButton.onclick = () => {
      this.#isCloseUp = !this.#isCloseUp;
      this.refresh();
    };
    this.tiles = [null, ...state.rig.channels].map(createTile);
    this.element = createDiv(
      'sheet scroll',
      createDiv('sheet-top', createDiv('toggles', this.#closeUpButton), this.#legend),
      createDiv('tiles', ...this.tiles.map(({ element }) => element)),
    );
    this.observer = new IntersectionObserver((entries) => this.#enqueue(entries), { root: this.element });
  }

  /** Renders the tiles again if the display options have changed. */
  refresh() {
    const { mode, overlays } = this.state.display;
    const options = JSON.stringify([mode, [...overlays].sort(), this.#isCloseUp]);
    if (options === this.#renderedOptions) return;
    this.#renderedOptions = options;
    setPressed(this.#closeUpButton, this.#isCloseUp);
    setChildren(
      this.#legend,
      ...createOmissionEntries([this.state.file], this.state.display),
      mode === 'displacement' && createRampEntry('still', 'the target’s largest move'),
      mode === 'error' && createRampEntry('right', `${MAX_HEAT_DEGREES}° off or more`),
      mode === 'lighting' && createDiv('key', 'Stored normals on the left, recomputed ones on the right'),
    );
    this.element.classList.toggle('pairs', mode === 'lighting');
    this.element.ariaBusy = 'true';
    this.observer.disconnect();
    for (const { element } of this.tiles) this.observer.observe(element);
  }

  dispose() {
    clearTimeout(this.#timer);
    this.observer.disconnect();
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #enqueue(entries) {
    const visibility = new Map(entries.map((entry) => [entry.target, entry.isIntersecting]));
    for (const tile of this.tiles) {
      if (visibility.get(tile.element)) this.#pendingTiles.add(tile);
      else if (visibility.has(tile.element)) this.#pendingTiles.delete(tile);
    }
    clearTimeout(this.#timer);
    this.#drawNext();
  }

  /** Renders one tile per task to keep the page responsive. */
  #drawNext() {
    const [tile] = this.element.hidden ? [] : this.#pendingTiles;
    this.element.ariaBusy = String(tile !== undefined);
    if (!tile) return;
    this.#pendingTiles.delete(tile);
    this.observer.unobserve(tile.element);
    const { rig } = this.state;
    rig.runInPose({ pose: tile.channel ? rig.createChannelPose(tile.channel) : new Map() }, () =>
      this.#draw(tile),
    );
    this.#timer = window.setTimeout(() => this.#drawNext());
  }

  /** @param {Tile} tile */
  #draw({ channel, canvas, valueLabel }) {
    const {
      paneRenderer,
      file,
      homeFraming,
      display: { mode, overlays },
    } = this.state;
    const affected = computeAffectedBounds(file);
    const distance = file.getMaxHeat();
    const defaultFraming = (this.#isCloseUp && this.framings.get(channel)) || homeFraming;
    this.#camera.applyFraming(
      exceedsBox(affected, homeFraming.box)
        ? { ...computeCloseUpFraming(affected, homeFraming), direction: homeFraming.direction }
        : defaultFraming,
    );

    const panes = (mode === 'lighting' ? [false, true] : [false]).map((recomputed) => ({
      modelView: file,
      recomputed,
    }));
    const tileOverlays = new Set([...overlays].filter((overlay) => overlay !== 'marks'));
    const size = { width: TILE_PIXELS * panes.length, height: TILE_PIXELS };
    const [peak] = paneRenderer.renderPanes(panes, this.#camera, { mode, overlays: tileOverlays }, size);
    canvas.width = paneRenderer.canvas.width;
    canvas.height = paneRenderer.canvas.height;
    canvas.getContext('2d')?.drawImage(paneRenderer.canvas, 0, 0);

    const measured =
      mode === 'error' || mode === 'lighting' ? `${Math.round(peak)}° off` : formatLength(distance);
    if (channel) valueLabel.textContent = distance > 0 || peak > 0 ? measured : 'still';
  }
}
