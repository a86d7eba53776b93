// JSON values persisted in localStorage.
import { getElement } from './settings.js';

// file: URLs may share one origin, so keys include the page's path. 1 is the format version.
/** @param {string} name */
const getStorageKey = (name) => `morphlint-flower 1 ${location.pathname} ${name}`;

/** @param {string} name */
export function loadValue(name) {
  try {
    return JSON.parse(localStorage.getItem(getStorageKey(name)) ?? 'null');
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function storeValue(name, value) {
  try {
    localStorage.setItem(getStorageKey(name), JSON.stringify(value));
  } catch {
    getElement('forgetful').hidden = false;
  }
}
