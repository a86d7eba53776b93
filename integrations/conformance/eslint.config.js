import shared from '../../web/eslint.config.js';

export default [...shared, { languageOptions: { globals: { process: 'readonly' } } }];
