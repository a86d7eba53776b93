/** @import {FileRecord, Report} from '../types.js' */
/** @import {UrlChanges} from './url_state.js' */
import { urlState } from './url_state.js';
import { createElement, setChildren, createSpan } from './dom.js';
import { createBadges, formatCount } from './format.js';

/** The page header: current file, severity totals and navigation links. */
export class HeaderBar {
  element = createElement('header', { className: 'bar' });

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
  }

  /**
   * @param {FileRecord | undefined} file Undefined for the overview.
   * @param {(UrlChanges | undefined)[] | undefined} adjacentFiles The previous and next file in a multi-file report.
   */
  show(file, adjacentFiles) {
    const { files, version } = this.report;
    const title = file?.path ?? formatCount(files.length, 'file');
    const focusedIndex = this.#getNavigationLinks().findIndex((link) => link === document.activeElement);
    const directory = /^.*[/\\]/s.exec(title)?.[0] ?? '';
    const createNavigationLink = (
      /** @type {string} */ label,
      /** @type {UrlChanges | undefined} */ changes,
    ) =>
      changes
        ? urlState.createLink(changes, { className: 'chip' }, label)
        : createElement(
            'a',
            { className: 'chip dim', role: 'link', ariaDisabled: 'true', tabIndex: -1 },
            label,
          );
    document.title = `${title} · morphlint`;
    setChildren(
      this.element,
      createElement('span', { className: 'brand', title: `morphlint ${version}` }, 'morphlint'),
      adjacentFiles && urlState.createLink({ file: '', finding: '' }, {}, 'All files'),
      createElement(
        'h1',
        { title },
        createElement('bdi', { className: 'dim' }, directory),
        createElement('bdi', {}, title.slice(directory.length)),
      ),
      createSpan('badges', ...createBadges(file ? [file] : files)),
      adjacentFiles &&
        createElement(
          'nav',
          {},
          createNavigationLink('Previous', adjacentFiles[0]),
          createNavigationLink('Next', adjacentFiles[1]),
        ),
    );
    this.#getNavigationLinks()[focusedIndex]?.focus();
  }

  #getNavigationLinks() {
    return [...(this.element.querySelector('nav')?.querySelectorAll('a') ?? [])];
  }
}
