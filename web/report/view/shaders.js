import { HEAT_RAMP } from './palette.js';

export const SURFACE_VERTEX = `
  attribute vec3 recomputedNormal;
  attribute vec3 tint;
  attribute float heat;
  uniform bool recomputed;
  uniform mat3 uvMatrix;
  varying vec2 vUv;
  varying vec3 vNormal, vPosition, vTint;
  varying float vHeat;

  void main() {
    vec3 viewNormal = normalMatrix * (recomputed ? recomputedNormal : normal);
    vNormal = dot(viewNormal, viewNormal) > 0.0 ? normalize(viewNormal) : vec3(0.0);
    vPosition = (modelViewMatrix * vec4(position, 1.0)).xyz;
    vTint = tint;
    vHeat = heat;
    vUv = (uvMatrix * vec3(uv, 1.0)).xy;
    gl_Position = projectionMatrix * vec4(vPosition, 1.0);
    gl_PointSize = 3.0;
  }`;

// glTF requires flat shading for a mesh without normals.
const FACING_NORMAL = `
  varying vec3 vNormal, vPosition;

  vec3 getFacingNormal() {
    vec3 face = cross(dFdx(vPosition), dFdy(vPosition));
    if (dot(vNormal, vNormal) > 0.0) return normalize(gl_FrontFacing ? vNormal : -vNormal);
    return dot(face, face) > 0.0 ? normalize(face) : vec3(0.0, 0.0, 1.0);
  }`;

// Lights are in view space, so the visible side is always lit.
export const SURFACE_FRAGMENT = `${FACING_NORMAL}
  uniform vec4 baseColor;
  uniform vec3 ramp[${HEAT_RAMP.length}];
  uniform float heatScale, alphaCutoff;
  uniform bool colored, hasBaseColor, textured, unlit, blended;
  uniform sampler2D map;
  varying vec2 vUv;
  varying vec3 vTint;
  varying float vHeat;

  vec3 getHeatColor(float fraction) {
    float rampPosition = clamp(fraction, 0.0, 1.0) * ${HEAT_RAMP.length - 1}.0;
    vec3 color = ramp[0];
    for (int stop = 1; stop < ${HEAT_RAMP.length}; stop++) {
      color = mix(color, ramp[stop], clamp(rampPosition - float(stop - 1), 0.0, 1.0));
    }
    return pow(color, vec3(2.2));
  }

  void main() {
    vec3 n = getFacingNormal();
    vec3 eye = normalize(-vPosition);
    vec3 key = normalize(vec3(-0.5, 0.62, 0.6));
    vec3 light = vec3(1.0, 0.95, 0.88) * 0.8 * pow(max(dot(n, key) * 0.85 + 0.15, 0.0), 1.5)
               + vec3(0.55, 0.68, 1.0) * 0.2 * max(dot(n, normalize(vec3(0.85, -0.1, 0.45))), 0.0)
               + vec3(0.055 + 0.03 * n.y + 0.08 * max(n.z, 0.0));
    float gloss = 0.06 * pow(max(dot(n, normalize(key + eye)), 0.0), 36.0);
    float rim = 0.07 * pow(1.0 - abs(dot(n, eye)), 3.0);

    vec4 albedo = baseColor * vec4(vTint, 1.0) * (textured ? texture2D(map, vUv) : vec4(1.0));
    if (albedo.a < alphaCutoff) discard;
    vec3 color = vec3(0.68, 0.62, 0.56) * light + gloss + rim;
    if (heatScale > 0.0) {
      color = getHeatColor(vHeat * heatScale) * (0.22 + 0.85 * light);
    } else if (colored && (hasBaseColor || textured)) {
      // Unlit materials get some shading so that their shape is visible.
      color = unlit ? albedo.rgb * (0.55 + 0.45 * light) : albedo.rgb * (0.2 + 0.9 * light) + 0.4 * (gloss + rim);
    }
    gl_FragColor = vec4(pow(color, vec3(1.0 / 2.2)), blended ? albedo.a : 1.0);
  }`;

export const GHOST_FRAGMENT = `${FACING_NORMAL}
  uniform vec3 color;

  void main() {
    float edge = 1.0 - abs(dot(getFacingNormal(), normalize(-vPosition)));
    gl_FragColor = vec4(color, 0.07 + 0.45 * edge * edge);
  }`;

// Markers are offset toward the camera to avoid z-fighting with the surface.
export const MARKER_VERTEX = `
  uniform float size, pixelRatio;

  void main() {
    gl_Position = projectionMatrix * vec4((modelViewMatrix * vec4(position, 1.0)).xyz * 0.996, 1.0);
    gl_PointSize = size * pixelRatio;
  }`;

export const MARKER_FRAGMENT = `
  uniform vec3 color;
  uniform float opacity;

  void main() {
    float radius = 2.0 * length(gl_PointCoord - 0.5);
    vec3 outlinedColor = color * (1.0 - 0.85 * smoothstep(0.55, 0.8, radius));
    gl_FragColor = vec4(outlinedColor, opacity * (1.0 - smoothstep(0.85, 1.0, radius)));
  }`;
