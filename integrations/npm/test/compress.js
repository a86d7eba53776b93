// node compress.js SOURCE DIRECTORY: writes the asset in each compression, for the tests of every release.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { NodeIO } from '@gltf-transform/core';
import { ALL_EXTENSIONS } from '@gltf-transform/extensions';
import { draco } from '@gltf-transform/functions';
import draco3d from 'draco3dgltf';

const [source, directory] = process.argv.slice(2);
const gltfpack = join(import.meta.dirname, '../node_modules/.bin/gltfpack');
for (const [name, flag] of Object.entries({
  EXT_meshopt_compression: '-cc',
  KHR_meshopt_compression: '-cz',
})) {
  execFileSync(gltfpack, ['-i', source, '-o', join(directory, `${name}.glb`), flag]);
}

const io = new NodeIO()
  .registerExtensions(ALL_EXTENSIONS)
  .registerDependencies({ 'draco3d.encoder': await draco3d.createEncoderModule() });
const document = await (await io.read(source)).transform(draco());
await io.write(join(directory, 'KHR_draco_mesh_compression.glb'), document);
