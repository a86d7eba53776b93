// Appended to Emscripten's script in the generator's worker. Handles messages in order.
/* global createGenerator */

/** @type {Promise<any>} */
// @ts-expect-error Emscripten's script defines it.
const generatorReady = createGenerator();

self.onmessage = async ({ data: request, ports: [port] }) => {
  try {
    const generator = await generatorReady;
    const response = JSON.parse(generator.ccall('answer', 'string', ['string'], [JSON.stringify(request)]));
    const start = generator._glbData();
    const glb = generator.HEAPU8.slice(start, start + generator._glbSize()).buffer;
    port.postMessage({ ...response, glb }, [glb]);
  } catch (error) {
    port.postMessage({ error: `the generator failed: ${error}`, help: 'reload the page' });
  }
};
