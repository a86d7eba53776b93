/** @import {ClipPair} from '../model/clips.js' */
/** @import {ClipTime, Rig} from '../model/rig.js' */
import { Animator } from '../view/animator.js';
import { createDiv, createElement, createSpan } from './dom.js';

/** @param {ClipPair} clip */
const hasWeightTracks = ({ file, reference }) => [file, reference].some((clip) => clip?.tracks.length);

/** Playback controls for clips. A clip without weight tracks does not change the weights. */
export class ClipPlayer {
  #animator = new Animator();
  #playing = false;
  #playButton = createElement('button', {
    className: 'play',
    onclick: () => (this.#playing ? this.pause() : this.#play()),
  });
  #stopButton = createElement('button', { className: 'play stop', ariaLabel: 'Stop', title: 'Back to rest' });
  #clipSelect = createElement('select', { ariaLabel: 'Clip' });
  #scrubber = createElement('input', { type: 'range', min: '0', max: '1', step: '0.001', ariaLabel: 'Time' });
  #timeLabel = createSpan('weight');

  /**
   * @param {Rig} rig
   * @param {() => void} onStart Called before a clip sets the weights.
   */
  constructor(rig, onStart) {
    this.rig = rig;
    this.onStart = onStart;
    for (const { name, file, reference } of rig.clips) {
      const suffix = !file ? ' (reference only)' : rig.reference && !reference ? ' (not in reference)' : '';
      this.#clipSelect.add(new Option(name + suffix));
    }
    this.#clipSelect.selectedIndex = Math.max(rig.clips.findIndex(hasWeightTracks), 0);
    this.#clipSelect.onchange = () => {
      this.#scrubber.valueAsNumber = 0;
      this.#play();
    };
    this.#scrubber.oninput = () => {
      this.pause();
      this.#seek(this.#scrubber.valueAsNumber);
    };
    this.#stopButton.onclick = () => {
      this.pauseAt();
      if (!hasWeightTracks(this.#clip)) return;
      onStart();
      rig.applyPose(rig.createDefaultPose());
    };
    this.element = createDiv(
      'player',
      this.#playButton,
      this.#stopButton,
      this.#clipSelect,
      this.#scrubber,
      this.#timeLabel,
    );
    this.element.hidden = rig.clips.length === 0;
    this.pauseAt();
  }

  pause() {
    this.#animator.stop();
    this.#setPlaying(false);
  }

  /** Lets the user change weights while a node-only clip keeps playing. */
  pauseIfAnimatingWeights() {
    if (this.#playing && hasWeightTracks(this.#clip)) this.pause();
  }

  /**
   * Pauses with the nodes at `clipTime`, or in the rest pose if it is omitted.
   * @param {ClipTime} [clipTime]
   */
  pauseAt(clipTime) {
    this.pause();
    if (clipTime) this.#clipSelect.selectedIndex = this.rig.clips.indexOf(clipTime.clip);
    if (this.#clip) this.#showTime(clipTime ? clipTime.time / (clipTime.clip.duration || 1) : 0);
    this.rig.applyClipTime(clipTime);
  }

  get #clip() {
    return this.rig.clips[this.#clipSelect.selectedIndex];
  }

  #play() {
    this.#setPlaying(true);
    const start = this.#scrubber.valueAsNumber;
    this.#animator.run((seconds) => {
      this.#seek((start + seconds / (this.#clip.duration || 1)) % 1);
      return true;
    });
  }

  /** @param {number} fraction */
  #seek(fraction) {
    const clipTime = { clip: this.#clip, time: fraction * this.#clip.duration };
    this.#showTime(fraction);
    this.rig.applyClipTime(clipTime);
    if (!hasWeightTracks(clipTime.clip)) return;
    this.onStart();
    this.rig.applyPose(this.rig.sampleClipPose(clipTime));
  }

  /** @param {number} fraction */
  #showTime(fraction) {
    const { duration } = this.#clip;
    this.#scrubber.valueAsNumber = fraction;
    this.#scrubber.style.setProperty('--filled', `${100 * fraction}%`);
    this.#timeLabel.textContent = `${(fraction * duration).toFixed(2)} / ${duration.toFixed(2)} s`;
  }

  /** @param {boolean} playing */
  #setPlaying(playing) {
    this.#playing = playing;
    this.#playButton.ariaLabel = playing ? 'Pause' : 'Play';
  }
}
