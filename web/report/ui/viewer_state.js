/** @import {MorphChannel} from '../model/channels.js' */
/** @import {DiagnosticView} from '../model/diagnostic_views.js' */
/** @import {Finding, ModelScene, Severity} from '../types.js' */
/** @import {AffectedBounds} from '../view/framing.js' */
/** @import {DisplayOptions, PaneRenderer} from '../view/pane_renderer.js' */
import { Rig } from '../model/rig.js';
import { findDiagnosticChannel } from '../model/diagnostic_views.js';
import { unpackModel } from '../model/unpack.js';
import { ModelView } from '../view/model_view.js';
import {
  getDiagonal,
  computeHomeFraming,
  computeRegionBounds,
  computeAffectedBounds,
  getFullRegion,
} from '../view/framing.js';
import { createNameSplitter, SEVERITIES } from './format.js';

/** Animation may move the model by this fraction of the home framing before the view follows. */
const MAX_DRIFT_FRACTION = 0.12;

/** The models, rig and display options shared by the panels of one file. */
export class ViewerState {
  /** @type {DisplayOptions} */
  display = { mode: 'shaded', overlays: new Set(['colour', 'marks', 'others', 'reference']) };
  /** @type {Map<MorphChannel, Severity>} The highest severity of each channel's findings. */
  worstSeverities = new Map();

  /**
   * @param {PaneRenderer} paneRenderer
   * @param {ModelScene} scene
   * @param {Finding[]} findings
   */
  constructor(paneRenderer, { file, reference, pairs = [], exhibits: locations }, findings) {
    this.paneRenderer = paneRenderer;
    this.findings = findings;
    this.locations = locations;
    this.file = new ModelView(unpackModel(file));
    this.reference = reference ? new ModelView(unpackModel(reference)) : null;
    this.rig = new Rig(this.file.model, this.reference?.model ?? null, pairs);
    this.splitName = createNameSplitter(this.rig.channels.map(({ name }) => name));

    for (const severity of SEVERITIES.toReversed()) {
      findings.forEach((finding, index) => {
        for (const diagnosticLocation of finding.severity === severity ? locations[index] : []) {
          const channel = findDiagnosticChannel(this.rig, finding, diagnosticLocation);
          if (channel) this.worstSeverities.set(channel, severity);
        }
      });
    }
    /** The expected bounds of each channel's displacement. */
    this.affectedBounds = new Map(
      this.rig.channels.map((channel) => [channel, this.#computeChannelBounds(channel)]),
    );
    const partsWithoutTargets = this.file.parts.filter(
      (view) =>
        !view.hasTargets && !reference && findings.some(({ mesh }) => mesh === view.part.geometry.index),
    );
    this.homeFraming = computeHomeFraming(this.file, [
      ...this.affectedBounds.values(),
      ...partsWithoutTargets.map((view) => computeRegionBounds([getFullRegion(view)])),
    ]);
    for (const modelView of [this.file, this.reference])
      if (modelView) modelView.maxDrift = MAX_DRIFT_FRACTION * getDiagonal(this.homeFraming.box);
  }

  /**
   * Returns the bounds that a view's target displaces in the file, else in the reference, else the mesh's bounds.
   * @param {DiagnosticView} view
   */
  computeViewBounds({ pose, clipTime, channel, mesh = null }) {
    return this.rig.runInPose(
      { pose: channel ? this.rig.createChannelPose(channel) : pose, clipTime },
      () => {
        const instances = this.file.getPartViews(mesh);
        const fileBounds = computeAffectedBounds(this.file, mesh === null ? undefined : instances);
        const useReference =
          channel &&
          channel.reference.length > 0 &&
          (channel.file.length === 0 || fileBounds.regions.length === 0);
        const affected = useReference && this.reference ? computeAffectedBounds(this.reference) : fileBounds;
        return affected.regions.length > 0
          ? affected
          : computeRegionBounds(instances.filter((view) => !view.hasTargets).map(getFullRegion));
      },
    );
  }

  dispose() {
    this.file.dispose();
    this.reference?.dispose();
  }

  /**
   * Uses the reference for missing targets and targets with errors, whose own bounds are unreliable.
   * @param {MorphChannel} channel
   * @returns {AffectedBounds}
   */
  #computeChannelBounds(channel) {
    const damaged = this.worstSeverities.get(channel) === 'error';
    const substitute =
      (damaged || channel.file.length === 0) && channel.reference.length > 0 && this.reference;
    const bounds = this.rig.runInPose({ pose: this.rig.createChannelPose(channel) }, () =>
      computeAffectedBounds(substitute || this.file),
    );
    return damaged && !substitute ? { ...bounds, posed: bounds.rest, peakBounds: bounds.rest } : bounds;
  }
}
