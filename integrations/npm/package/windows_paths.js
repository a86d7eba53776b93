// The program accepts only paths with one root and forward slashes. On Windows, each drive is a directory in that root:
// `C:\art` is `/C:/art`, and `\\server\art` is `/UNC:/server/art`.

/** @param {string} path */
export function toPosixPath(path) {
  return path
    .replaceAll('\\', '/')
    .replace(/^\/\/\?\/(?=[a-z]:)/i, '')
    .replace(/^\/\/(\?\/UNC\/)?/, '/UNC:/')
    .replace(/^([a-z]):(\/|$)/i, (_, drive) => `/${drive.toUpperCase()}:/`);
}

/** @param {string} argument */
export function toPosixArgument(argument) {
  const flag = /^--[a-z-]+=/.exec(argument)?.[0] ?? '';
  return flag + toPosixPath(argument.slice(flag.length));
}

/** @param {string} path */
export function toWindowsPath(path) {
  // A UNC server is not a directory, but path resolution visits each component.
  if (/^\/UNC:(\/[^/]*)?$/.test(path)) return '/';
  return path.replace(/^\/UNC:\//, '//').replace(/^\/([a-z]:)(\/|$)/i, '$1/');
}
