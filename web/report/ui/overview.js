/** @import {FileRecord, Report, Severity} from '../types.js' */
/** @import {UrlChanges} from './url_state.js' */
import { urlState } from './url_state.js';
import { createBookmarks } from './bookmarks.js';
import { createDiv, createElement, setChildren, setPressed, createSpan } from './dom.js';
import {
  formatCount,
  countFindings,
  formatInteger,
  matchesSearch,
  SEVERITIES,
  createSeverityIcon,
} from './format.js';

/** Rows are appended in batches on scroll, so that large reports open quickly. */
const ROW_BATCH_SIZE = 200;

/** @typedef {ReturnType<typeof summarizeFile>} Row */
/** @typedef {'path' | 'error' | 'warning' | 'info' | 'targets' | 'vertices'} Column */

/** @type {[Column, string][]} */
const COLUMNS = [
  ['path', 'File'],
  ['error', 'Errors'],
  ['warning', 'Warnings'],
  ['info', 'Notes'],
  ['targets', 'Targets'],
  ['vertices', 'Vertices'],
];
const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

/** @param {FileRecord} file */
function summarizeFile(file) {
  const [error, warning, info] = SEVERITIES.map((severity) => countFindings(file, severity));
  const grade = /** @type {Severity | 'passed'} */ (error > 0 ? 'error' : warning > 0 ? 'warning' : 'passed');
  return {
    ...file,
    file,
    error,
    warning,
    info,
    grade,
    rules: [...new Set(file.findings.map(({ rule }) => rule))],
  };
}

/**
 * Returns the URL changes that open a row's file at the filtered rule.
 * @param {Row} row
 * @returns {UrlChanges}
 */
function getRowUrlChanges({ file }) {
  const cause = file.causes.find(([firstIndex]) => file.findings[firstIndex].rule === urlState.get('rule'));
  return { file: file.path, finding: cause ? createBookmarks(file)[cause[0]] : '' };
}

/** Parses the `sort` URL field. A leading minus means descending. */
function getSortOrder() {
  const sort = urlState.get('sort');
  const [column] = COLUMNS.find(([name]) => name === sort.replace('-', '')) ?? [];
  return { column: column ?? 'error', descending: !column || sort.startsWith('-') };
}

/** @param {Row} row */
function createTableRow(row) {
  const createNumberCell = (/** @type {number} */ value, /** @type {string} */ kind) =>
    createElement('td', { className: `number ${kind}` }, value > 0 && formatInteger(value));
  const segments = row.path.split(/(?<=\/)/).flatMap((segment) => [segment, createElement('wbr')]);
  const anchor = urlState.createLink(getRowUrlChanges(row), {}, createElement('bdi', {}, ...segments));
  const onclick = (/** @type {Event} */ event) => {
    if (event.target instanceof HTMLTableCellElement) anchor.click();
  };
  return createElement(
    'tr',
    { onclick },
    createElement('td', { className: 'path' }, createSeverityIcon(row.grade), anchor),
    ...SEVERITIES.map((severity) => createNumberCell(row[severity], severity)),
    createNumberCell(row.targets, 'size'),
    createNumberCell(row.vertices, 'size'),
    createElement('td', { className: 'dim found' }, row.rules.join(', ')),
  );
}

