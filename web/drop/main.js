/** @import {CheckResult, CheckOptions, NamedFile} from './types.js' */
import { createDiv, createElement, setChildren, renderMessage } from '../report/ui/dom.js';
import { formatSentence } from '../report/ui/format.js';
import { checkFiles, listEngines } from './checker.js';
import { watchDrags } from './drop_zones.js';
import { downloadFile, listDroppedFiles, toNamedFiles } from './files.js';
import { createButton, createFailureNotice, createProgressNotice } from './notices.js';
import { RepairDialog } from './repair_dialog.js';
import { ReportFrame } from './report_frame.js';
import { describeSelection, mergeSelection, getSelectionName } from './selection.js';

/** @typedef {'files' | 'references'} Slot */

/** @type {(id: string) => any} */
const getElement = (id) => document.getElementById(id);

class App {
  /** @type {Record<Slot, NamedFile[]>} */
  #selectedFiles = { files: [], references: [] };
  #job = new AbortController();
  #report = new ReportFrame();

  constructor() {
    for (const slot of /** @type {Slot[]} */ (['files', 'references'])) {
      for (const picker of getElement(slot).querySelectorAll('button[data-picks]')) {
        picker.onclick = () => this.#openFilePicker(slot, picker.dataset.picks === 'directory');
      }
    }
    // The compact layout hides the hints, so expose them as tooltips.
    for (const hint of document.querySelectorAll('.hint'))
      hint.parentElement?.setAttribute('title', hint.textContent);
    getElement('forget').onclick = () => {
      this.#selectedFiles.references = [];
      this.#runCheck();
      getElement('references').querySelector('[data-picks]').focus();
    };
    getElement('engine').onchange = getElement('deep').onchange = () => this.#runCheck();
    getElement('toggle').onclick = () => this.#showOptions(getElement('toggle').ariaExpanded !== 'true');
    watchDrags(getElement('zones'), (slot, transfer) =>
      this.#handleDrop(/** @type {Slot} */ (slot), transfer),
    );
  }

  async start() {
    try {
      const { engines } = await listEngines();
      getElement('engine').append(...engines.map(({ id, name }) => new Option(name, id)));
      getElement('starting').remove();
    } catch (failure) {
      const { error, message } = /** @type {any} */ (failure);
      getElement('starting').textContent =
        `This browser cannot run morphlint; try a current one. (${error ?? message})`;
    }
  }

  /** @returns {CheckOptions} */
  get #checkOptions() {
    return { ...this.#selectedFiles, engine: getElement('engine').value, deep: getElement('deep').checked };
  }

