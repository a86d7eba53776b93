import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

/** Bundles one page and records its input files in a depfile. */
export class PageBundler {
  /** @type {string[]} */
  #inputs = [];
  #base;

  /** @param {string} base The URL that file names are relative to. */
  constructor(base) {
    this.#base = base;
  }

  /** @param {string} name */
  #resolvePath(name) {
    return fileURLToPath(new URL(name, this.#base));
  }

  /** @param {string} name */
  readText(name) {
    this.#inputs.push(this.#resolvePath(name));
    return readFileSync(this.#resolvePath(name), 'utf8');
  }

  /**
   * Returns the minified script or style sheet `name`, with its imports inlined.
   * @param {string} name
   */
  bundle(name) {
    const { outputFiles, metafile } = buildSync({
      entryPoints: [this.#resolvePath(name)],
      bundle: true,
      minify: true,
      format: 'esm',
      target: 'es2022',
      legalComments: 'none',
      metafile: true,
      write: false,
    });
    this.#inputs.push(...Object.keys(metafile.inputs).map((input) => resolve(input)));
    return outputFiles[0].text;
  }

  /**
   * Writes `html` to `output`, and a depfile in Make's syntax to `output`.d.
   * @param {string} output
   * @param {string} html
   */
  writePage(output, html) {
    const [target, ...inputs] = [output, ...this.#inputs].map((path) => path.replaceAll(' ', '\\ '));
    writeFileSync(output, html);
    writeFileSync(`${output}.d`, `${target}: ${inputs.join(' ')}\n`);
  }
}