/** A sortable, filterable table of the report's files. */
export class Overview {
  #renderedFilters = '';
  /** @type {Row[]} */
  #filteredRows = [];
  /** @type {(() => void)[]} */
  #refreshCallbacks = [];
  #search = createElement('input', {
    type: 'search',
    placeholder: 'Filter by path',
    ariaLabel: 'Filter by path',
  });
  #count = createSpan('dim');
  #body = createElement('tbody');
  #emptyNotice = createElement('p', { className: 'empty', role: 'status' });
  #missingNotice = createElement('p', { className: 'empty', role: 'status' });
  #moreButton = createElement(
    'button',
    { className: 'chip more', onclick: () => this.#appendRows() },
    'Show more',
  );

  /** @param {Report} report */
  constructor(report) {
    this.rows = report.files.map(summarizeFile);
    this.#search.oninput = () => this.#updateFilters({ search: this.#search.value });
    const head = createElement(
      'tr',
      {},
      ...COLUMNS.map((column) => this.#createColumnHeader(...column)),
      createElement('th', { className: 'found' }, 'Found'),
    );
    this.element = createElement(
      'main',
      { className: 'overview scroll' },
      this.#missingNotice,
      createDiv('tallies', ...this.#createGradeFilters()),
      createDiv('chips rules', ...this.#createRuleFilters(report)),
      createDiv('search', this.#search, this.#count),
      createElement('table', {}, createElement('thead', {}, head), this.#body),
      this.#emptyNotice,
      this.#moreButton,
    );
    new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && this.#appendRows()).observe(
      this.#moreButton,
    );
  }

  /** Applies the URL's filters and sort order. Keeps the scroll position if they are unchanged. */
  syncWithUrl() {
    const path = urlState.get('file');
    const isMissing = path && !this.rows.some((row) => row.path === path);
    this.#missingNotice.textContent = isMissing ? `This report does not have the file “${path}”.` : '';
    const filters = JSON.stringify(
      /** @type {const} */ (['search', 'grade', 'rule', 'sort']).map((field) => urlState.get(field)),
    );
    if (filters !== this.#renderedFilters) this.#refresh();
    this.#renderedFilters = filters;
  }

  /**
   * Returns the URL changes that open the previous and the next file in table order.
   * @param {FileRecord} file
   */
  getAdjacentFiles(file) {
    const index = this.#filteredRows.findIndex((row) => row.file === file);
    return [index - 1, index + 1].map(
      (rowIndex) => this.#filteredRows[rowIndex] && getRowUrlChanges(this.#filteredRows[rowIndex]),
    );
  }

  /** @param {FileRecord} file */
  focusRow(file) {
    const index = this.#filteredRows.findIndex((row) => row.file === file);
    while (this.#body.rows.length <= index) this.#appendRows();
    (this.#body.rows[index]?.querySelector('a') ?? this.#search).focus();
  }

  /** @param {UrlChanges} changes */
  #updateFilters(changes) {
    urlState.update({ ...changes, file: '', finding: '' });
    this.syncWithUrl();
  }

  /**
   * Makes `button` toggle the filter `kind` between `value` and empty.
   * @param {'grade' | 'rule'} kind
   * @param {string} value
   * @param {HTMLButtonElement} button
   */
  #bindFilter(kind, value, button) {
    button.onclick = () => this.#updateFilters({ [kind]: urlState.get(kind) === value ? '' : value });
    this.#refreshCallbacks.push(() => setPressed(button, urlState.get(kind) === value));
    return button;
  }

  #createGradeFilters() {
    return [
      ['error', 'with errors'],
      ['warning', 'with warnings only'],
      ['passed', 'passed'],
    ].map(([grade, label]) => {
      const count = this.rows.filter((row) => row.grade === grade).length;
      return this.#bindFilter(
        'grade',
        grade,
        createElement(
          'button',
          { className: `tally ${grade}`, disabled: count === 0 && urlState.get('grade') !== grade },
          createElement('strong', {}, formatInteger(count)),
          `${count === 1 ? 'file' : 'files'} ${label}`,
        ),
      );
    });
  }

  /** @param {Report} report */
  #createRuleFilters({ rules }) {
    return Object.keys(rules)
      .map((rule) => ({ rule, files: this.rows.filter((row) => row.rules.includes(rule)).length }))
      .sort((a, b) => b.files - a.files)
      .map(({ rule, files }) =>
        this.#bindFilter(
          'rule',
          rule,
          createElement(
            'button',
            { className: 'chip', title: rules[rule].summary },
            `${rule} `,
            createSpan('dim', formatInteger(files)),
          ),
        ),
      );
  }

  /**
   * @param {Column} column
   * @param {string} label
   */
  #createColumnHeader(column, label) {
    const onclick = () => {
      const order = getSortOrder();
      const descending = order.column === column ? !order.descending : column !== 'path';
      this.#updateFilters({ sort: `${descending ? '-' : ''}${column}` });
    };
    const className =
      column === 'path' ? '' : `number ${column === 'targets' || column === 'vertices' ? 'size' : ''}`;
    const cell = createElement('th', { className }, createElement('button', { onclick }, label));
    this.#refreshCallbacks.push(() => {
      const order = getSortOrder();
      cell.ariaSort = order.column !== column ? null : order.descending ? 'descending' : 'ascending';
    });
    return cell;
  }

  #refresh() {
    const [grade, rule, search] = [urlState.get('grade'), urlState.get('rule'), urlState.get('search')];
    const { column, descending } = getSortOrder();
    if (this.#search.value !== search) this.#search.value = search;
    /** @type {(a: Row, b: Row) => number} */
    const compareAscending = (a, b) =>
      column === 'path' ? compareNames(a.path, b.path) : a[column] - b[column];
    this.#filteredRows = this.rows
      .filter((row) => (!grade || row.grade === grade) && (!rule || row.rules.includes(rule)))
      .filter((row) => matchesSearch(search, row.path))
      .sort(
        (a, b) =>
          (descending ? compareAscending(b, a) : compareAscending(a, b)) ||
          b.error - a.error ||
          b.warning - a.warning,
      );

    const all = formatCount(this.rows.length, 'file');
    setChildren(
      this.#count,
      this.#filteredRows.length < this.rows.length && `${formatInteger(this.#filteredRows.length)} of `,
      all,
    );
    const showAll = createElement('button', { className: 'chip' }, 'Show all files');
    showAll.onclick = () => {
      this.#updateFilters({ search: '', grade: '', rule: '' });
      this.#search.focus();
    };
    setChildren(this.#emptyNotice, ...(this.#filteredRows.length > 0 ? [] : ['No file matches. ', showAll]));
    for (const refresh of this.#refreshCallbacks) refresh();
    setChildren(this.#body);
    this.#appendRows();
  }

  #appendRows() {
    const rowCount = this.#body.rows.length;
    this.#body.append(...this.#filteredRows.slice(rowCount, rowCount + ROW_BATCH_SIZE).map(createTableRow));
    this.#moreButton.hidden = this.#body.rows.length === this.#filteredRows.length;
  }
}
