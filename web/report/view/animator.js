/** Runs one `requestAnimationFrame` loop. Starting another cancels the current one. */
export class Animator {
  #frameRequest = 0;

  /**
   * Calls `onFrame` with the elapsed seconds on each frame, until it returns false.
   * @param {(seconds: number) => boolean} onFrame
   */
  run(onFrame) {
    this.stop();
    const start = performance.now();
    const tick = () => {
      if (onFrame((performance.now() - start) / 1000)) this.#frameRequest = requestAnimationFrame(tick);
    };
    tick();
  }

  /**
   * Animates from 0 to 1 with smoothstep, or jumps to 1 under `prefers-reduced-motion`.
   * @param {number} duration In seconds.
   * @param {(fraction: number) => void} onFrame
   */
  ease(duration, onFrame) {
    const reducedMotion = matchMedia('(prefers-reduced-motion: reduce)').matches;
    this.run((seconds) => {
      const t = reducedMotion ? 1 : Math.min(seconds / duration, 1);
      onFrame(t * t * (3 - 2 * t));
      return t < 1;
    });
  }

  stop() {
    cancelAnimationFrame(this.#frameRequest);
  }
}
