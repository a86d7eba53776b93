import { MeshoptDecoder } from 'meshoptimizer/decoder';
import * as pc from 'playcanvas';
import { CONTEXT_ATTRIBUTES, DECODER_PATH, VIEW_HALF_EXTENT, canvas, registerEngine } from './harness.js';

pc.meshoptInitialize({ decoder: MeshoptDecoder });
pc.dracoInitialize({
  jsUrl: `${DECODER_PATH}draco_wasm_wrapper.js`,
  wasmUrl: `${DECODER_PATH}draco_decoder.wasm`,
  lazyInit: true,
});

const app = new pc.Application(canvas, { graphicsDeviceOptions: CONTEXT_ATTRIBUTES });
const [camera, light] = [new pc.Entity(), new pc.Entity()];
camera.addComponent('camera', {
  projection: pc.PROJECTION_ORTHOGRAPHIC,
  orthoHeight: VIEW_HALF_EXTENT,
  clearColor: pc.Color.BLACK,
});
light.addComponent('light', { type: 'directional', intensity: 0.7 });
light.setEulerAngles(90, 45, 0);
app.root.addChild(camera);
app.root.addChild(light);

function loadContainer(text) {
  const asset = new pc.Asset('model', 'container', {
    url: URL.createObjectURL(new Blob([text])),
    filename: 'model.gltf',
  });
  return new Promise((resolve, reject) => {
    // PlayCanvas's parser throws outside its own error handlers.
    window.onerror = reject;
    window.onunhandledrejection = ({ reason }) => reject(reason);
    asset.once('load', () => resolve(asset.resource));
    asset.once('error', reject);
    app.assets.add(asset);
    app.assets.load(asset);
  });
}

registerEngine(async (text) => {
  for (const previous of app.root.children.slice(2)) previous.destroy();
  const container = await loadContainer(text);
  const entity = container.instantiateRenderEntity();
  app.root.addChild(entity);
  for (const clip of container.animations) entity.addComponent('anim').assignAnimation('clip', clip.resource);
  const { morphInstance } = entity.findComponent('render').meshInstances[0];
  return {
    names: morphInstance?.morph.targets.map(({ name }) => name),
    setWeight: (target, weight) => morphInstance.setWeight(target, weight),
    draw(x, y) {
      camera.setPosition(x, y, 50);
      app.update(0.1);
      app.update(0.1);
      app.render();
    },
    close() {},
  };
});
