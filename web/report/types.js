// Types of the JSON that morphlint embeds in a report. A finding is a serialized diagnostic.

/** @typedef {'error' | 'warning' | 'info'} Severity */

/**
 * @typedef {object} Finding
 * @property {string} key Stable identifier built from the rule id and the mesh and target names.
 * @property {string} rule
 * @property {Severity} severity
 * @property {string} message
 * @property {string[]} notes
 * @property {string} help
 * @property {'no' | 'safe' | 'unsafe'} fixable
 * @property {boolean} suggestsFix Whether `help` recommends `morphlint fix`. Meaningful only if fixable.
 * @property {number | null} mesh
 * @property {string | null} meshName
 * @property {number[]} targets
 * @property {string[]} targetNames
 * @property {{target: number, weight: number}[]} pose
 */

/**
 * @typedef {object} FileRecord
 * @property {string} path
 * @property {number} targets
 * @property {number} vertices
 * @property {Finding[]} findings
 * @property {number[][]} causes Indices into `findings`, grouped by cause, most severe first.
 */

/** @typedef {{summary: string, harm: string, silent: string}} RuleDescription */
/** @typedef {{version: string, files: FileRecord[], rules: Record<string, RuleDescription>}} Report */

/** @typedef {{count: number, width: number, data: string}} PackedArray A meshopt-compressed array in base64. */
/** @typedef {{vertices: PackedArray, values: PackedArray}} PackedDeltas */
/** @typedef {{min: number[], max: number[]}} Bounds */

/**
 * @typedef {object} ColorTexture
 * @property {number} image
 * @property {number[]} offset
 * @property {number[]} scale
 * @property {number} rotation
 * @property {number[]} wrap
 * @property {number | null} alphaCutoff
 */

/** @typedef {{color: number[], opaque: boolean, unlit: boolean, doubleSided: boolean, texture: ColorTexture | null}} MaterialInfo */
/** @typedef {MaterialInfo & {first: number, count: number}} Primitive */

/** @typedef {{nodes: number[], inverseBinds: PackedArray, ends: PackedArray, joints: PackedArray, weights: PackedArray}} PackedSkin */

/**
 * @typedef {object} PackedMesh
 * @property {number} index
 * @property {string} name
 * @property {PackedArray} positions
 * @property {PackedArray} normals
 * @property {PackedArray} colors
 * @property {PackedArray} uvs
 * @property {PackedArray} welds
 * @property {PackedArray} triangles
 * @property {Primitive[]} primitives
 * @property {{name: string, min: number, max: number, positions: PackedDeltas, normals: PackedDeltas}[]} targets
 * @property {{neutral: Bounds, range: Bounds} | null} bounds
 * @property {PackedSkin | null} skin Present only if a clip animates nodes.
 */

/** @typedef {{part: number, times: PackedArray, weights: PackedArray}} PackedTrack */
/** @typedef {{node: number, path: 'translation' | 'rotation' | 'scale', times: PackedArray, values: PackedArray}} PackedNodeTrack */
/** @typedef {{mesh: number, target: number}} TargetId */
/** @typedef {TargetId & {weight: number}} TargetWeight */
/** @typedef {{name: string, weights: TargetWeight[]}} NamedPose */
/** @typedef {'ktx2' | 'format' | 'unreadable' | 'room'} TextureOmission */

/**
 * @typedef {object} PackedNode
 * @property {number} index
 * @property {number} [parent]
 * @property {number[]} [matrix] Replaces `translation`, `rotation` and `scale`.
 * @property {number[]} translation
 * @property {number[]} rotation
 * @property {number[]} scale
 */

/**
 * @typedef {object} PackedModel
 * @property {number} front The sign of the Z axis that the asset faces.
 * @property {PackedMesh[]} meshes
 * @property {{mesh: number, node: number | null, matrix: number[], weights: number[]}[]} parts Mesh instances.
 * @property {number} partsLeftOut
 * @property {PackedNode[]} nodes Parents precede children. Empty unless a clip animates nodes.
 * @property {{index: number, name: string, duration: number, tracks: PackedTrack[], moves: PackedNodeTrack[]}[]} clips
 * @property {NamedPose[]} poses
 * @property {Record<number, string>} images Data block names by image index. `--max-size` may omit a block.
 * @property {TextureOmission[]} textureOmissions
 */

/**
 * The source of a finding's weights: a clip at `time`, an expression, or else the default weights.
 * @typedef {object} PoseSource
 * @property {number} [clip]
 * @property {number} [referenceClip]
 * @property {number} [time]
 * @property {string} [expression]
 * @property {TargetWeight[]} weights The weights that the checker measured.
 * @property {TargetWeight[]} referenceWeights
 */

/** @typedef {{vertices: PackedArray, total: number, totalIsKnown: boolean}} PackedRegion */

/**
 * The pose and vertices that show a finding on one of its targets.
 * @typedef {object} DiagnosticLocation
 * @property {number} [target] Target index in the finding's mesh.
 * @property {TargetId} [lost] A target that only the reference has.
 * @property {PoseSource | null} [moment]
 * @property {PackedRegion} region
 */

/** @typedef {{file: TargetId, reference: TargetId}} TargetPair */

/**
 * @typedef {object} ModelScene
 * @property {PackedModel} file
 * @property {PackedModel} [reference]
 * @property {TargetPair[]} [pairs]
 * @property {DiagnosticLocation[][]} exhibits Indexed by finding; at least one each.
 */

/** @typedef {ModelScene | {problem: string}} SceneData */

export {};
