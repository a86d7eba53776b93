export type Bytes = Uint8Array | ArrayBuffer;
export type Severity = 'error' | 'warning' | 'info';
export type Point = [x: number, y: number, z: number];
export interface Box {
  min: Point;
  max: Point;
}

export interface Companions {
  /** The asset's name in diagnostics. */
  name?: string;
  /** The buffers of a .gltf, by their URIs without percent escapes. */
  files?: Record<string, Bytes>;
}

export type OtherAsset = Bytes | (Companions & { bytes: Bytes });

/** Each does what the command's flag of that name does. No morphlint.toml is read. */
export interface CheckOptions extends Companions {
  /** A known-good asset to compare with. */
  reference?: OtherAsset;
  /** How far a posed surface may lie from the reference's, in metres. */
  tolerance?: number;
  /** Other parts of the character, located in the same scene. */
  with?: OtherAsset[];
  /** Sets of targets that must work, such as `arkit` or `arkit:exact`. */
  require?: string[];
  /** The text of a contract. */
  contract?: string;
  engine?: 'three' | 'babylon' | 'playcanvas' | 'filament' | 'godot' | 'unity' | 'bevy';
  deep?: boolean;
  /** The least severity at which `passed` is false. The default is `error`. */
  failOn?: Severity;
  /** Rule ids, prefixes of them, or `all`. */
  select?: string[];
  ignore?: string[];
}

export interface FixOptions extends CheckOptions {
  /** Also makes the repairs that are heuristic. */
  unsafe?: boolean;
  /** Also makes the repairs that add data for faults that are not visible. */
  includeInfo?: boolean;
  sparse?: boolean;
  dropEmpty?: boolean;
  writeBounds?: boolean;
}

/** One cause, as in `--format json`. Names are spelled as in the file, so escape them before you show them. */
export interface Diagnostic {
  rule: string;
  severity: Severity;
  /** The reference has it too. Such a warning is lowered to info. */
  inReference: boolean;
  message: string;
  /** Evidence, consequence and likely cause. */
  notes: string[];
  /** The remedy. */
  help: string;
  mesh: number | null;
  meshName: string | null;
  primitive: number | null;
  /** Null unless it concerns exactly one target. */
  target: number | null;
  targetName: string | null;
  /** All affected targets, worst first. */
  targets: number[];
  targetNames: string[];
  /** A JSON pointer into the glTF document. */
  pointer: string;
  /** The figures of the message and notes, in metres, degrees, seconds and bytes, and whole lists. */
  measures: Record<string, number | number[] | string[] | [string, string][]>;
  fixable: 'safe' | 'unsafe' | 'no';
  /** Weights that reproduce the fault; if empty, the first target at 1. */
  pose: { target: number; weight: number }[];
  /** The affected vertices, worst first, and their rest positions. */
  vertices: number[];
  points: Point[];
}

/** A mesh that has targets. */
export interface Mesh {
  index: number;
  name: string;
  targets: string[];
  vertices: number;
  metresPerUnit: number;
  /** In the mesh's own space. `range` is exact over the allowed weights. */
  bounds: { neutral: Box; range: Box; sphere: { center: Point; radius: number }; targets: Box[] };
  cost: {
    targets: number;
    activeTargets: number;
    movedShare: number;
    storedBytes: number;
    denseBytes: number;
    gpuBytes: number;
    bytesPerFrame: number;
    clips: { animation: number; name: string; activeTargets: number; bytesPerFrame: number }[];
  };
}

export interface Report {
  path: string;
  /** False if the asset, its reference or its contract was unreadable. A diagnostic then says why. */
  checked: boolean;
  /** Whether it was checked, and nothing reaches `failOn`. */
  passed: boolean;
  diagnostics: Diagnostic[];
  meshes: Mesh[];
}

export interface FixReport {
  /** The repaired asset, in the container that it came in. With nothing to repair, the bytes that were given. */
  bytes: Uint8Array;
  /** The buffers of a .gltf that are new or changed. The others stay as they were given. */
  files: Record<string, Uint8Array>;
  /** `cause` names the rules whose diagnostics a change repairs, or the option that requested it. */
  changes: { cause: string; mesh: string; text: string }[];
  /** The steps that an option asked for and that were not safe, each with the reason. */
  skipped: string[];
  /** The diagnostics that remain after the repair, each with the reason. */
  remaining: (Diagnostic & { reason: string })[];
  /** Whether nothing that remains reaches `failOn`. */
  passed: boolean;
}

/** A wrong option, or an asset that `fix` cannot read. */
export class MorphlintError extends Error {
  constructor(message: string, help?: string);
  help: string;
}

/** Checks a .glb, .gltf, .vrm or .fbx file. A bad file gives a diagnostic, not an exception. */
export function check(bytes: Bytes, options?: CheckOptions): Promise<Report>;

/** Applies the automatic repairs. The given bytes are not changed. */
export function fix(bytes: Bytes, options?: FixOptions): Promise<FixReport>;

/** Loads the WebAssembly now, or from elsewhere. Without this, the first call loads `core.wasm` from beside the module. */
export function load(source?: URL | string | Bytes | WebAssembly.Module): Promise<void>;
