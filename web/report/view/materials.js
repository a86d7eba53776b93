/** @import {ColorTexture, MaterialInfo} from '../types.js' */
/** @import {TextureCache} from './textures.js' */
import {
  Color,
  CustomBlending,
  DoubleSide,
  FrontSide,
  LinearSRGBColorSpace,
  Matrix3,
  MeshBasicMaterial,
  MinEquation,
  ShaderMaterial,
} from 'three';
import { GHOST_COLOR, HEAT_RAMP, MARKER_COLOR, SILHOUETTE_COLORS } from './palette.js';
import {
  GHOST_FRAGMENT,
  MARKER_FRAGMENT,
  MARKER_VERTEX,
  SURFACE_FRAGMENT,
  SURFACE_VERTEX,
} from './shaders.js';

/**
 * Parses a CSS color without converting it to linear space, so that it is displayed unchanged.
 * @param {string} css
 */
export const parseSrgbColor = (css) => new Color().setStyle(css, LinearSRGBColorSpace);

/** Uniforms shared by all materials, set before each pane is rendered. */
export const sharedUniforms = {
  recomputed: { value: false },
  colored: { value: true },
  heatScale: { value: 0 }, // 0 disables the heat map
  pixelRatio: { value: 1 },
};

/** @param {ColorTexture} texture */
function createUvMatrix({ offset: [x = 0, y = 0], scale: [width = 1, height = 1], rotation }) {
  const [sin, cos] = [Math.sin(rotation), Math.cos(rotation)];
  return new Matrix3(width * cos, height * sin, x, -width * sin, height * cos, y, 0, 0, 1);
}

/**
 * Creates a primitive's material. Near-white untextured materials get a neutral clay color. Back faces are culled
 * as in an engine, so flipped triangles appear as holes.
 * @param {MaterialInfo} materialInfo
 * @param {boolean} hasVertexColors
 * @param {TextureCache} textures
 */
export function createSurfaceMaterial(
  { color, opaque, unlit, doubleSided, texture },
  hasVertexColors,
  textures,
) {
  const blended = !opaque && (texture?.alphaCutoff ?? null) === null;
  const material = new ShaderMaterial({
    vertexShader: SURFACE_VERTEX,
    fragmentShader: SURFACE_FRAGMENT,
    uniforms: {
      ...sharedUniforms,
      ramp: { value: HEAT_RAMP.map(parseSrgbColor) },
      baseColor: { value: color },
      hasBaseColor: { value: hasVertexColors || Math.min(...color.slice(0, 3)) < 0.75 },
      unlit: { value: unlit },
      blended: { value: blended },
      alphaCutoff: { value: opaque ? 0 : (texture?.alphaCutoff ?? 0.04) },
      uvMatrix: { value: texture ? createUvMatrix(texture) : new Matrix3() },
      textured: { value: false },
      map: { value: null },
    },
    side: doubleSided ? DoubleSide : FrontSide,
    transparent: blended,
    polygonOffset: true,
    polygonOffsetFactor: 1,
    polygonOffsetUnits: 1,
  });
  if (texture) {
    textures.load(texture).then((map) => {
      material.uniforms.map.value = map;
      material.uniforms.textured.value = map !== null;
    });
  }
  return material;
}

/** Translucent neutral mesh. The polygon offset hides it where the surface is not displaced. */
export const ghostMaterial = new ShaderMaterial({
  vertexShader: SURFACE_VERTEX,
  fragmentShader: GHOST_FRAGMENT,
  uniforms: { recomputed: { value: false }, color: { value: parseSrgbColor(GHOST_COLOR) } },
  transparent: true,
  depthWrite: false,
  polygonOffset: true,
  polygonOffsetFactor: 2,
  polygonOffsetUnits: 4,
});

export const wireframeMaterial = new MeshBasicMaterial({
  color: 0,
  wireframe: true,
  transparent: true,
  opacity: 0.35,
});

/** @param {string} css */
const createSilhouetteMaterial = (css) =>
  new MeshBasicMaterial({
    color: parseSrgbColor(css),
    side: DoubleSide,
    depthTest: false,
    blending: CustomBlending,
    blendEquation: MinEquation,
  });
export const posedSilhouetteMaterial = createSilhouetteMaterial(SILHOUETTE_COLORS.posed);
export const neutralSilhouetteMaterial = createSilhouetteMaterial(SILHOUETTE_COLORS.neutral);

/**
 * Creates the point material of vertex markers.
 * @param {number} size In CSS pixels.
 * @param {boolean} occluded True for the faint pass that is drawn without a depth test.
 */
export function createMarkerMaterial(size, occluded) {
  return new ShaderMaterial({
    vertexShader: MARKER_VERTEX,
    fragmentShader: MARKER_FRAGMENT,
    uniforms: {
      pixelRatio: sharedUniforms.pixelRatio,
      size: { value: size },
      color: { value: parseSrgbColor(MARKER_COLOR) },
      opacity: { value: occluded ? 0.22 : 1 },
    },
    transparent: true,
    depthTest: !occluded,
    depthWrite: false,
  });
}
