/** @import {TextureOmission} from '../types.js' */
/** @import {ModelView} from '../view/model_view.js' */
/** @import {DisplayOptions} from '../view/pane_renderer.js' */
import { Vector3 } from 'three';
import {
  BOUNDS_COLORS,
  GHOST_COLOR,
  HEAT_RAMP,
  MARKER_COLOR,
  SILHOUETTE_COLORS,
  MAX_HEAT_DEGREES,
} from '../view/palette.js';
import { supportsColor } from '../view/pane_renderer.js';
import { createDiv, createSpan } from './dom.js';
import { formatCount, formatInteger, formatLength } from './format.js';

/** @type {Record<TextureOmission, string>} */
const OMISSION_MESSAGES = {
  ktx2: 'KTX2 textures are not shown: this page has no decoder for them',
  format: 'Textures that are not PNG, JPEG or WebP are not shown',
  unreadable: 'Textures that are missing or damaged are not shown',
  room: 'Textures were left out to keep this page small: raise --max-size',
};

/**
 * @param {string} className
 * @param {string} background
 */
function createSwatch(className, background) {
  const element = createSpan(className);
  element.style.background = background;
  return element;
}

/**
 * @param {string} color
 * @param {string} text
 */
const createEntry = (color, text, detail = '') =>
  createDiv('key', createSwatch('swatch', color), text, detail && createSpan('dim', detail));

/**
 * Creates the legend entry of the heat ramp, with a label at each end.
 * @param {string} from
 * @param {string} to
 */
export const createRampEntry = (from, to) =>
  createDiv('key', from, createSwatch('ramp', `linear-gradient(90deg, ${HEAT_RAMP})`), to);

/** @param {ModelView} modelView */
function createBoundsEntries(modelView) {
  const names = /** @type {const} */ ([
    ['neutral', 'Neutral'],
    ['posed', 'This pose'],
    ['range', 'All poses'],
  ]);
  return names.map(([kind, name]) =>
    createEntry(
      BOUNDS_COLORS[kind],
      name,
      modelView.computeBounds(kind).getSize(new Vector3()).toArray().map(formatLength).join(' × '),
    ),
  );
}

/** @param {ModelView['markerCounts']} markerCounts */
function formatMarkerCount({ shown, total, totalIsKnown }) {
  if (shown === total && !totalIsKnown) return `The worst ${formatInteger(shown)} vertices marked`;
  if (shown === total) return formatCount(shown, 'marked vertex', 'marked vertices');
  return `${formatInteger(shown)} of ${formatInteger(total)}${totalIsKnown ? '' : ' or more'} vertices marked`;
}

const BLACK_COLORS_MESSAGE = 'Black vertex colours are not shown: in an engine they may hide the texture';

/** @param {ModelView} modelView */
const listOmissions = ({ textures, model }) => [
  ...[...textures.omissions].map((omission) => OMISSION_MESSAGES[omission]),
  ...(model.parts.some(({ geometry }) => geometry.hasBlackVertexColors) ? [BLACK_COLORS_MESSAGE] : []),
];

/**
 * Creates legend entries that explain why textures or vertex colors are not shown.
 * @param {ModelView[]} modelViews The file, then optionally its reference.
 * @param {DisplayOptions} display
 */
export function createOmissionEntries([file, reference], { mode, overlays }) {
  if (!supportsColor(mode) || !overlays.has('colour')) return [];
  const fileOmissions = listOmissions(file);
  return [...new Set([...fileOmissions, ...(reference ? listOmissions(reference) : [])])].map((text) =>
    createDiv('key dim', `${fileOmissions.includes(text) ? '' : 'Reference: '}${text}`),
  );
}

/**
 * Creates the legend entries of the current mode and overlays.
 * @param {ModelView} modelView
 * @param {DisplayOptions} display
 * @param {number} peak The value at the top of the heat ramp.
 */
export function createLegend(modelView, { mode, overlays }, peak) {
  const showsSurface = mode !== 'silhouette';
  return [
    mode === 'displacement' &&
      (peak > 0
        ? createRampEntry('still', formatLength(peak))
        : createDiv('key', 'Nothing moves in this pose')),
    mode === 'error' && createRampEntry('right', `${MAX_HEAT_DEGREES}° off or more`),
    !showsSurface && createEntry(SILHOUETTE_COLORS.posed, 'Gained in this pose'),
    !showsSurface && createEntry(SILHOUETTE_COLORS.neutral, 'Lost from neutral'),
    showsSurface &&
      overlays.has('marks') &&
      modelView.markerCounts.shown > 0 &&
      createEntry(MARKER_COLOR, formatMarkerCount(modelView.markerCounts)),
    showsSurface && overlays.has('neutral') && createEntry(GHOST_COLOR, 'Neutral shape'),
    ...(overlays.has('bounds') ? createBoundsEntries(modelView) : []),
    modelView.model.partsLeftOut > 0 &&
      createDiv('key dim', `${formatCount(modelView.model.partsLeftOut, 'more object')} not drawn`),
  ];
}
