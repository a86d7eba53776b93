// The gallery of candidate whorls.
import { createElement, createSpan } from '../report/ui/dom.js';
import { addWhorl } from './design.js';
import { generator } from './generator.js';
import { createThumbnail } from './thumbnails.js';
import { getElement, getInput, getShapeKey, settings } from './settings.js';
import { loadValue, storeValue } from './storage.js';

/** @import {History} from './history.js' */
/** @import {Shape} from './settings.js' */

const BATCH_SIZE = 12;

/**
 * Renders the gallery. Clicking a card adds its whorl to the design.
 * @param {History} history
 */
export async function showCandidates(history) {
  /** @type {{shape: Shape, card: HTMLButtonElement, badge: HTMLElement}[]} */
  const cards = [];

  function updateCards() {
    const { whorls } = history.design.recipe;
    const isFull = whorls.length >= settings.maxWhorls;
    getElement('full').textContent = isFull ? `A flower has at most ${settings.maxWhorls} whorls.` : '';
    for (const { shape, card, badge } of cards) {
      const whorlNumbers = whorls.flatMap((whorl, layer) =>
        getShapeKey(whorl.shape) === getShapeKey(shape) ? [layer + 1] : [],
      );
      badge.textContent = whorlNumbers.length > 0 ? `Whorl ${whorlNumbers.join(', ')}` : '';
      card.disabled = isFull;
    }
  }

  /** @param {Shape[]} shapes All candidates, including those that already have a card. */
  function appendCards(shapes) {
    for (const shape of shapes.slice(cards.length)) {
      const badge = createSpan('badge');
      const onclick = () => history.edit((design) => addWhorl(design, shape));
      const card = createElement(
        'button',
        { onclick },
        createThumbnail(shape),
        `${shape.petals} petals `,
        badge,
      );
      cards.push({ shape, card, badge });
      getElement('candidates').append(card);
    }
    updateCards();
  }

  history.addEventListener('change', updateCards);
  appendCards(settings.candidates.map(({ shape }) => shape));
  if (!generator) return;

  const { candidates } = generator;
  let count = Math.max(cards.length, loadValue('candidates') ?? 0);
  getInput('more').addEventListener('click', async () => {
    const firstNew = count;
    storeValue('candidates', (count += BATCH_SIZE));
    appendCards((await candidates(count)).shapes);
    cards[firstNew].card.focus({ preventScroll: true });
    cards[firstNew].card.scrollIntoView({ block: 'start' });
  });
  if (count > cards.length) appendCards((await candidates(count)).shapes);
}
