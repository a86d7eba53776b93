// Scene helpers shared by the preview and the thumbnails.
import { DirectionalLight, HemisphereLight, Mesh, Scene } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

/** Creates a scene whose white lights sum to about 1 on a petal, so that colors match the inputs. */
export function createLitScene() {
  const sun = new DirectionalLight('#ffffff', 1.7);
  sun.position.set(-0.3, 0.6, 0.5);
  return { sun, scene: new Scene().add(sun, new HemisphereLight('#ffffff', '#e0e0e0', 1.9)) };
}

/** @param {ArrayBuffer} glb */
export const parseGlb = (glb) => new GLTFLoader().parseAsync(glb, '');

/** @param {import('three').Object3D} model */
export const getMeshes = (model) =>
  model.getObjectsByProperty('isMesh', true).filter((part) => part instanceof Mesh);

/** @param {import('three').Object3D} model */
export function disposeModel(model) {
  for (const { geometry, material } of getMeshes(model)) {
    geometry.dispose();
    material.normalMap?.dispose();
    material.dispose();
  }
}
