// File input (drops, pickers) and output (downloads).

/** @import {NamedFile} from './types.js' */
import { zipSync } from 'fflate';
import { createElement } from '../report/ui/dom.js';

/**
 * @param {any} handle A FileSystemHandle.
 * @param {string} name
 * @returns {Promise<NamedFile[]>}
 */
async function listHandleFiles(handle, name) {
  if (handle.kind === 'file') return [{ name, data: await handle.getFile() }];
  const children = [];
  for await (const child of handle.values()) children.push(child);
  return listChildFiles(children, name, listHandleFiles);
}

/**
 * @param {any} entry A FileSystemEntry.
 * @param {string} name
 * @returns {Promise<NamedFile[]>}
 */
async function listEntryFiles(entry, name) {
  if (entry.isFile) return [{ name, data: await new Promise(entry.file.bind(entry)) }];
  const reader = entry.createReader();
  const children = [];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length > 0;) {
    children.push(...batch);
  }
  return listChildFiles(children, name, listEntryFiles);
}

/**
 * @param {{ name: string }[]} children
 * @param {string} directory
 * @param {typeof listEntryFiles} listFiles
 */
async function listChildFiles(children, directory, listFiles) {
  const included = children.filter(({ name }) => name !== '.git');
  return (await Promise.all(included.map((child) => listFiles(child, `${directory}/${child.name}`)))).flat();
}

/** @param {DataTransferItem & { getAsFileSystemHandle?: () => Promise<unknown> }} item */
async function listItemFiles(item) {
  const entry = item.webkitGetAsEntry();
  if (!entry?.isDirectory) return toNamedFiles([/** @type {File} */ (item.getAsFile())]);
  // Chromium cannot list a FileSystemEntry on file: URLs. Other browsers lack FileSystemHandle.
  return item.getAsFileSystemHandle
    ? listHandleFiles(await item.getAsFileSystemHandle(), entry.name)
    : listEntryFiles(entry, entry.name);
}

/**
 * Lists the dropped files recursively. Must be called during the drop event, while the items are valid.
 * @param {DataTransfer} transfer
 */
export async function listDroppedFiles(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === 'file');
  return (await Promise.all(items.map(listItemFiles))).flat();
}

/** @param {Iterable<File>} files */
export const toNamedFiles = (files) =>
  [...files].map((data) => ({ name: data.webkitRelativePath || data.name, data }));

/** @param {NamedFile[]} files */
export async function createZip(files) {
  const entries = files.map(async ({ name, data }) => [name, new Uint8Array(await data.arrayBuffer())]);
  const archive = zipSync(Object.fromEntries(await Promise.all(entries)), { level: 0 });
  return new Blob([/** @type {Uint8Array<ArrayBuffer>} */ (archive)]);
}

let lastDownloadUrl = '';

/** @param {NamedFile} file */
export function downloadFile({ name, data }) {
  URL.revokeObjectURL(lastDownloadUrl);
  // Without a MIME type, a browser may append a file extension.
  lastDownloadUrl = URL.createObjectURL(new Blob([data], { type: 'application/octet-stream' }));
  createElement('a', { href: lastDownloadUrl, download: name }).click();
}
