/** @import {MorphChannel} from '../model/channels.js' */
/** @import {Pose, Rig} from '../model/rig.js' */
/** @import {Severity} from '../types.js' */
/** @import {ViewerState} from './viewer_state.js' */
import { getBoundWeight } from '../model/rig.js';
import { urlState } from './url_state.js';
import { createDiv, createElement, createNotice, scrollToItem, createSpan } from './dom.js';
import { formatInteger, matchesSearch, createSeverityIcon } from './format.js';

/**
 * Splits `text` with `<wbr>` elements at separators and camelCase boundaries.
 * @param {string} text
 */
const insertWordBreaks = (text) =>
  text.split(/(?<=[_.:|])|(?<=[a-z])(?=[A-Z])/).flatMap((word) => (word ? [word, createElement('wbr')] : []));

/**
 * Creates a target's label, with the common prefix and suffix dimmed and an icon for `severity`.
 * @param {ViewerState} state
 * @param {MorphChannel} channel
 * @param {Severity} [severity]
 */
export function createNameLabel({ splitName }, channel, severity) {
  const [prefix, stem, suffix] = splitName(channel.name);
  const name = createElement(
    'bdi',
    {},
    createSpan('dim', ...insertWordBreaks(prefix)),
    ...insertWordBreaks(stem),
    createSpan('dim', ...insertWordBreaks(suffix)),
  );
  return createSpan('name', name, severity && createSeverityIcon(severity));
}

/**
 * Creates a label for a target that is missing from one model or named differently in the reference.
 * @param {Rig} rig
 * @param {MorphChannel} channel
 */
export function createPairingLabel(rig, { name, referenceName, file, reference }) {
  if (file.length === 0) return createSpan('tag', 'reference only');
  if (reference.length === 0) return rig.reference && createSpan('tag', 'not in reference');
  return (
    referenceName &&
    referenceName !== name &&
    createSpan('tag', createElement('bdi', {}, referenceName), ' in reference')
  );
}

/**
 * @param {ViewerState} state
 * @param {MorphChannel} channel
 * @param {() => void} onBeforeInput
 */
function createSliderRow(state, channel, onBeforeInput) {
  const { rig } = state;
  const { name, min, max } = channel;
  const slider = createElement('input', {
    type: 'range',
    min: `${min}`,
    max: `${max}`,
    step: '0.01',
    ariaLabel: name,
  });
  slider.oninput = () => {
    onBeforeInput();
    rig.setWeight(channel, slider.valueAsNumber);
  };
  const [value, referenceValue] = [createSpan('weight'), createSpan('tag other-weight')];
  const meshes = new Set(
    channel.file.map(({ part: { geometry } }) => geometry.name || `mesh ${geometry.index}`),
  );
  const element = createElement(
    'label',
    { className: 'target', title: [name, ...meshes].join('\n') },
    createNameLabel(state, channel, state.worstSeverities.get(channel)),
    value,
    createPairingLabel(rig, channel),
    slider,
    referenceValue,
  );

  const refresh = () => {
    const referenceWeight = getBoundWeight(channel.reference);
    const weight = channel.file.length > 0 ? getBoundWeight(channel.file) : referenceWeight;
    // Extend the slider's range to include out-of-range weights from a clip or a finding.
    const from = Math.min(Number(slider.min), Math.round(weight * 100) / 100);
    const to = Math.max(Number(slider.max), weight);
    Object.assign(slider, { min: from, max: to, valueAsNumber: weight });
    slider.style.setProperty('--filled', `${(100 * (weight - from)) / (to - from)}%`);
    value.textContent = weight.toFixed(2);
    const differs = channel.reference.length > 0 && Math.abs(referenceWeight - weight) >= 0.005;
    referenceValue.textContent = differs ? `reference at ${referenceWeight.toFixed(2)}` : '';
    element.classList.toggle('active', weight !== 0 || differs);
    element.classList.toggle('outside', weight < min - 0.005 || weight > max + 0.005);
  };
  return { channel, element, refresh };
}

/**
 * Creates buttons for the neutral pose, the default weights and each named pose.
 * @param {Rig} rig
 * @param {() => void} onBeforeInput
 */
function createPoseButtons(rig, onBeforeInput) {
  const createButton = (/** @type {string} */ name, /** @type {() => Pose} */ createPose) =>
    createElement(
      'button',
      {
        className: 'chip',
        onclick: () => {
          onBeforeInput();
          rig.applyPose(createPose());
        },
      },
      name,
    );
  const hasDefaultWeights = rig.parts.some((part) => part.defaultWeights.some((weight) => weight !== 0));
  return createDiv(
    'chips poses',
    createButton('Neutral', () => new Map()),
    hasDefaultWeights && createButton('Default weights', () => rig.createDefaultPose()),
    ...rig.file.poses.map(({ name }) => createButton(name, () => rig.createNamedPose(name))),
  );
}

/** A filterable list with a slider per channel. */
export class SliderPanel {
  /**
   * @param {ViewerState} state
   * @param {() => void} onBeforeInput Called before the user changes a weight.
   */
  constructor(state, onBeforeInput) {
    const { rig } = state;
    this.rows = rig.channels.map((channel) => createSliderRow(state, channel, onBeforeInput));
    const refresh = () => this.rows.forEach((row) => row.refresh());
    rig.addEventListener('change', refresh);
    refresh();

    const search = createElement('input', {
      type: 'search',
      placeholder: 'Filter',
      ariaLabel: 'Filter targets',
    });
    const emptyNotice = createElement('p', { className: 'empty', role: 'status' });
    const applyFilter = () => {
      for (const { channel, element } of this.rows)
        element.hidden = !matchesSearch(search.value, `${channel.name} ${channel.referenceName}`);
      emptyNotice.textContent = this.rows.every(({ element }) => element.hidden)
        ? `No target matches “${search.value}”.`
        : '';
    };
    search.value = urlState.get('targets');
    search.oninput = () => {
      urlState.update({ targets: search.value });
      applyFilter();
    };
    applyFilter();
    this.element = createElement(
      'section',
      { className: 'panel targets', ariaLabel: 'Targets' },
      createElement(
        'header',
        {},
        createElement('h2', {}, 'Targets ', createSpan('dim', formatInteger(this.rows.length))),
        search,
      ),
      this.rows.length > 0 && createPoseButtons(rig, onBeforeInput),
      this.rows.length > 0
        ? createDiv('scroll', emptyNotice, ...this.rows.map(({ element }) => element))
        : createNotice('Nothing to pose', 'No mesh has a morph target.'),
    );
  }

  /** @param {MorphChannel | undefined} channel */
  scrollToChannel(channel) {
    const row = this.rows.find((item) => item.channel === channel);
    if (row) scrollToItem(row.element);
  }
}
