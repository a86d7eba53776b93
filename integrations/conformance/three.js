// Poses a conformance kit with three.js: node three.js DIRECTORY
import { AnimationMixer, LoopOnce, Matrix3, Mesh, Texture, Vector3 } from 'three';
import { GLTFLoader } from 'three/addons/loaders/GLTFLoader.js';
import { runKit } from './kit.js';

// Node cannot decode images, and poses do not depend on them.
const loader = new GLTFLoader().register(() => ({
  name: 'no-images',
  loadTexture: async () => new Texture(),
}));

await runKit(async (glb, { weights, animation, time }) => {
  const { scene, animations } = await loader.parseAsync(glb.buffer, '');
  if (animation !== null) {
    const mixer = new AnimationMixer(scene);
    const action = mixer.clipAction(animations[animation]).setLoop(LoopOnce, 1);
    action.clampWhenFinished = true;
    action.play();
    mixer.update(time ?? 0);
  }
  scene.updateMatrixWorld(true);

  /** @type {import('./kit.js').Result} */
  const result = { positions: [], normals: [] };
  const vector = new Vector3();
  scene.traverse((mesh) => {
    if (!(mesh instanceof Mesh)) return;
    if (weights)
      mesh.morphTargetInfluences = mesh.morphTargetInfluences?.map((_, index) => weights[index] ?? 0);
    const { position, normal } = mesh.geometry.attributes;
    const normalMatrix = new Matrix3().getNormalMatrix(mesh.matrixWorld);
    for (let index = 0; index < position.count; index++) {
      result.positions.push(mesh.getVertexPosition(index, vector).applyMatrix4(mesh.matrixWorld).toArray());
      if (!normal) continue;
      mesh.getVertexAttribute('normal', index, vector);
      result.normals.push(vector.applyNormalMatrix(normalMatrix).toArray());
    }
  });
  return result;
});
