// Progress and failure notices, shown instead of a result.

/** @import {Failure, Progress} from './types.js' */
import { createDiv, createElement, renderMessage } from '../report/ui/dom.js';
import { formatInteger, formatSentence } from '../report/ui/format.js';

/**
 * @param {string} label
 * @param {() => void} onclick
 */
export const createButton = (label, onclick) =>
  createElement('button', { className: 'button', onclick }, label);

/**
 * @param {string} headline
 * @param {...HTMLElement} buttons
 */
export function createProgressNotice(headline, ...buttons) {
  const bar = createElement('progress', { ariaLabel: headline });
  const count = createElement('p', { className: 'count' });
  return {
    element: createDiv(
      'notice',
      createElement('h2', { role: 'status' }, headline),
      bar,
      count,
      createDiv('buttons', ...buttons),
    ),
    /** @param {Progress} progress */
    update({ done, total, unit }) {
      Object.assign(bar, { max: total, value: done });
      count.textContent = `${formatInteger(done)} of ${formatInteger(total)} ${unit}`;
    },
  };
}

/**
 * @param {Failure | Error} failure
 * @param {...HTMLElement} buttons
 */
export function createFailureNotice(failure, ...buttons) {
  const { error, help } = 'error' in failure ? failure : { error: failure.message, help: '' };
  return createDiv(
    'notice',
    createElement('h2', { role: 'alert' }, ...renderMessage(formatSentence(error))),
    createElement('p', {}, ...renderMessage(formatSentence(help))),
    createDiv('buttons', ...buttons),
  );
}
