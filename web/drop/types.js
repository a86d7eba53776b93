/** @typedef {{ name: string, data: Blob }} NamedFile `name` is the path relative to the selection root. */

/**
 * The files and options that the user selected.
 * @typedef {object} CheckOptions
 * @property {NamedFile[]} files
 * @property {NamedFile[]} references
 * @property {string} engine
 * @property {boolean} deep
 */

/** @typedef {{ error: string, help: string }} Failure */
/** @typedef {{ done: number, total: number, unit: string }} Progress */

/**
 * @typedef {object} CheckResult
 * @property {string[]} repairable The paths of the files that have a finding with a repair.
 * @property {string[]} notes
 * @property {NamedFile[]} written The report.
 * @property {string[]} unreadable Files that the browser failed to read.
 */

/**
 * @typedef {object} RepairedFile
 * @property {string} path
 * @property {{ mesh: string, text: string }[]} changes
 * @property {{ severity: string, message: string, reason: string, fixable: string }[]} remaining
 * @property {Failure} [failure]
 */

/** @typedef {{ files: RepairedFile[], written: NamedFile[] }} RepairResult */

export {};
