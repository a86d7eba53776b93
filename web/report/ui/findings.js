/** @import {FileRecord, Finding, RuleDescription} from '../types.js' */
import {
  createDiv,
  createElement,
  setChildren,
  createNotice,
  renderMessage,
  scrollToItem,
  setPressed,
  createSpan,
} from './dom.js';
import { capitalize, formatSentence, createSeverityIcon } from './format.js';

const MAX_LISTED_MESHES = 3;

const REPAIR_HINTS = {
  no: '',
  safe: '`morphlint fix` can repair this.',
  unsafe: '`morphlint fix --unsafe` can try a repair. Look at the result.',
};

/** @param {Finding} finding */
const getQuotedNames = ({ meshName, targetNames }) => [meshName ?? '', ...targetNames];

/** @param {Finding} finding */
const renderHeadline = (finding) => renderMessage(capitalize(finding.message), getQuotedNames(finding));

/** @param {Finding} finding */
const renderMeshName = ({ mesh, meshName }) => createElement('bdi', {}, meshName ?? `mesh ${mesh}`);

/**
 * @param {Finding} finding
 * @param {RuleDescription | undefined} rule
 * @param {HTMLElement[]} targetButtons
 */
function renderDetails(finding, rule, targetButtons) {
  const renderParagraph = (/** @type {string} */ text) =>
    createElement('p', {}, ...renderMessage(formatSentence(text), getQuotedNames(finding)));
  const repair = finding.suggestsFix ? '' : REPAIR_HINTS[finding.fixable];
  const helpTexts = [finding.help, repair].filter(Boolean);
  return [
    ...finding.notes.map(renderParagraph),
    createDiv('chips', ...targetButtons),
    helpTexts.length > 0 &&
      createDiv(
        `remedy fix-${finding.fixable}`,
        createElement('h4', {}, 'What to do'),
        ...helpTexts.map(renderParagraph),
      ),
    rule &&
      createElement(
        'details',
        {},
        createElement('summary', {}, 'About this rule'),
        renderParagraph(rule.harm),
        rule.silent && createElement('h4', {}, 'What it lets pass'),
        rule.silent && renderParagraph(rule.silent),
      ),
  ];
}

/** The findings of one cause. Shows one at a time, with a button per mesh. */
class FindingCard {
  #message = createSpan('sentence');
  #details = createDiv('details');

  /**
   * @param {Map<number, Finding>} findings By index, most severe first.
   * @param {RuleDescription | undefined} rule
   * @param {(index: number) => void} onSelect
   */
  constructor(findings, rule, onSelect) {
    const [[first, primaryFinding]] = findings;
    this.findings = findings;
    this.rule = rule;
    this.primaryFinding = primaryFinding;
    const meshFindings = [...findings].filter(([, { mesh }]) => mesh !== null);
    const names = meshFindings
      .slice(0, MAX_LISTED_MESHES)
      .flatMap(([, finding], index) => [index > 0 ? ', ' : ' · ', renderMeshName(finding)]);
    const more =
      meshFindings.length > MAX_LISTED_MESHES && ` and ${meshFindings.length - MAX_LISTED_MESHES} more`;
    this.headline = createElement(
      'button',
      { className: 'headline', onclick: () => onSelect(first) },
      createSeverityIcon(primaryFinding.severity),
      this.#message,
      createSpan('where', primaryFinding.rule, ...names, more),
    );
    this.meshButtons = new Map(
      (findings.size > 1 ? [...findings] : []).map(([index, finding]) => [
        index,
        createElement(
          'button',
          { className: 'chip', onclick: () => onSelect(index) },
          createSeverityIcon(finding.severity),
          ' ',
          finding.mesh === null ? 'Whole file' : renderMeshName(finding),
        ),
      ]),
    );
    this.meshes = createDiv('chips meshes', ...this.meshButtons.values());
    this.element = createElement(
      'li',
      { className: `finding ${primaryFinding.severity}` },
      this.headline,
      this.meshes,
      this.#details,
    );
  }

  /**
   * Expands the card if it contains finding `index`; otherwise collapses it.
   * @param {number} index
   * @param {HTMLElement[]} targetButtons
   */
  show(index, targetButtons) {
    const finding = this.findings.get(index);
    this.headline.ariaExpanded = String(finding !== undefined);
    this.meshes.hidden = this.#details.hidden = !finding;
    for (const [findingIndex, button] of this.meshButtons) setPressed(button, findingIndex === index);
    setChildren(this.#message, ...renderHeadline(finding ?? this.primaryFinding));
    setChildren(this.#details, ...(finding ? renderDetails(finding, this.rule, targetButtons) : []));
  }
}

/** An accordion of a file's findings, grouped by cause. */
export class FindingList {
  /** @type {HTMLElement | undefined} */
  openHeadline;
  #missingNotice = createElement('p', { className: 'empty', role: 'status' });

  /**
   * @param {FileRecord} file
   * @param {Record<string, RuleDescription>} rules
   * @param {(index: number) => void} onSelect
   */
  constructor(file, rules, onSelect) {
    this.cards = file.causes.map((cause) => {
      const findings = new Map(cause.map((index) => [index, file.findings[index]]));
      return new FindingCard(findings, rules[file.findings[cause[0]].rule], onSelect);
    });
    const emptyNotice =
      file.targets > 0
        ? createNotice(
            'Nothing to report',
            'Every target passed. The contact sheet shows them all at a glance.',
          )
        : createNotice(
            'No morph targets',
            'If this file should have shape keys, the export has dropped them.',
          );
    this.element = createElement(
      'section',
      { className: 'panel findings', ariaLabel: 'Findings' },
      createElement('header', {}, createElement('h2', {}, 'Findings')),
      this.#missingNotice,
      this.cards.length > 0
        ? createElement('ol', { className: 'scroll' }, ...this.cards.map(({ element }) => element))
        : emptyNotice,
    );
  }

  /**
   * @param {number} index
   * @param {HTMLElement[]} targetButtons
   */
  open(index, targetButtons) {
    for (const card of this.cards) card.show(index, targetButtons);
    const card = this.cards.find(({ findings }) => findings.has(index));
    this.openHeadline = card?.headline;
    if (card) scrollToItem(card.element);
  }

  /** @param {string} bookmark The bookmark that was not found, or empty to clear the notice. */
  showMissingNotice(bookmark) {
    this.#missingNotice.textContent = bookmark && `This report does not have the finding “${bookmark}”.`;
  }
}
