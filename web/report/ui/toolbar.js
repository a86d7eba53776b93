/** @import {DisplayOptions, RenderMode, Overlay} from '../view/pane_renderer.js' */
import { supportsColor } from '../view/pane_renderer.js';
import { createDiv, createElement, setPressed } from './dom.js';

/** @type {[RenderMode, string, string][]} */
const MODES = [
  ['shaded', 'Shaded', 'Lit by the normals in the file, as an engine shows it'],
  ['displacement', 'Displacement', 'How far each vertex has moved from neutral'],
  ['error', 'Shading error', 'How far the normals in the file are from following the surface'],
  ['lighting', 'Lighting', 'The normals in the file beside recomputed ones'],
  ['silhouette', 'Silhouette', 'What the outline gains and loses against neutral'],
];

/** @type {[Overlay, string, string][]} */
const OVERLAYS = [
  ['colour', 'Colour', 'Textures and colours in place of clay, in the Shaded and Lighting views'],
  ['marks', 'Marks', 'The vertices that the chosen finding is about'],
  ['neutral', 'Ghost', 'The neutral shape, see-through'],
  ['wireframe', 'Wireframe', 'The edges of the triangles'],
  ['bounds', 'Bounds', 'The boxes around the neutral mesh, this pose and all poses'],
  ['others', 'Other meshes', 'Meshes without targets, such as hair and clothes'],
  ['reference', 'Reference', 'The known-good file beside this one'],
];

/** Render mode and overlay buttons. They mutate `display`. */
export class Toolbar {
  /**
   * @param {DisplayOptions} display
   * @param {Overlay[]} unavailableOverlays Overlays that do not apply to this file.
   * @param {() => void} onChange
   */
  constructor(display, unavailableOverlays, onChange) {
    const createButton = (
      /** @type {[string, string, string]} */ [, label, title],
      /** @type {() => boolean} */ isActive,
      /** @type {() => void} */ change,
    ) => {
      const onclick = () => {
        change();
        onChange();
      };
      return { isActive, element: createElement('button', { title, onclick }, label) };
    };
    const modes = MODES.map((entry) =>
      createButton(
        entry,
        () => display.mode === entry[0],
        () => {
          display.mode = entry[0];
        },
      ),
    );
    const isShown = (/** @type {Overlay} */ overlay) =>
      display.overlays.has(overlay) && (overlay !== 'colour' || supportsColor(display.mode));
    const toggleOverlay = (/** @type {Overlay} */ overlay) => {
      if (isShown(overlay)) display.overlays.delete(overlay);
      else display.overlays.add(overlay);
      if (overlay === 'colour' && !supportsColor(display.mode)) display.mode = 'shaded';
    };
    const overlays = OVERLAYS.filter(([overlay]) => !unavailableOverlays.includes(overlay)).map((entry) =>
      createButton(
        entry,
        () => isShown(entry[0]),
        () => toggleOverlay(entry[0]),
      ),
    );
    this.buttons = [...modes, ...overlays];
    this.modes = createDiv('segments', ...modes.map(({ element }) => element));
    this.overlays = createDiv('toggles', ...overlays.map(({ element }) => element));
  }

  refresh() {
    for (const { element, isActive } of this.buttons) setPressed(element, isActive());
  }
}
