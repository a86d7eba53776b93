// Poses a conformance kit with Babylon.js, in its default left-handed system: node babylon.js DIRECTORY
import '@babylonjs/core/Animations/animatable.js';
import { NullEngine } from '@babylonjs/core/Engines/nullEngine.js';
import { AppendSceneAsync } from '@babylonjs/core/Loading/sceneLoader.js';
import { Vector3 } from '@babylonjs/core/Maths/math.vector.js';
import { Logger } from '@babylonjs/core/Misc/logger.js';
import { Scene } from '@babylonjs/core/scene.js';
import '@babylonjs/loaders/glTF/2.0/glTFLoader.js';
import { GLTFLoaderAnimationStartMode } from '@babylonjs/loaders/glTF/glTFFileLoader.js';
import { runKit } from './kit.js';

const FRAMES_PER_SECOND = 60;
const LOADER_OPTIONS = {
  animationStartMode: GLTFLoaderAnimationStartMode.NONE,
  createInstances: false,
  skipMaterials: true,
  targetFps: FRAMES_PER_SECOND,
};

Logger.LogLevels = Logger.ErrorLogLevel;
const engine = new NullEngine();

await runKit(async (glb, { weights, animation, time }) => {
  const scene = new Scene(engine);
  await AppendSceneAsync(glb, scene, { pluginExtension: '.glb', pluginOptions: { gltf: LOADER_OPTIONS } });
  if (animation !== null) scene.animationGroups[animation].start().goToFrame((time ?? 0) * FRAMES_PER_SECOND);
  for (const node of scene.transformNodes) node.computeWorldMatrix(true);

  /** @type {import('./kit.js').Result} */
  const result = { positions: [], normals: [] };
  for (const mesh of scene.meshes) {
    const targets = mesh.morphTargetManager;
    for (let index = 0; weights && targets && index < targets.numTargets; index++)
      targets.getTarget(index).influence = weights[index] ?? 0;
    mesh.skeleton?.prepare(true);
    const world = mesh.computeWorldMatrix(true);
    const positions = mesh.getPositionData(true, true) ?? [];
    const normals = mesh.getNormalsData(true, true);
    for (let offset = 0; offset < positions.length; offset += 3) {
      result.positions.push(
        Vector3.TransformCoordinates(Vector3.FromArray(positions, offset), world).asArray(),
      );
      if (normals)
        result.normals.push(Vector3.TransformNormal(Vector3.FromArray(normals, offset), world).asArray());
    }
  }
  scene.dispose();
  return result;
});
engine.dispose();
