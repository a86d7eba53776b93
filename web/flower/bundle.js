// Usage: node bundle.js OUTPUT. Writes the studio page; morphlint appends the settings and the generator.
import { PageBundler } from '../bundler.js';

const bundler = new PageBundler(import.meta.url);
const page = bundler.readText('studio.html');
bundler.writePage(
  process.argv[2],
  `${page.replace('<style></style>', () => `<style>${bundler.bundle('studio.css')}</style>`)}
<!-- The script includes three.js, under this licence.

${bundler.readText('../node_modules/three/LICENSE')}-->
<script type="module">${bundler.bundle('main.js')}</script>
`,
);
