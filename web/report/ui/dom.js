/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Creates an element. Strings become text nodes, so names from an asset are never parsed as HTML.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  setChildren(element, ...children);
  return element;
}

/**
 * Replaces the children of `element`, skipping falsy values.
 * @param {Element} element
 * @param {...Child} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * @param {string} className
 * @param {...Child} children
 */
export const createDiv = (className, ...children) => createElement('div', { className }, ...children);

/**
 * @param {string} className
 * @param {...Child} children
 */
export const createSpan = (className, ...children) => createElement('span', { className }, ...children);

/** Code spans up to this length fit the narrowest panel and do not wrap. */
const MAX_SHORT_CODE_LENGTH = 22;

/** @param {string} text */
const createCode = (text) =>
  createElement('code', { className: text.length <= MAX_SHORT_CODE_LENGTH ? 'short' : '' }, text);

/**
 * Splits a message into text and `<code>` elements at its backticks.
 * @param {string} text
 * @param {string[]} names Names that may be quoted in `text`; needed for those that contain backticks.
 */
export function renderMessage(text, names = []) {
  const escapedNames = names
    .filter((name) => name.includes('`'))
    .map((name) => name.replace(/[^\w\s]/g, '\\$&'));
  const pieces = text.split(new RegExp(`\`(${[...escapedNames, '[^`]*'].join('|')})\``));
  return pieces.map((piece, index) => (index % 2 === 1 ? createCode(piece) : piece));
}

/**
 * @param {HTMLElement} button
 * @param {boolean} pressed
 */
export function setPressed(button, pressed) {
  button.ariaPressed = String(pressed);
}

/**
 * Scrolls the enclosing list to `item`, aligning its top if it is too tall. Unlike `scrollIntoView`, does not
 * scroll other ancestors or a parent frame.
 * @param {Element} item
 */
export function scrollToItem(item) {
  const list = item.closest('.scroll');
  if (!list) return;
  const [inner, outer] = [item.getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(inner.top - outer.top, Math.max(inner.bottom - outer.bottom, 0));
}

/**
 * Creates the placeholder of an empty panel.
 * @param {string} headline
 * @param {string} detail
 */
export const createNotice = (headline, detail) =>
  createDiv('notice', createElement('h3', {}, headline), createElement('p', {}, ...renderMessage(detail)));
