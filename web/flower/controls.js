// Controls of the whorls, the core and the palettes. Elements are updated in place, so that drags and keyboard
// focus survive the edits that they cause.
import { createDiv, createElement, setChildren, createSpan } from '../report/ui/dom.js';
import { applyPalette, removeWhorl, swapWithInner } from './design.js';
import { createThumbnail } from './thumbnails.js';
import { getElement, getShapeKey, settings } from './settings.js';

/** @import {History} from './history.js' */
/** @import {Recipe} from './settings.js' */
/** @typedef {{node: HTMLElement, refresh: () => void}} Control */
/** @typedef {(recipe: Recipe) => any} Selector Returns the recipe object that a control edits. */

/**
 * @param {History} history
 * @param {HTMLInputElement | HTMLSelectElement} input
 * @param {Selector} selectObject
 * @param {string | number} key
 * @returns {() => void} A function that updates `input` from the design.
 */
function bindInput(history, input, selectObject, key) {
  input.addEventListener('input', () => {
    const value = input.type === 'range' ? Number(input.value) : input.value;
    history.edit(({ recipe }) => (selectObject(recipe)[key] = value), input);
  });
  input.addEventListener('change', () => history.endGesture());
  return () => (input.value = selectObject(history.design.recipe)[key]);
}

/**
 * @param {History} history
 * @param {Selector} selectObject
 * @param {string} key
 * @returns {Control}
 */
function createSlider(history, selectObject, key) {
  const { min, max } = settings.ranges[key];
  const step = key === 'turn' || key === 'resolution' ? '1' : '0.01';
  const input = createElement('input', { type: 'range', min: `${min}`, max: `${max}`, step, ariaLabel: key });
  const valueLabel = createSpan('value');
  const refreshInput = bindInput(history, input, selectObject, key);
  return {
    node: createElement('label', { className: 'slider' }, `${key} `, valueLabel, input),
    refresh() {
      refreshInput();
      valueLabel.textContent = `${selectObject(history.design.recipe)[key]}`;
    },
  };
}

/**
 * Creates a color input per gradient stop. A loaded recipe may have any number of stops.
 * @param {History} history
 * @param {Selector} selectObject
 * @param {[string, string, string]} names Labels of the first, intermediate and last stops.
 * @returns {Control}
 */
function createColorInputs(history, selectObject, [first, between, last]) {
  const node = createDiv('wells');
  /** @type {(() => void)[]} */
  let colorInputs = [];
  /** @param {number} count */
  function createInputs(count) {
    setChildren(node);
    return Array.from({ length: count }, (_, stop) => {
      const name = count === 1 ? 'all' : stop === 0 ? first : stop === count - 1 ? last : between;
      const input = createElement('input', { type: 'color', ariaLabel: `${name} colour` });
      node.append(createElement('label', {}, input, name));
      return bindInput(history, input, (recipe) => selectObject(recipe).colors, stop);
    });
  }
  return {
    node,
    refresh() {
      const count = selectObject(history.design.recipe).colors.length;
      if (colorInputs.length !== count) colorInputs = createInputs(count);
      for (const refresh of colorInputs) refresh();
    },
  };
}

/**
 * @param {string} name
 * @param {number} layer
 */
function focusButton(name, layer) {
  const panels = [...getElement('whorls').children];
  const buttons = [...((panels[layer] ?? panels.at(-1))?.querySelectorAll('button') ?? [])];
  const enabledButtons = buttons.filter((button) => !button.disabled);
  (enabledButtons.find((button) => button.name === name) ?? enabledButtons[0] ?? getElement('undo')).focus();
}

/**
 * @param {History} history
 * @param {number} layer
 * @returns {Control}
 */
