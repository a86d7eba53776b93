/** @import {FileRecord} from '../types.js' */

/**
 * Returns an id per finding that is stable across reports: its `key`, numbered if it repeats.
 * @param {FileRecord} file
 */
export function createBookmarks({ findings }) {
  /** @type {Map<string, number>} */
  const keyCounts = new Map();
  return findings.map(({ key }) => {
    const count = (keyCounts.get(key) ?? 0) + 1;
    keyCounts.set(key, count);
    return count > 1 ? `${key} (${count})` : key;
  });
}

/**
 * Returns the index of the bookmarked finding, else of one with the same rule and mesh, else -1.
 * @param {FileRecord} file
 * @param {string} bookmark
 */
export function findBookmarkIndex(file, bookmark) {
  const bookmarks = createBookmarks(file);
  const exact = bookmarks.indexOf(bookmark);
  return exact >= 0 ? exact : bookmarks.findIndex((item) => item.split(': ')[0] === bookmark.split(': ')[0]);
}
