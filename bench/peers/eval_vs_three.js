#!/usr/bin/env node
// Compares `morphlint eval` with three.js on every asset below a directory: at rest, under random weights,
// and at several times of each clip. It also checks that three.js stays inside the boxes of `inspect`.
//
//   scripts/setup --npm bench/peers && bench/peers/eval_vs_three.js build/morphlint FOLDER

import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AnimationMixer, Box3, LoopOnce, MathUtils, Mesh, Vector3 } from 'three';
import { loadWithThree } from './three_scene.js';

/** @typedef {import('three').Object3D} Object3D */
/** @typedef {import('three/addons/loaders/GLTFLoader.js').GLTF} Gltf */
/** @typedef {{ min: number[], max: number[] }} Box */
/** @typedef {{ node: number, rest: Box, clips: { animation: number, bounds: Box }[] }} NodeBounds */

const TOLERANCE = 1e-5; // of the posed model's diagonal
const CLIP_FRACTIONS = [0.137, 0.519, 0.883];
const [program, directory] = process.argv.slice(2);

/** @param {string[]} args */
function runMorphlint(args) {
  const run = spawnSync(program, [...args, '--format', 'json'], { encoding: 'utf8', maxBuffer: 2 ** 29 });
  if (run.status !== 0) throw new Error(run.stderr || String(run.error));
  return { ...JSON.parse(run.stdout), damaged: run.stderr.includes('damaged') };
}

/**
 * One mesh for each primitive of a node.
 * @param {Object3D} object
 * @param {Object3D[]} nodes
 * @returns {Mesh[]}
 */
function getPrimitiveMeshes(object, nodes) {
  if (object instanceof Mesh) return [object];
  return object.children.filter((child) => !nodes.includes(child)).flatMap((child) => getPrimitiveMeshes(child, nodes));
}

/** @param {Mesh} mesh */
function computeWorldPositions(mesh) {
  return Array.from({ length: mesh.geometry.attributes.position.count }, (_, vertex) =>
    mesh.getVertexPosition(vertex, new Vector3()).applyMatrix4(mesh.matrixWorld),
  );
}

/**
 * The largest distance between the two poses, and of a three.js vertex from its box, as fractions of the diagonal.
 * @param {Object3D[]} nodes posed by three.js
 * @param {string[]} args that ask morphlint for the same pose
 * @param {(node: number) => Box | undefined} getBox
 */
function comparePose(nodes, args, getBox) {
  for (const node of nodes) node.updateWorldMatrix(true, false);
  for (const node of nodes) node.updateMatrixWorld(true);
  const sceneBox = new Box3();
  let [gap, outside] = [0, 0];
  for (const { node, primitives } of runMorphlint(['eval', ...args]).nodes) {
    const bounds = getBox(node);
    const box = bounds && new Box3(new Vector3(...bounds.min), new Vector3(...bounds.max));
    const meshes = getPrimitiveMeshes(nodes[node], nodes);
    if (meshes.length !== primitives.length) throw new Error(`the primitives of node ${node} differ`);
    meshes.forEach((mesh, primitive) => {
      computeWorldPositions(mesh).forEach((position, vertex) => {
        sceneBox.expandByPoint(position);
        gap = Math.max(gap, position.distanceTo(new Vector3(...primitives[primitive].positions[vertex])));
        outside = Math.max(outside, box?.distanceToPoint(position) ?? 0);
      });
    });
  }
  const size = sceneBox.getSize(new Vector3()).length() || 1;
  return { gap: gap / size, outside: outside / size };
}

/**
 * @param {string} path
 * @param {Gltf} gltf
 * @param {Object3D[]} nodes
 * @param {NodeBounds[]} bounds
 */
function* comparePoses(path, gltf, nodes, bounds) {
  const boundsByNode = new Map(bounds.map((entry) => [entry.node, entry]));
  yield comparePose(nodes, [path], (node) => boundsByNode.get(node)?.rest);

  const pointers = gltf.parser.json.extensionsUsed?.includes('KHR_animation_pointer');
  for (const [index, clip] of pointers ? [] : gltf.animations.entries()) {
    const mixer = new AnimationMixer(gltf.scene);
    const action = mixer.clipAction(clip).setLoop(LoopOnce, 1).play();
    action.clampWhenFinished = true;
    for (const time of CLIP_FRACTIONS.map((fraction) => fraction * clip.duration)) {
      mixer.setTime(time);
      yield comparePose(nodes, [path, '--animation', `${index}`, '--time', `${time}`], (node) => {
        const entry = boundsByNode.get(node);
        return entry?.clips.find((clipBounds) => clipBounds.animation === index)?.bounds ?? entry?.rest;
      });
    }
    mixer.stopAllAction();
  }

  const influences = nodes.flatMap((node) => getPrimitiveMeshes(node, nodes)).map((mesh) => mesh.morphTargetInfluences ?? []);
  const count = Math.max(0, ...influences.map((list) => list.length));
  const weights = Array.from({ length: count }, () => MathUtils.seededRandom() * 2 - 0.5);
  for (const list of influences) list.forEach((_, target) => (list[target] = weights[target]));
  const weightList = weights.map((weight, target) => `${target}=${weight}`).join(',');
  if (count > 0) yield comparePose(nodes, [path, '--weights', weightList], () => undefined);
}

const assets = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) => /\.(glb|gltf|vrm)$/i.test(name));
const total = { agreed: 0, compared: 0, poses: 0, gap: 0, outside: 0 };
for (const name of assets.sort()) {
  const path = join(directory, name);
  try {
    const inspection = runMorphlint(['inspect', path]);
    if (inspection.damaged) {
      console.log(`${name}: skipped, invalid`);
      continue;
    }
    const gltf = await loadWithThree(path);
    const poses = [...comparePoses(path, gltf, await gltf.parser.getDependencies('node'), inspection.nodes)];
    const gap = Math.max(...poses.map((pose) => pose.gap));
    const outside = Math.max(...poses.map((pose) => pose.outside));
    if (gap <= TOLERANCE && outside <= TOLERANCE) total.agreed += 1;
    else console.log(`${name}: differs by ${gap.toExponential(1)}, leaves a box by ${outside.toExponential(1)}`);
    total.poses += poses.length;
    total.gap = Math.max(total.gap, gap);
    total.outside = Math.max(total.outside, outside);
  } catch (error) {
    console.log(`${name}: ${error}`);
  }
  total.compared += 1;
}
console.log(
  `${total.agreed} of ${total.compared} assets agree, over ${total.poses} poses; of the model's size, the widest gap ` +
    `is ${total.gap.toExponential(1)} and the furthest outside a box ${total.outside.toExponential(1)}`,
);
process.exitCode = total.compared > 0 && total.agreed === total.compared ? 0 : 1;
