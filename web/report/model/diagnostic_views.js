/** @import {DiagnosticLocation, Finding, PackedRegion} from '../types.js' */
/** @import {MorphChannel} from './channels.js' */
/** @import {ClipTime, Pose, Rig} from './rig.js' */

/**
 * The pose and highlight for one finding, or for a single target.
 * @typedef {object} DiagnosticView
 * @property {Pose} pose
 * @property {ClipTime} [clipTime] The clip and time that `pose` was sampled at.
 * @property {MorphChannel} [channel] The channel shown. Absent for a combination of targets.
 * @property {number | null} [mesh] Mesh index in the file.
 * @property {PackedRegion} [region] The vertices of `mesh` to mark.
 * @property {string} [poseLabel] Caption naming the source of the weights, if each model has its own.
 */

/**
 * Returns the channel of the target that a finding's location refers to, if any.
 * @param {Rig} rig
 * @param {Finding} finding
 * @param {DiagnosticLocation} diagnosticLocation
 */
export function findDiagnosticChannel(rig, { mesh }, { target, lost: missingTarget }) {
  if (missingTarget) return rig.findReferenceChannel(missingTarget);
  return mesh === null || target === undefined ? undefined : rig.findChannel({ mesh, target });
}

/**
 * Returns the views of a finding: its reported pose first, then its other targets.
 * @param {Rig} rig
 * @param {Finding} finding
 * @param {DiagnosticLocation[]} locations
 * @returns {DiagnosticView[]}
 */
export function createDiagnosticViews(rig, finding, locations) {
  const { mesh } = finding;
  /** @type {(diagnosticLocation: DiagnosticLocation) => DiagnosticView} */
  const createTargetView = (diagnosticLocation) => {
    const channel = findDiagnosticChannel(rig, finding, diagnosticLocation);
    return {
      pose: channel ? rig.createChannelPose(channel) : new Map(),
      channel,
      mesh,
      region: diagnosticLocation.region,
    };
  };
  /** @type {(diagnosticLocation: DiagnosticLocation) => DiagnosticView} */
  const createPosedView = (diagnosticLocation) => {
    const { moment: poseSource } = diagnosticLocation;
    if (!poseSource) return createTargetView(diagnosticLocation);
    const { pose, clipTime } = rig.resolvePose(poseSource);
    const defaultLabel = poseSource.weights.length > 0 ? undefined : 'Default weights';
    const poseLabel = clipTime
      ? `${clipTime.clip.name} at ${clipTime.time.toFixed(2)} s`
      : (poseSource.expression ?? defaultLabel);
    return { ...createTargetView(diagnosticLocation), pose, clipTime, poseLabel };
  };

  const views = locations.map(createPosedView);
  if (!locations[0].moment && finding.pose.length > 0) {
    const findChannel = (/** @type {number} */ target) => rig.findChannel({ mesh: mesh ?? 0, target });
    views[0].pose = rig.createPose(finding.pose.map(({ target, weight }) => [findChannel(target), weight]));
  }
  const hasCombinedPose = finding.pose.length > 1 && locations.length > 1 && !locations[1].moment;
  return hasCombinedPose ? [{ ...views[0], channel: undefined }, ...locations.map(createTargetView)] : views;
}
