/* global addToLibrary, Module, UTF8ToString */

// Linked into the ES module, whose caller may listen as a directory is checked.
addToLibrary({
  showProgress__deps: ['$UTF8ToString'],
  showProgress__sig: 'vppp',
  showProgress: (done, total, unit) => Module.onProgress?.(done, total, UTF8ToString(unit)),
});
