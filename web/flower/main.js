// Entry point of the flower studio: connects its components and the toolbar.
import { createElement, setChildren, renderMessage } from '../report/ui/dom.js';
import { showCandidates } from './candidates.js';
import { createEmptyDesign, invalidateNesting } from './design.js';
import { generator } from './generator.js';
import { History } from './history.js';
import { showControls } from './controls.js';
import { formatRecipeToml } from './recipe_toml.js';
import { Preview } from './preview.js';
import { getElement, getInput } from './settings.js';

/** @import {Generator} from './generator.js' */
/** @import {BuildResult} from './preview.js' */

const MAX_RECIPE_BYTES = 1e6;

const history = new History();

/** @param {string} [message] Omit to clear the error. */
function showError(message = '') {
  setChildren(getElement('trouble'), ...renderMessage(message));
}

/**
 * @param {string} id
 * @param {() => unknown} action
 */
const onClick = (id, action) => getElement(id).addEventListener('click', action);

/**
 * @param {string} name
 * @param {BlobPart} contents
 */
function downloadFile(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: 'application/octet-stream' }));
  createElement('a', { href, download: name }).click();
  // Some browsers read the URL only after the user confirms the download.
  setTimeout(() => URL.revokeObjectURL(href), 600_000);
}

function refreshToolbar() {
  const count = history.design.recipe.whorls.length;
  getInput('undo').disabled = !history.canMove(-1);
  getInput('redo').disabled = !history.canMove(1);
  getInput('save-recipe').disabled = getInput('save-glb').disabled = count === 0;
  getElement('count').textContent = count > 0 ? `(${count})` : '';
  document.body.classList.toggle('empty', count === 0);
}

/** @param {BuildResult} result */
function showBuildResult({ cutting = [], failure }) {
  setChildren(getElement('failure'), ...renderMessage(failure?.message ?? ''));
  const names = new Intl.ListFormat('en-GB').format(cutting.map((layer) => `${layer + 1}`));
  getElement('cutting').hidden = cutting.length === 0;
  getElement('cuts').textContent =
    `${cutting.length > 1 ? `Whorls ${names} cut` : `Whorl ${names} cuts`} through another.`;
}

/**
 * @param {Generator} activeGenerator
 * @param {File} file
 */
async function openRecipe(activeGenerator, file) {
  try {
    if (file.size > MAX_RECIPE_BYTES || /\.glb$/i.test(file.name)) {
      throw new Error(`${file.name} is not a recipe; open the .toml file that Save recipe gave you`);
    }
    const { recipe } = await activeGenerator.open(await file.text(), file.name);
    showError();
    history.edit((design) => Object.assign(design, { recipe, unnested: undefined }));
  } catch (error) {
    showError(/** @type {Error} */ (error).message);
  }
}

/** @param {Generator} activeGenerator */
function connectGenerator(activeGenerator) {
  const preview = new Preview(activeGenerator, history, showBuildResult);
  onClick('save-recipe', async () =>
    downloadFile('flower.toml', (await activeGenerator.write((await preview.waitForBuild()).recipe)).text),
  );
  onClick('save-glb', async () => {
    const { glb } = await preview.waitForBuild();
    if (glb) downloadFile('flower.glb', glb);
  });
  onClick('nest', async () => {
    history.edit((design) => invalidateNesting(design, 0));
    const { cutting = [] } = await preview.waitForBuild();
    if (cutting.length > 0) showError('No small change clears it. Make it smaller than the whorl before it.');
  });

  const fileInput = getInput('recipe-file');
  onClick('open', () => fileInput.click());
  fileInput.addEventListener('change', () => {
    for (const file of fileInput.files ?? []) openRecipe(activeGenerator, file);
    fileInput.value = '';
  });
  addEventListener('dragover', (event) => event.preventDefault());
  addEventListener('drop', (event) => {
    event.preventDefault();
    const file = event.dataTransfer?.files[0];
    if (file) openRecipe(activeGenerator, file);
  });
}

addEventListener('unhandledrejection', ({ reason }) => showError(reason.message));
history.addEventListener('change', () => showError());
onClick('clear', () => history.edit((design) => Object.assign(design, createEmptyDesign())));
onClick('undo', () => history.move(-1));
onClick('redo', () => history.move(1));
addEventListener('keydown', (event) => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || (key !== 'z' && key !== 'y')) return;
  event.preventDefault();
  history.move(key === 'y' || event.shiftKey ? 1 : -1);
});
history.addEventListener('change', refreshToolbar);
refreshToolbar();

for (const unused of document.querySelectorAll(generator ? '.without-generator' : '.with-generator')) {
  /** @type {HTMLElement} */ (unused).hidden = true;
}
if (generator) connectGenerator(generator);
else onClick('save-recipe', () => downloadFile('flower.toml', formatRecipeToml(history.design.recipe)));
showControls(history);
showCandidates(history);
