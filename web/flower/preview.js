// Nests and builds the design after each change, and shows the result in the viewport.
import { Viewport } from './viewport.js';
import { getElement } from './settings.js';

/** @import {Generator} from './generator.js' */
/** @import {History} from './history.js' */
/** @import {Recipe} from './settings.js' */
/** @typedef {{recipe: Recipe, glb?: ArrayBuffer, cutting?: number[], failure?: Error}} BuildResult */

export class Preview {
  #generator;
  #history;
  #onBuilt;
  /** @type {Viewport | undefined} */
  #viewport;
  /** @type {BuildResult | undefined} */
  #result;
  #queue = Promise.resolve();

  /**
   * @param {Generator} generator
   * @param {History} history
   * @param {(result: BuildResult) => void} onBuilt
   */
  constructor(generator, history, onBuilt) {
    this.#generator = generator;
    this.#history = history;
    this.#onBuilt = onBuilt;
    history.addEventListener('change', () => this.waitForBuild());
    this.waitForBuild();
  }

  /** Resolves with the build result of the current design, once it is displayed. */
  async waitForBuild() {
    getElement('stage').ariaBusy = 'true';
    await (this.#queue = this.#queue.then(() => this.#buildLatest()));
    return /** @type {BuildResult} */ (this.#result);
  }

  /** Skips designs that were superseded while the generator was busy. */
  async #buildLatest() {
    while (this.#result?.recipe !== this.#history.design.recipe) {
      const design = this.#history.design;
      const { recipe, unnested } = design;
      try {
        if (unnested !== undefined && recipe.whorls.length > 0) {
          const nested = await this.#generator.nest(recipe, unnested);
          this.#history.amend(design, { recipe: nested.recipe, palette: design.palette });
          continue;
        }
        this.#result = { recipe, ...(recipe.whorls.length > 0 && (await this.#generator.build(recipe))) };
      } catch (error) {
        this.#result = { recipe, failure: /** @type {Error} */ (error) };
      }
      await this.#show(this.#result);
    }
    getElement('stage').ariaBusy = 'false';
  }

  /** @param {BuildResult} result */
  async #show(result) {
    try {
      await (this.#viewport ??= new Viewport()).show(result.glb);
    } catch (error) {
      result.failure ??= new Error(`this browser cannot show the flower, though it can save it (${error})`);
    }
    this.#onBuilt(result);
  }
}
