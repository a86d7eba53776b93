// Runs in the browser: renders posed glTF files side by side with three.js.
import * as THREE from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';

/**
 * @typedef {object} Cell
 * @property {string} file
 * @property {Record<string, number>} weights by target name
 * @property {boolean} closeUp frames the head, not the whole plant
 */

/**
 * `width` and `height` are per cell.
 * @typedef {{cells: Cell[], columns: number, width: number, height: number}} Sheet
 */

function createScene() {
  const scene = new THREE.Scene();
  scene.background = new THREE.Color('#171d24');
  const sun = new THREE.DirectionalLight('#fff4e4', 1.8);
  sun.position.set(-0.3, 0.46, 0.58);
  sun.castShadow = true;
  sun.shadow.camera = new THREE.OrthographicCamera(-0.13, 0.13, 0.22, -0.06, 0.4, 1);
  sun.shadow.mapSize.set(1024, 1024);
  sun.shadow.normalBias = 0.0007;
  sun.shadow.radius = 3;
  sun.shadow.intensity = 0.62;
  const rim = new THREE.DirectionalLight('#ffffff', 0.7);
  rim.position.set(0.6, -0.1, 0.4);
  return scene.add(sun, rim, new THREE.HemisphereLight('#ffffff', '#d8cdbf', 1.6));
}

/** @param {Cell} cell */
async function loadPosedModel({ file, weights }) {
  const { scene } = await new GLTFLoader().loadAsync(file);
  scene.traverse((part) => {
    if (!(part instanceof THREE.Mesh)) return;
    part.castShadow = part.receiveShadow = true;
    part.morphTargetInfluences = Object.keys(part.morphTargetDictionary ?? {}).map(
      (name) => weights[name] ?? 0,
    );
  });
  return scene;
}

/**
 * @param {Cell} cell
 * @param {number} aspect
 */
function createCamera({ closeUp }, aspect) {
  const camera = new THREE.PerspectiveCamera(closeUp ? 16 : 23, aspect, 0.1, 2);
  camera.position.set(0.1, closeUp ? 0.36 : 0.3, closeUp ? 0.47 : 0.52);
  camera.lookAt(0, closeUp ? 0.157 : 0.106, 0.018);
  return camera;
}

/**
 * @param {Sheet} sheet
 * @returns {Promise<string>} a JPEG, as a data URL
 */
export async function renderSheet({ cells, columns, width, height }) {
  const renderer = new THREE.WebGLRenderer({ antialias: true });
  renderer.setSize(width, height);
  renderer.shadowMap.enabled = true;
  renderer.toneMapping = THREE.NeutralToneMapping;
  const sheet = document.createElement('canvas');
  sheet.width = columns * width;
  sheet.height = Math.ceil(cells.length / columns) * height;
  const scene = createScene();
  for (const [i, cell] of cells.entries()) {
    const model = await loadPosedModel(cell);
    renderer.render(scene.add(model), createCamera(cell, width / height));
    sheet
      .getContext('2d')
      ?.drawImage(renderer.domElement, (i % columns) * width, Math.floor(i / columns) * height);
    scene.remove(model);
  }
  return sheet.toDataURL('image/jpeg', 0.92);
}
