// Undo and redo history of the design, persisted in localStorage.
import { createEmptyDesign } from './design.js';
import { loadValue, storeValue } from './storage.js';

/** @import {Design} from './design.js' */

const MAX_STATES = 200;

export class History extends EventTarget {
  /** @type {{states: Design[], at: number}} */
  #timeline = loadValue('history') ?? { states: [createEmptyDesign()], at: 0 };
  /** @type {unknown} */
  #gesture;

  get design() {
    return this.#timeline.states[this.#timeline.at];
  }

  /** @param {-1 | 1} step */
  canMove(step) {
    return this.#timeline.at + step in this.#timeline.states;
  }

  /** @param {-1 | 1} step Undo is -1. */
  move(step) {
    if (!this.canMove(step)) return;
    this.endGesture();
    this.#timeline.at += step;
    this.#saveAndNotify();
  }

  /**
   * @param {(copy: Design) => void} change Mutates a copy of the current design.
   * @param {unknown} [gesture] Consecutive edits with the same `gesture` form one undo step.
   */
  edit(change, gesture) {
    const design = structuredClone(this.design);
    change(design);
    if (JSON.stringify(design) === JSON.stringify(this.design)) return;
    const isSameGesture = gesture !== undefined && gesture === this.#gesture;
    const states = [
      ...this.#timeline.states.slice(0, this.#timeline.at + (isSameGesture ? 0 : 1)),
      design,
    ].slice(-MAX_STATES);
    this.#timeline = { states, at: states.length - 1 };
    this.#gesture = gesture;
    this.#saveAndNotify();
  }

  endGesture() {
    this.#gesture = undefined;
  }

  /**
   * Replaces `state` with `completed` without adding an undo step.
   * @param {Design} state
   * @param {Design} completed
   */
  amend(state, completed) {
    this.#timeline.states = this.#timeline.states.map((other) => (other === state ? completed : other));
    this.#saveAndNotify();
  }

  #saveAndNotify() {
    storeValue('history', this.#timeline);
    this.dispatchEvent(new Event('change'));
  }
}
