/** @import {FileRecord, Severity} from '../types.js' */
import { createSpan } from './dom.js';

/** @type {Severity[]} */
export const SEVERITIES = ['error', 'warning', 'info'];

/**
 * Formats with thousands separators.
 * @param {number} number
 */
export const formatInteger = (number) => number.toLocaleString('en');

/**
 * @param {number} number
 * @param {string} singular
 */
export const formatCount = (number, singular, plural = `${singular}s`) =>
  `${formatInteger(number)} ${number === 1 ? singular : plural}`;

/**
 * Capitalizes the first word, unless it is a name such as glTF or three.js.
 * @param {string} text
 */
export const capitalize = (text) => text.replace(/^[a-z](?=[a-z]*[ ,:])/, (first) => first.toUpperCase());

/**
 * Capitalizes `text` and adds a final period if needed.
 * @param {string} text
 */
export const formatSentence = (text) => capitalize(text).replace(/[^.?!]$/, '$&.');

const MAX_UNSPLIT_NAME_LENGTH = 24;

/**
 * Counts the leading tokens common to all `lists`, excluding any list's last token.
 * @param {string[][]} lists
 */
function countCommonPrefix(lists) {
  return lists[0].findIndex((word, index) =>
    lists.some((list) => list[index] !== word || index === list.length - 1),
  );
}

/**
 * Returns a function that splits a name into [common prefix, stem, common suffix]. Exporters add mesh and deformer
 * names to every target name. Names are not split if all are short.
 * @param {string[]} names
 * @returns {(name: string) => string[]}
 */
export function createNameSplitter(names) {
  const splitWords = (/** @type {string} */ name) => name.split(/([_.:| ])/);
  const lists = [...new Set(names)].map(splitWords);
  if (lists.length < 2 || names.every((name) => name.length <= MAX_UNSPLIT_NAME_LENGTH))
    return (name) => ['', name, ''];
  const start = countCommonPrefix(lists);
  const end = countCommonPrefix(lists.map((list) => list.slice(start).reverse()));
  return (name) => {
    const words = splitWords(name);
    const last = words.length - end;
    return [words.slice(0, start), words.slice(start, last), words.slice(last)].map((tokens) =>
      tokens.join(''),
    );
  };
}

/**
 * Whether `name` contains every word of `search`, ignoring case and separators: "jaw open" matches `Open_Jaw`.
 * @param {string} search
 * @param {string} name
 */
export function matchesSearch(search, name) {
  const splitWords = (/** @type {string} */ text) => text.toLowerCase().split(/[\s_-]+/);
  const joined = splitWords(name).join('');
  return splitWords(search).every((word) => joined.includes(word));
}

/**
 * Formats a length in mm or m.
 * @param {number} meters
 */
export function formatLength(meters) {
  const [value, unit] = meters < 0.9995 ? [meters * 1000, 'mm'] : [meters, 'm'];
  return `${value.toLocaleString('en', { maximumSignificantDigits: value < 100 ? 2 : 3 })} ${unit}`;
}

/**
 * Counts the findings of `file` that have `severity`.
 * @param {FileRecord} file
 * @param {Severity} severity
 */
export const countFindings = (file, severity) =>
  file.findings.filter((finding) => finding.severity === severity).length;

/**
 * Creates an icon that distinguishes severities by shape as well as color.
 * @param {Severity | 'passed'} grade
 */
export const createSeverityIcon = (grade) =>
  Object.assign(createSpan(`sign ${grade}`), { role: 'img', ariaLabel: grade, title: grade });

/**
 * Creates a count badge per severity in `files`, or a single "no findings" badge.
 * @param {FileRecord[]} files
 */
export function createBadges(files) {
  const found = SEVERITIES.flatMap((severity) => {
    const count = files.reduce((sum, file) => sum + countFindings(file, severity), 0);
    return count > 0
      ? [createSpan(`badge ${severity}`, formatCount(count, severity === 'info' ? 'note' : severity))]
      : [];
  });
  return found.length > 0 ? found : [createSpan('badge passed', 'no findings')];
}