  /** @param {boolean} shown Narrow screens show either the options or the report. */
  #showOptions(shown) {
    getElement('toggle').ariaExpanded = String(shown);
  }

  /**
   * @param {Slot} slot
   * @param {boolean} isDirectory
   */
  #openFilePicker(slot, isDirectory) {
    const input = getElement('picker');
    input.value = '';
    input.webkitdirectory = isDirectory;
    input.onchange = () => input.files.length > 0 && this.#addFiles(slot, toNamedFiles(input.files));
    input.click();
  }

  /**
   * @param {Slot} slot
   * @param {DataTransfer} transfer
   */
  async #handleDrop(slot, transfer) {
    const { signal } = this.#startJob();
    this.#showResult(createProgressNotice('Listing the files').element);
    try {
      const files = await listDroppedFiles(transfer);
      if (files.length === 0) throw new Error('that folder is empty');
      if (!signal.aborted) this.#addFiles(slot, files);
    } catch (failure) {
      const back = createButton('Back', () => this.#runCheck());
      if (!signal.aborted) this.#showResult(createFailureNotice(/** @type {Error} */ (failure), back));
    }
  }

  /**
   * @param {Slot} slot
   * @param {NamedFile[]} files
   */
  #addFiles(slot, files) {
    this.#selectedFiles[slot] = mergeSelection(this.#selectedFiles[slot], files);
    this.#runCheck();
  }

  /** Aborts the running job, clears its results, and returns a new AbortController. */
  #startJob() {
    this.#job.abort();
    this.#report.release();
    getElement('repair').disabled = getElement('save').disabled = true;
    getElement('repair').textContent = 'Repair';
    this.#showOptions(false);
    return (this.#job = new AbortController());
  }

  /** @param {...HTMLElement} content If empty, the start screen is shown. */
  #showResult(...content) {
    const focused = document.activeElement;
    const hadFocus = getElement('result').contains(focused);
    document.body.classList.toggle('first', content.length === 0);
    setChildren(getElement('result'), ...content);
    if (hadFocus) (getElement('result').querySelector('button') ?? getElement('result')).focus();
    else if (getElement('options').contains(focused)) getElement('toggle').focus(); // narrow screens only
  }

  #renderOptions() {
    const { files, references, engine, deep } = this.#checkOptions;
    for (const [slot, selected] of Object.entries(this.#selectedFiles)) {
      const name = selected.length > 0 ? describeSelection(selected) : '';
      Object.assign(getElement(slot).querySelector('output'), { value: name, title: name });
    }
    getElement('forget').hidden = references.length === 0;
    const options = [
      references.length > 0 && `against ${describeSelection(references)}`,
      engine && getElement('engine').selectedOptions[0].text,
      deep && 'deep',
    ];
    getElement('summary').textContent = options.filter(Boolean).join(', ');
    document.title = files.length > 0 ? `${describeSelection(files)} · morphlint` : 'morphlint';
  }

  async #runCheck() {
    const checkOptions = this.#checkOptions;
    const job = this.#startJob();
    this.#renderOptions();
    if (checkOptions.files.length === 0) return this.#showResult();
    const progress = createProgressNotice(
      `${checkOptions.deep ? 'Searching the poses of' : 'Checking'} ${describeSelection(checkOptions.files)}`,
      createButton('Cancel', () => this.#cancelJob()),
    );
    this.#showResult(progress.element);
    try {
      this.#showReport(
        checkOptions,
        await checkFiles(checkOptions, { signal: job.signal, onProgress: progress.update }),
      );
    } catch (failure) {
      if (!job.signal.aborted) this.#showResult(createFailureNotice(/** @type {Error} */ (failure)));
    }
  }

  #cancelJob() {
    this.#job.abort();
    const buttons = [createButton('Start again', () => this.#runCheck())];
    if (getElement('deep').checked)
      buttons.unshift(createButton('Check without the deep search', () => getElement('deep').click()));
    this.#showResult(
      createDiv(
        'notice',
        createElement('h2', { role: 'status' }, 'Cancelled'),
        createDiv('buttons', ...buttons),
      ),
    );
  }

  /**
   * @param {CheckOptions} checkOptions
   * @param {CheckResult} result
   */
  #showReport(checkOptions, { written: [report], repairable, notes, unreadable }) {
    const stale = unreadable.map(
      (name) => `\`${name}\` has changed or gone since you chose it, so choose it again`,
    );
    const noteItems = [...stale, ...notes].map((text) =>
      createElement('li', {}, ...renderMessage(formatSentence(text))),
    );
    this.#showResult(
      createElement('ul', { className: 'run-notes scroll' }, ...noteItems),
      this.#report.open(report.data, describeSelection(checkOptions.files)),
    );
    const stem = (getSelectionName(checkOptions.files) ?? 'files').replace(/\.\w+$/, '');
    Object.assign(getElement('save'), {
      disabled: false,
      onclick: () => downloadFile({ name: `${stem}-report.html`, data: report.data }),
    });
    Object.assign(getElement('repair'), {
      disabled: repairable.length === 0,
      textContent: repairable.length > 0 ? 'Repair' : 'No repairs',
      onclick: () => new RepairDialog(checkOptions, repairable),
    });
  }
}

new App().start();
