/** @import {CheckOptions, NamedFile, RepairResult, RepairedFile} from './types.js' */
import { createDiv, createElement, setChildren, renderMessage, createSpan } from '../report/ui/dom.js';
import { formatSentence } from '../report/ui/format.js';
import { repairFiles } from './checker.js';
import { downloadFile, createZip } from './files.js';
import { createButton, createFailureNotice, createProgressNotice } from './notices.js';
import { getSelectionName } from './selection.js';

/**
 * @param {string} grade
 * @param {string} label
 * @param {string} text
 * @param {string} [detail]
 */
const createEntry = (grade, label, text, detail) =>
  createElement(
    'li',
    {},
    createSpan(`badge ${grade}`, label),
    createDiv(
      '',
      ...renderMessage(formatSentence(text)),
      detail && createElement('p', { className: 'dim' }, ...renderMessage(formatSentence(detail))),
    ),
  );

/**
 * Returns why `finding` was not repaired. For an unsafe repair, names the dialog's checkbox instead of `--unsafe`.
 * @param {RepairedFile['remaining'][number]} finding
 * @param {boolean} allowsUnsafe
 */
const formatReason = ({ fixable, reason }, allowsUnsafe) =>
  fixable === 'unsafe' && !allowsUnsafe
    ? 'its repair is heuristic; ticking the box below applies it'
    : reason;

/**
 * @param {RepairedFile} file
 * @param {boolean} allowsUnsafe
 */
const createFileSection = ({ path, changes, remaining, failure }, allowsUnsafe) =>
  createElement(
    'section',
    {},
    createElement('h3', {}, path),
    createElement(
      'ul',
      {},
      failure && createEntry('error', 'failed', failure.error, failure.help),
      ...changes.map(({ mesh, text }) => createEntry('passed', 'fixed', `${mesh}: ${text}`)),
      ...remaining.map((finding) =>
        createEntry(finding.severity, 'left', finding.message, formatReason(finding, allowsUnsafe)),
      ),
    ),
  );

/**
 * Returns the single written file, or a zip archive of several with their relative paths.
 * @param {NamedFile[]} written
 * @param {string} title
 */
async function createDownloadFile(written, title) {
  if (written.length > 1) {
    return { name: `${title.replace(/\.\w+$/, '')}-repaired.zip`, data: await createZip(written) };
  }
  const [{ name, data }] = written;
  return { name: name.replace(/^.*\//, '').replace(/(\.\w+)?$/, '-repaired$1'), data };
}

/** Repairs copies of the files, lists the changes, and offers the result for download. */
export class RepairDialog {
  #job = new AbortController();
  #body = createDiv('scroll');
  #downloadArea = createDiv('offer');
  #unsafeCheckbox = createElement('input', { type: 'checkbox', onchange: () => this.#runRepair() });

  /**
   * @param {CheckOptions} checkOptions
   * @param {string[]} paths The files to repair.
   */
  constructor(checkOptions, paths) {
    this.checkOptions = checkOptions;
    this.paths = paths;
    const close = createButton('Close', () => dialog.close());
    const dialog = createElement(
      'dialog',
      { ariaLabel: 'Repair' },
      createElement('header', {}, createElement('h2', {}, 'Repair'), close),
      createElement(
        'p',
        { className: 'dim' },
        'Your own files stay as they are.',
        checkOptions.deep && ' What the deep search finds is not repaired, and not listed here.',
      ),
      this.#body,
      createElement(
        'footer',
        {},
        createElement('label', {}, this.#unsafeCheckbox, 'Also make repairs that rest on a guess'),
        this.#downloadArea,
      ),
    );
    dialog.onclose = () => {
      this.#job.abort();
      dialog.remove();
    };
    document.body.append(dialog);
    dialog.showModal();
    this.#runRepair();
  }

  async #runRepair() {
    this.#job.abort();
    const { signal } = (this.#job = new AbortController());
    const progress = createProgressNotice('Repairing');
    setChildren(this.#body, progress.element);
    setChildren(this.#downloadArea);
    try {
      const options = { only: this.paths, unsafe: this.#unsafeCheckbox.checked };
      const result = await repairFiles(this.checkOptions, options, { signal, onProgress: progress.update });
      const downloadButton = await this.#createDownloadButton(result);
      signal.throwIfAborted();
      setChildren(this.#body, ...result.files.map((file) => createFileSection(file, options.unsafe)));
      setChildren(this.#downloadArea, downloadButton);
    } catch (failure) {
      if (!signal.aborted) setChildren(this.#body, createFailureNotice(/** @type {Error} */ (failure)));
    }
  }

  /** @param {RepairResult} result */
  async #createDownloadButton({ files, written }) {
    const changes = files.flatMap((file) => (file.failure ? [] : file.changes)).length;
    if (changes === 0) return createElement('p', { role: 'status' }, 'Nothing was repaired.');
    const file = await createDownloadFile(written, getSelectionName(this.checkOptions.files) ?? 'files');
    const downloadButton = createButton(`Download ${file.name}`, () => downloadFile(file));
    downloadButton.classList.add('primary');
    return downloadButton;
  }
}
