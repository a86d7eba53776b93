/** @import {Child} from './dom.js' */
import { createElement } from './dom.js';

/** @typedef {'file' | 'finding' | 'search' | 'grade' | 'rule' | 'sort' | 'targets'} UrlField */
/** @typedef {Partial<Record<UrlField, string>>} UrlChanges An empty value removes the field. */

/**
 * Navigation state, mirrored in the URL fragment for history, reloads and bookmarks. Dispatches `change` on
 * navigation.
 */
class UrlState extends EventTarget {
  #fields = new URLSearchParams(location.hash.slice(1));

  constructor() {
    super();
    addEventListener('hashchange', () => {
      this.#fields = new URLSearchParams(location.hash.slice(1));
      this.dispatchEvent(new Event('change'));
    });
  }

  /** @param {UrlField} field */
  get(field) {
    return this.#fields.get(field) ?? '';
  }

  /**
   * Applies `changes` to the fragment without dispatching `change`.
   * @param {UrlChanges} changes
   * @param {'pushState' | 'replaceState'} method
   */
  update(changes, method = 'replaceState') {
    this.#fields = this.#mergeFields(changes);
    try {
      history[method](null, '', `#${this.#fields}`);
    } catch {
      // The History API throws in some iframes. The state is still kept in memory.
    }
  }

  /**
   * Creates a link that applies `changes`. Default navigation is prevented: in some iframes it unloads the page.
   * @param {UrlChanges} changes
   * @param {Partial<HTMLAnchorElement>} properties
   * @param {...Child} children
   */
  createLink(changes, properties, ...children) {
    const onclick = (/** @type {MouseEvent} */ event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.update(changes, 'pushState');
      this.dispatchEvent(new Event('change'));
    };
    return createElement(
      'a',
      { ...properties, href: `#${this.#mergeFields(changes)}`, onclick },
      ...children,
    );
  }

  /** @param {UrlChanges} changes */
  #mergeFields(changes) {
    const fields = { ...Object.fromEntries(this.#fields), ...changes };
    return new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  }
}

export const urlState = new UrlState();