function createWhorlPanel(history, layer) {
  /** @param {Recipe} recipe */
  const selectWhorl = (recipe) => recipe.whorls[layer];
  /**
   * @param {string} name
   * @param {string} text
   * @param {Parameters<History['edit']>[0]} change
   * @param {number} focusLayer The layer to focus after the edit.
   */
  function createButton(name, text, change, focusLayer) {
    /** @param {MouseEvent} event */
    const onclick = (event) => {
      // Ignore the second click of a double click, which would edit a different whorl.
      if (event.detail > 1) return;
      history.edit(change);
      focusButton(name, focusLayer);
    };
    return createElement('button', { name, title: name, ariaLabel: name, onclick }, text);
  }
  const outwards = createButton(
    'Move outwards',
    '↑',
    (design) => swapWithInner(design, layer - 1),
    layer - 1,
  );
  const inwards = createButton('Move inwards', '↓', (design) => swapWithInner(design, layer), layer + 1);
  const remove = createButton('Remove', 'Remove', (design) => removeWhorl(design, layer), layer);
  const [thumbnail, petals] = [createDiv('picture'), createElement('small')];
  const colorInputs = createColorInputs(history, selectWhorl, ['base', 'middle', 'tip']);
  const sliders = ['scale', 'turn', 'cup', 'lift'].map((key) => createSlider(history, selectWhorl, key));
  const name = `Whorl ${layer + 1}`;
  return {
    node: createElement(
      'section',
      { className: 'part', ariaLabel: name },
      createElement(
        'header',
        {},
        thumbnail,
        createElement('h3', {}, name, petals),
        outwards,
        inwards,
        remove,
      ),
      colorInputs.node,
      createDiv('sliders', ...sliders.map(({ node }) => node)),
    ),
    refresh() {
      const { whorls } = history.design.recipe;
      const { shape } = whorls[layer];
      if (thumbnail.dataset.shape !== getShapeKey(shape)) setChildren(thumbnail, createThumbnail(shape));
      thumbnail.dataset.shape = getShapeKey(shape);
      petals.textContent = ` ${shape.petals} petals`;
      outwards.disabled = layer === 0;
      inwards.disabled = layer === whorls.length - 1;
      for (const control of [colorInputs, ...sliders]) control.refresh();
    },
  };
}

/**
 * @param {History} history
 * @returns {Control}
 */
function createCorePanel(history) {
  /** @param {Recipe} recipe */
  const selectCore = (recipe) => recipe.core;
  const shapeSelect = createElement(
    'select',
    { ariaLabel: 'shape' },
    ...settings.coreShapes.map((shape) => createElement('option', {}, shape)),
  );
  const refreshSelect = bindInput(history, shapeSelect, selectCore, 'shape');
  const controls = [
    createColorInputs(history, selectCore, ['centre', 'between', 'edge']),
    createSlider(history, selectCore, 'size'),
  ];
  return {
    node: createElement(
      'section',
      { className: 'part', ariaLabel: 'Core' },
      createElement(
        'header',
        {},
        createElement('h3', {}, 'Core', createElement('small', {}, ' the middle of the flower')),
        shapeSelect,
      ),
      ...controls.map(({ node }) => node),
    ),
    refresh() {
      refreshSelect();
      for (const control of controls) control.refresh();
    },
  };
}

/**
 * @param {History} history
 * @param {number} index
 * @returns {Control}
 */
function createPaletteSwatch(history, index) {
  const { name, core, outer } = settings.palettes[index];
  const onclick = () => history.edit((design) => applyPalette(design, index));
  const node = createElement('button', { title: name, ariaLabel: name, onclick });
  node.style.background = `radial-gradient(closest-side, ${core[1]} 25%, ${outer})`;
  return { node, refresh: () => (node.ariaPressed = `${history.design.palette === index}`) };
}

/**
 * Creates all controls and keeps them in sync with `history`.
 * @param {History} history
 */
export function showControls(history) {
  const swatches = settings.palettes.map((_, index) => createPaletteSwatch(history, index));
  const core = createCorePanel(history);
  const globalSliders = ['shade', 'resolution'].map((key) => createSlider(history, (recipe) => recipe, key));
  setChildren(getElement('palettes'), ...swatches.map(({ node }) => node));
  setChildren(getElement('core'), core.node);
  setChildren(getElement('whole'), ...globalSliders.map(({ node }) => node));

  /** @type {Control[]} */
  const panels = [];
  function refresh() {
    const count = history.design.recipe.whorls.length;
    for (const { node } of panels.splice(count)) node.remove();
    while (panels.length < count) {
      const panel = createWhorlPanel(history, panels.length);
      panels.push(panel);
      getElement('whorls').append(panel.node);
    }
    for (const control of [...swatches, ...panels, core, ...globalSliders]) control.refresh();
  }
  history.addEventListener('change', refresh);
  refresh();
}
