// Runs in the browser. Each engine adapter passes `registerEngine` a function `loadModel(text)`, which returns the
// target `names`, `setWeight(target, weight)`, `draw(x, y)` and `close()`. Engines with npm helpers add
// `applyBounds()`, `driveCorrectives(rules)` and `weights()`. Any clip is playing. The camera is orthographic and
// looks at (x, y) along -Z.

export const DECODER_PATH = '/node_modules/three/examples/jsm/libs/draco/gltf/';
export const VIEW_HALF_EXTENT = 4;
const CANVAS_SIZE = 32;

export const canvas = Object.assign(document.createElement('canvas'), {
  width: CANVAS_SIZE,
  height: CANVAS_SIZE,
});
export const CONTEXT_ATTRIBUTES = { antialias: false, preserveDrawingBuffer: true, alpha: false };

function readPixels() {
  const context = new OffscreenCanvas(CANVAS_SIZE, CANVAS_SIZE).getContext('2d', {
    willReadFrequently: true,
  });
  context.drawImage(canvas, 0, 0);
  return [...context.getImageData(0, 0, CANVAS_SIZE, CANVAS_SIZE).data.filter((_, index) => index % 4 < 3)];
}

/** Defines the global functions that tests call through `page.evaluate`. */
export function registerEngine(loadModel) {
  globalThis.renderAsset = async (text) => {
    let model;
    try {
      model = await loadModel(text);
      await model.draw(0, 0);
      return { pixels: readPixels(), names: model.names };
    } catch (error) {
      return { exception: String(error) };
    } finally {
      model?.close();
    }
  };

  /** Scales the mesh to cover every view after the first frame. Returns whether each view still draws it. */
  globalThis.probeCulling = async (text, scaleTarget, edges) => {
    const model = await loadModel(text);
    await model.draw(0, 0);
    model.setWeight(scaleTarget, 4000);
    const drawn = [];
    for (const { axis, side, position } of edges) {
      const center = position + side * VIEW_HALF_EXTENT;
      await model.draw(axis === 0 ? center : 0, axis === 1 ? center : 0);
      drawn.push(readPixels().some((value) => value > 0));
    }
    model.close();
    return drawn;
  };

  /** Whether the mesh is drawn at (x, y) with all weights at 1, before and after `applyBounds`. */
  globalThis.probeBoundsHelper = async (text, x, y) => {
    const model = await loadModel(text);
    await model.draw(0, 0);
    JSON.parse(text).meshes[0].weights.forEach((_, target) => model.setWeight(target, 1));
    const isDrawn = async () => {
      await model.draw(x, y);
      return readPixels().some((value) => value > 0);
    };
    const result = { before: await isDrawn(), applied: model.applyBounds(), after: await isDrawn() };
    model.close();
    return result;
  };

  /** Returns the weights after applying `rules` to the default weights, or the error message. */
  globalThis.applyCorrectives = async (text, rules) => {
    const model = await loadModel(text);
    try {
      model.driveCorrectives(rules)();
      return model.weights();
    } catch (error) {
      return error.message;
    } finally {
      model.close();
    }
  };
}
