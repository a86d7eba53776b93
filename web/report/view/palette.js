// sRGB colors shared by the 3D view and its legend.

/** Lightness increases monotonically after the initial gray, so the ramp is readable in grayscale. */
export const HEAT_RAMP = ['#9a9ea8', '#4a3fb5', '#b02f95', '#ee7351', '#fbe84a'];
export const MARKER_COLOR = '#19f0ff';
export const GHOST_COLOR = '#8fb8ff';
export const SILHOUETTE_BACKGROUND = '#eef0f3';
/** Drawn with min blending, so the overlap of `posed` and `neutral` is `both`. */
export const SILHOUETTE_COLORS = { posed: '#f0281e', neutral: '#1a8ce6', both: '#1a281e' };
export const BOUNDS_COLORS = { neutral: '#aab2c0', posed: '#ffb347', range: '#5aa9ff' };

/** The normal error at the top of `HEAT_RAMP`. */
export const MAX_HEAT_DEGREES = 45;
