/** @import {Report} from './types.js' */
import { decoderReady } from './model/unpack.js';
import { urlState } from './ui/url_state.js';
import { HeaderBar } from './ui/header_bar.js';
import { createDiv, setChildren } from './ui/dom.js';
import { FilePage } from './ui/file_page.js';
import { Overview } from './ui/overview.js';

/**
 * Parses an embedded JSON block. Scenes are parsed only when their file is opened.
 * @param {string} id
 */
const readJsonBlock = (id) => JSON.parse(document.getElementById(id)?.textContent ?? 'null');

class App {
  #content = createDiv('content');
  /** @type {FilePage | null} */
  #page = null;

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.bar = new HeaderBar(report);
    this.overview = report.files.length === 1 ? null : new Overview(report);
    setChildren(this.#content, this.overview?.element);
    document.body.prepend(this.bar.element, this.#content);
  }

  syncWithUrl() {
    const { files } = this.report;
    const index = this.overview ? files.findIndex(({ path }) => path === urlState.get('file')) : 0;
    const previousFile = this.#page?.file;
    const file = files[index];
    if (file !== previousFile) {
      this.#page?.dispose();
      this.#page?.element.remove();
      this.#page = file ? new FilePage(file, this.report.rules, readJsonBlock(`scene-${index}`)) : null;
      if (this.#page) this.#content.append(this.#page.element);
    }
    this.overview?.syncWithUrl();
    // The overview stays in the DOM to keep its scroll position.
    if (this.overview) this.overview.element.inert = this.#page !== null;
    this.bar.show(file, file && this.overview?.getAdjacentFiles(file));
    this.#page?.syncWithUrl();

    if (!this.overview || file === previousFile || this.bar.element.contains(document.activeElement)) return;
    if (this.#page) this.#page.focus();
    else if (previousFile) this.overview.focusRow(previousFile);
  }
}

await decoderReady;
const app = new App(readJsonBlock('report'));
document.getElementById('loading')?.remove();
urlState.addEventListener('change', () => app.syncWithUrl());
app.syncWithUrl();
