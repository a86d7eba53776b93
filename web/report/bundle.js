// Usage: node bundle.js OUTPUT. Writes the viewer's style sheet and script as one HTML fragment.
import { PageBundler } from '../bundler.js';

const bundler = new PageBundler(import.meta.url);
const license = bundler.readText('../node_modules/three/LICENSE');
bundler.writePage(
  process.argv[2],
  `<style>${bundler.bundle('style/page.css')}</style>
<!-- The script includes three.js and the decoder of meshoptimizer (Copyright Arseny Kapoulkine), both under this licence.

${license}-->
<script type="module">${bundler.bundle('main.js')}</script>
`,
);
