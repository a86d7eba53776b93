const DRAG_ENTERED = 'morphlint-drag-entered';

/** Injected into the report's iframe, which would otherwise capture drag events and open the dropped file. */
export const DRAG_FORWARDING_SCRIPT = `<script>
addEventListener('dragenter', ({ dataTransfer }) =>
  dataTransfer.types.includes('Files') && parent.postMessage('${DRAG_ENTERED}', '*'));
for (const type of ['dragover', 'drop']) addEventListener(type, (event) => event.preventDefault());
</script>`;

/**
 * Shows `zones` as an overlay while files are dragged over the page.
 * @param {HTMLElement} zones Each child has a `data-slot` attribute, which is passed to `onDrop`.
 * @param {(slot: string, transfer: DataTransfer) => void} onDrop
 */
export function watchDrags(zones, onDrop) {
  const zoneElements = /** @type {HTMLElement[]} */ ([...zones.children]);
  /** @param {DragEvent} event */
  const findZone = ({ target }) => zoneElements.find((zone) => zone === target);
  /** @param {DragEvent} event */
  const hasFiles = ({ dataTransfer }) => dataTransfer?.types.includes('Files');
  /** @param {HTMLElement} [activeZone] */
  const showZones = (activeZone) => {
    for (const zone of zoneElements) zone.classList.toggle('aimed', zone === activeZone);
    document.querySelector('dialog')?.close();
    zones.hidden = false;
  };

  addEventListener('message', ({ data, source }) => {
    if (data === DRAG_ENTERED && source === document.querySelector('iframe')?.contentWindow) showZones();
  });
  for (const type of /** @type {const} */ (['dragenter', 'dragover'])) {
    addEventListener(type, (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      showZones(findZone(event));
    });
  }
  addEventListener('drop', (event) => {
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    zones.hidden = true;
    onDrop((findZone(event) ?? zoneElements[0]).dataset.slot ?? '', event.dataTransfer);
  });
  zones.addEventListener('dragleave', ({ relatedTarget }) => (zones.hidden = relatedTarget === null));
  // `dragleave` is not always fired, but `pointermove` implies that the drag has ended.
  zones.addEventListener('pointermove', () => (zones.hidden = true));
}
