import '@babylonjs/core/Animations/animatable.js';
import { TargetCamera } from '@babylonjs/core/Cameras/targetCamera.js';
import { Engine } from '@babylonjs/core/Engines/engine.js';
import { DirectionalLight } from '@babylonjs/core/Lights/directionalLight.js';
import '@babylonjs/core/Engines/AbstractEngine/abstractEngine.loadingScreen.js';
import { AppendSceneAsync } from '@babylonjs/core/Loading/sceneLoader.js';
import { Effect } from '@babylonjs/core/Materials/effect.js';
import { Vector3 } from '@babylonjs/core/Maths/math.vector.js';
import { DracoDecoder } from '@babylonjs/core/Meshes/Compression/dracoDecoder.js';
import { MeshoptCompression } from '@babylonjs/core/Meshes/Compression/meshoptCompression.js';
import { Scene } from '@babylonjs/core/scene.js';
import '@babylonjs/loaders/glTF/2.0/index.js';
import { applyMorphBounds, driveCorrectives } from '../../../../integrations/npm/package/babylon.js';
import { CONTEXT_ATTRIBUTES, DECODER_PATH, VIEW_HALF_EXTENT, canvas, registerEngine } from './harness.js';

DracoDecoder.DefaultConfiguration = {
  wasmUrl: `${DECODER_PATH}draco_wasm_wrapper.js`,
  wasmBinaryUrl: `${DECODER_PATH}draco_decoder.wasm`,
  numWorkers: 0,
};
MeshoptCompression.Configuration.decoder.url =
  '/node_modules/@babylonjs/core/assets/meshopt/meshopt_decoder.js';
Effect.PersistentMode = true;

const engine = new Engine(canvas, false, CONTEXT_ATTRIBUTES);
engine.loadingScreen = { displayLoadingUI() {}, hideLoadingUI() {} };
const scene = new Scene(engine);
scene.useRightHandedSystem = true;
scene.clearColor.set(0, 0, 0, 1);
new DirectionalLight('light', new Vector3(-1, 0, -1), scene).intensity = 2;
const camera = Object.assign(new TargetCamera('camera', Vector3.Zero(), scene), {
  mode: TargetCamera.ORTHOGRAPHIC_CAMERA,
  orthoLeft: -VIEW_HALF_EXTENT,
  orthoRight: VIEW_HALF_EXTENT,
  orthoBottom: -VIEW_HALF_EXTENT,
  orthoTop: VIEW_HALF_EXTENT,
});

registerEngine(async (text) => {
  for (const previous of [...scene.animationGroups, ...scene.meshes]) previous.dispose();
  let json;
  const pluginOptions = { gltf: { onParsed: (data) => (json = data.json) } };
  await AppendSceneAsync(`data:${text}`, scene, { pluginExtension: '.gltf', pluginOptions });
  const { morphTargetManager: targets } = scene.meshes.find((mesh) => mesh.geometry);
  return {
    names: targets && Array.from({ length: targets.numTargets }, (_, index) => targets.getTarget(index).name),
    setWeight: (target, weight) => (targets.getTarget(target).influence = weight),
    applyBounds: () => applyMorphBounds(scene.meshes, json),
    driveCorrectives: (rules) => driveCorrectives(scene.meshes, rules),
    weights: () =>
      Array.from({ length: targets.numTargets }, (_, index) => targets.getTarget(index).influence),
    async draw(x, y) {
      camera.position.set(x, y, 50);
      camera.setTarget(new Vector3(x, y, 0));
      // The first frame applies the weights, which may require another shader.
      scene.render();
      await scene.whenReadyAsync();
      scene.render();
    },
    close() {},
  };
});
