import * as THREE from 'three';
import { MeshoptDecoder } from 'three/addons/libs/meshopt_decoder.module.js';
import { DRACOLoader } from 'three/addons/loaders/DRACOLoader.js';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { applyMorphBounds, driveCorrectives } from '../../../../integrations/npm/package/three.js';
import { CONTEXT_ATTRIBUTES, DECODER_PATH, VIEW_HALF_EXTENT, canvas, registerEngine } from './harness.js';

const renderer = new THREE.WebGLRenderer({ canvas, ...CONTEXT_ATTRIBUTES });
renderer.debug.onShaderError = () => {
  throw new Error('a shader does not compile');
};
const camera = new THREE.OrthographicCamera(
  -VIEW_HALF_EXTENT,
  VIEW_HALF_EXTENT,
  VIEW_HALF_EXTENT,
  -VIEW_HALF_EXTENT,
  1,
  100,
);
const loader = new GLTFLoader()
  .setMeshoptDecoder(MeshoptDecoder)
  .setDRACOLoader(new DRACOLoader().setDecoderPath(DECODER_PATH));

registerEngine(async (text) => {
  const { scene, animations } = await loader.parseAsync(text, '');
  const light = new THREE.DirectionalLight(0xffffff, 2);
  light.position.set(1, 0, 1);
  scene.add(light);
  const mixer = new THREE.AnimationMixer(scene);
  for (const clip of animations) mixer.clipAction(clip).play();
  mixer.update(1);
  const mesh = scene.getObjectByProperty('isMesh', true);
  return {
    names: mesh.morphTargetDictionary && Object.keys(mesh.morphTargetDictionary),
    // The loader gives an instanced mesh no weights.
    setWeight: (target, weight) => ((mesh.morphTargetInfluences ??= [])[target] = weight),
    applyBounds: () => applyMorphBounds(scene),
    driveCorrectives: (rules) => driveCorrectives(scene, rules),
    weights: () => mesh.morphTargetInfluences,
    draw(x, y) {
      camera.position.set(x, y, 50);
      renderer.render(scene, camera);
    },
    close: () => mesh.geometry.dispose(),
  };
});
