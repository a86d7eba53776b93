// The report's iframe, and the markup injected into it. Downloaded reports do not include that markup.
import { createElement } from '../report/ui/dom.js';
import { DRAG_FORWARDING_SCRIPT } from './drop_zones.js';

/** The help text of findings mentions only the command line. */
const REPAIR_HINT = `<style>
.remedy:is(.fix-safe, .fix-unsafe)::after { content: 'On this page, press Repair at the top.'; font-weight: 600 }
</style>`;

/** On file: URLs the parent cannot read the iframe's location. */
const FRAGMENT_FORWARDING_SCRIPT = `<script>
for (const type of ['click', 'input', 'hashchange'])
  addEventListener(type, () => parent.postMessage({ fragment: location.hash.slice(1) }, '*'));
</script>`;

/** Shows reports in an iframe, preserving the URL fragment between reports on the same files. */
export class ReportFrame {
  #inputName = '';
  #fragment = new URLSearchParams();
  #objectUrl = '';
  /** @type {HTMLIFrameElement | undefined} */
  #frame;

  constructor() {
    addEventListener('message', ({ data, source }) => {
      if (source === this.#frame?.contentWindow && typeof data.fragment === 'string')
        this.#fragment = new URLSearchParams(data.fragment);
    });
  }

  /**
   * @param {Blob} report
   * @param {string} inputName Identifies the checked files.
   */
  open(report, inputName) {
    if (inputName !== this.#inputName) this.#fragment = new URLSearchParams();
    this.#inputName = inputName;
    this.#fragment.delete('finding'); // the new report may have a more severe one
    const page = new Blob([report, DRAG_FORWARDING_SCRIPT, FRAGMENT_FORWARDING_SCRIPT, REPAIR_HINT], {
      type: 'text/html',
    });
    this.#objectUrl = URL.createObjectURL(page);
    return (this.#frame = createElement('iframe', {
      title: 'Report',
      src: `${this.#objectUrl}#${this.#fragment}`,
    }));
  }

  /** Revokes the object URL of the last report. */
  release() {
    URL.revokeObjectURL(this.#objectUrl);
  }
}
