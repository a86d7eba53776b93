import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'no-shadow': 'error',
      'prefer-const': 'error',
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({
          property,
          message: 'Names from files must stay text.',
        })),
      ],
    },
  },
  {
    files: ['test/**', '*/bundle.js', 'pictures/flowers.js'],
    languageOptions: { globals: globals.node },
  },
];
