/** @import {FileRecord, RuleDescription, SceneData} from '../types.js' */
import { PaneRenderer } from '../view/pane_renderer.js';
import { urlState } from './url_state.js';
import { createBookmarks, findBookmarkIndex } from './bookmarks.js';
import { createDiv, createElement, createNotice, setPressed } from './dom.js';
import { FindingList } from './findings.js';
import { ViewerState } from './viewer_state.js';
import { Viewer } from './viewer.js';
import { formatSentence } from './format.js';

/** @type {PaneRenderer | null} */
let paneRenderer = null;

/**
 * Returns the file's viewer, or a notice that explains why it is unavailable.
 * @param {FileRecord} file
 * @param {SceneData | null} scene
 */
function createViewer(file, scene) {
  if (!scene) {
    return createNotice(
      'Left out to keep this page small',
      'Run `morphlint report` on this file alone, or raise `--max-size`, to see it in 3D.',
    );
  }
  if ('problem' in scene) return createNotice('Nothing to show', formatSentence(scene.problem));
  paneRenderer ??= PaneRenderer.create();
  if (!paneRenderer) {
    return createNotice(
      'This browser cannot draw 3D',
      'The view needs WebGL 2. Turn on hardware acceleration, or try another browser.',
    );
  }
  return new Viewer(new ViewerState(paneRenderer, scene, file.findings));
}

/** The page of one file: its finding list and its viewer. */
export class FilePage {
  /** On small screens, switches between the findings and the sliders. */
  #tabs = ['Findings', 'Targets'].map((name) =>
    createElement('button', { onclick: () => this.#showPanel(name) }, name),
  );

  /**
   * @param {FileRecord} file
   * @param {Record<string, RuleDescription>} rules
   * @param {SceneData | null} scene
   */
  constructor(file, rules, scene) {
    this.file = file;
    this.list = new FindingList(file, rules, (index) => this.#selectFinding(index));
    const viewerOrNotice = createViewer(file, scene);
    this.viewer = viewerOrNotice instanceof Viewer ? viewerOrNotice : null;
    const panels =
      viewerOrNotice instanceof Viewer
        ? [
            createDiv('tabs panel-tabs', ...this.#tabs),
            this.list.element,
            viewerOrNotice.element,
            viewerOrNotice.sliders.element,
          ]
        : [this.list.element, createDiv('studio absent', viewerOrNotice)];
    this.element = createElement('main', { className: 'file', tabIndex: -1 }, ...panels);
    this.element.classList.toggle('clean', file.findings.length === 0);
    this.#showPanel('Findings');
  }

  /** Opens the finding in the URL, or else the most severe. An `info` default does not pose the model. */
  syncWithUrl() {
    const bookmark = urlState.get('finding');
    const bookmarkIndex = findBookmarkIndex(this.file, bookmark);
    const worstIndex = this.file.causes[0]?.[0] ?? -1;
    this.list.showMissingNotice(bookmarkIndex < 0 ? bookmark : '');
    if (bookmarkIndex < 0 && this.viewer && this.file.findings[worstIndex]?.severity === 'info')
      this.#openWithoutPosing(worstIndex);
    else this.#showFinding(bookmarkIndex < 0 ? worstIndex : bookmarkIndex);
  }

  focus() {
    (this.list.openHeadline ?? this.element).focus({ preventScroll: true });
  }

  dispose() {
    this.viewer?.dispose();
  }

  /** @param {number} index */
  #openWithoutPosing(index) {
    const onclick = () => {
      this.#selectFinding(index);
      this.focus();
    };
    this.list.open(index, [createElement('button', { className: 'chip', onclick }, 'Show it on the model')]);
  }

  /** @param {number} index */
  #selectFinding(index) {
    urlState.update({ finding: createBookmarks(this.file)[index] });
    this.#showFinding(index);
  }

  /** @param {number} index */
  #showFinding(index) {
    this.list.open(index, (index >= 0 && this.viewer?.showFinding(index)) || []);
  }

  /** @param {string} name */
  #showPanel(name) {
    this.element.dataset.panel = name;
    for (const tab of this.#tabs) setPressed(tab, tab.textContent === name);
  }
}
