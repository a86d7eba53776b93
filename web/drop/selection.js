// Maps the selected files to command-line arguments.

/** @import {NamedFile} from './types.js' */
import { formatCount } from '../report/ui/format.js';

/** Excludes the `._` AppleDouble files that macOS writes on foreign file systems. */
const isAsset = (/** @type {NamedFile} */ { name }) => /(^|\/)(?!\._)[^/]*\.(glb|gltf|vrm|fbx)$/i.test(name);
const isFbx = (/** @type {NamedFile} */ file) => isAsset(file) && /\.fbx$/i.test(file.name);
const isGltf = (/** @type {NamedFile} */ file) => isAsset(file) && !isFbx(file);
const isSidecar = (/** @type {NamedFile} */ { name }) => /\.(bin|png|jpe?g|webp|ktx2|toml)$/i.test(name);

/** @param {NamedFile[]} files */
const getTopLevelNames = (files) => [...new Set(files.map(({ name }) => name.split('/')[0]))];

/**
 * Adds buffers, textures and contracts to the `previous` selection. Any other file replaces it.
 * @param {NamedFile[]} previous
 * @param {NamedFile[]} added
 */
export function mergeSelection(previous, added) {
  const files = added.every(isSidecar) ? [...previous, ...added] : added;
  return [...new Map(files.map((file) => [file.name, file])).values()];
}

/**
 * Returns the path arguments. Without any asset, each file is listed so that it gets its own diagnostic.
 * A directory search skips FBX files, so those are named if they were chosen one by one, or if there is no glTF.
 * @param {NamedFile[]} files
 */
export function getPathsToCheck(files) {
  const names = getTopLevelNames(files);
  const fbxNames = files.filter(isFbx).map(({ name }) => name);
  if (!files.some(isGltf)) return fbxNames.length > 0 ? fbxNames : names;
  return names.length > 1 ? ['.', ...fbxNames.filter((name) => names.includes(name))] : names;
}

/**
 * Returns the `--reference` path: a single asset, or a directory whose assets are paired by name.
 * @param {NamedFile[]} files
 */
export function getReferencePath(files) {
  const assets = files.filter(isAsset);
  const names = getTopLevelNames(files);
  if (assets.length === 1) return assets[0].name;
  return names.length > 1 && assets.length > 0 ? '.' : names[0];
}

/**
 * Returns the name of the only top-level asset or directory, or undefined if there are several.
 * @param {NamedFile[]} files
 */
export function getSelectionName(files) {
  const names = getTopLevelNames(files.some(isAsset) ? files.filter(isAsset) : files);
  return names.length === 1 ? names[0] : undefined;
}

/** @param {NamedFile[]} files */
export function describeSelection(files) {
  const name = getSelectionName(files);
  if (!name) return formatCount(files.length, 'file');
  const others = getTopLevelNames(files).length - 1;
  return others > 0 ? `${name} and ${others} more` : name;
}
